#pragma once

#include <ctime>

#include "base/files.hpp"
#include "bind/run_files.hpp"
#include "job/case.hpp"
#include "judge/result.hpp"

namespace shunter {

/// The record of one run of one case: a folder, and the names of the files in it.
class RunFolder : public RunFiles {
 public:
  explicit RunFolder(std::string path) : RunFiles(std::move(path)) {}

  /// A new folder under `root`. No other process can have been given the same one.
  static Expected<RunFolder> create(const std::string& root, const std::string& case_name, std::time_t now);

  [[nodiscard]] std::string job() const { return path() + "/job.toml"; }
  [[nodiscard]] std::string command() const { return path() + "/command.txt"; }
  [[nodiscard]] std::string placement() const { return path() + "/placement.json"; }
  [[nodiscard]] std::string result() const { return path() + "/result.json"; }
  [[nodiscard]] std::string stored_case() const { return path() + "/case.json"; }
  [[nodiscard]] std::string batch_script() const { return path() + "/job.sbatch"; }
  [[nodiscard]] std::string submission() const { return path() + "/slurm.json"; }

  /// What the ranks have reported of their placement so far, by rank.
  [[nodiscard]] Json read_placement_reports() const;

  /// Held by the process that runs or finishes the run. Not open if another has it.
  [[nodiscard]] Expected<Fd> try_lock() const;
};

/// Takes the lock of a file without waiting; the descriptor is not open if another process has it. On a file system
/// with no locks everybody gets it.
Expected<Fd> try_lock_file(const std::string& path);

/// Removes a file, or a folder and all that is in it. Links are not followed.
void remove_tree(const std::string& path);

}  // namespace shunter
