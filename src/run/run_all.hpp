#pragma once

#include "run/run_case.hpp"

namespace shunter {

struct RunOptions {
  std::string root;
  bool shares_job = false;  ///< strictly in order, and all in one Slurm job
  bool detaches = false;
  int most_jobs = 1;  ///< in Slurm's queue at a time
};

/// Sets up, runs and if need be retries the cases. There is one result for each, in order. Errors mean that nothing
/// was started.
Checked<std::vector<Result>> run_all(const std::vector<Case>& cases, const RunOptions& options,
                                     const LaunchContext& context, Interruptions& interruptions, RunObserver& observer);

/// Something passed, and nothing failed or was left out for an interruption.
bool call_passed(const std::vector<Result>& results);

}  // namespace shunter
