#pragma once

#include "history/run_folder.hpp"

namespace shunter {

/// When and where a case ran.
struct RunFacts {
  std::time_t started = 0;
  double seconds = 0;
  Strings nodes{};
  std::string slurm_job{};
  Json versions = Json::object();  ///< {"kernel", "slurm", "gpu_driver", ...}: those that the nodes reported
  std::string image_path{};
};

/// Finishes a run's record: judges the metrics that follow history, which may change `result`, then writes
/// result.json, whole or not at all.
Expected<void> write_result(const RunFolder& folder, const Case& resolved, Result& result, const RunFacts& facts);

}  // namespace shunter
