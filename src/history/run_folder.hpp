#pragma once

#include <ctime>

#include "job/case.hpp"
#include "judge/result.hpp"

namespace shunter {

/// The record of one run of one case: a folder, and the names of the files in it.
class RunFolder {
 public:
  explicit RunFolder(std::string path) : path_(std::move(path)) {}

  /// A new folder under `root`. No other process can have been given the same one.
  static Expected<RunFolder> create(const std::string& root, const std::string& case_name, std::time_t now);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string job() const { return path_ + "/job.toml"; }
  [[nodiscard]] std::string command() const { return path_ + "/command.txt"; }
  [[nodiscard]] std::string rank_arguments() const { return path_ + "/rank.args"; }
  [[nodiscard]] std::string log() const { return path_ + "/output.log"; }
  [[nodiscard]] std::string exits() const { return path_ + "/exits.jsonl"; }
  [[nodiscard]] std::string placement_reports() const { return path_ + "/ranks"; }
  [[nodiscard]] std::string placement() const { return path_ + "/placement.json"; }
  [[nodiscard]] std::string result() const { return path_ + "/result.json"; }

  /// What the ranks have reported of their placement so far, by rank.
  [[nodiscard]] Json read_placement_reports() const;

 private:
  std::string path_;
};

}  // namespace shunter
