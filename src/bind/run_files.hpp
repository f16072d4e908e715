#pragma once

#include <string>

namespace shunter {

/// The files of a run folder that the nodes read and write.
class RunFiles {
 public:
  explicit RunFiles(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string plan() const { return path_ + "/launch.json"; }
  [[nodiscard]] std::string rank_arguments() const { return path_ + "/rank.args"; }
  [[nodiscard]] std::string log() const { return path_ + "/output.log"; }
  [[nodiscard]] std::string exits() const { return path_ + "/exits.jsonl"; }
  [[nodiscard]] std::string placement_reports() const { return path_ + "/ranks"; }
  [[nodiscard]] std::string hosts() const { return path_ + "/hosts"; }

  /// Holds the output and exits of the other nodes until they are merged.
  [[nodiscard]] std::string nodes() const { return path_ + "/nodes"; }

  /// "JOB.STEP" of the srun that holds the ranks.
  [[nodiscard]] std::string step() const { return path_ + "/step"; }
  [[nodiscard]] std::string started() const { return path_ + "/started.json"; }
  [[nodiscard]] std::string outcome() const { return path_ + "/outcome.json"; }

  /// While this exists the run does not start, or ends.
  [[nodiscard]] std::string cancelled() const { return path_ + "/cancelled"; }

 private:
  std::string path_;
};

}  // namespace shunter
