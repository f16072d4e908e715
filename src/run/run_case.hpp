#pragma once

#include "launch/batch_script.hpp"
#include "launch/slurm.hpp"
#include "run/call.hpp"

// Starting runs. An error means that nothing was started, and leaves no folder.
namespace shunter {

/// The life of one run on this machine or in this allocation: a folder under `root`, the launch, the verdict and the
/// record. `notes` go into its result.
Expected<Result> run_case(const Case& resolved, const Strings& notes, CallRecord& call, const std::string& root,
                          LaunchContext context, Interruptions& interruptions, RunObserver& observer);

/// The launches of cases that are to share a Slurm job, one for each folder.
Checked<std::vector<PlannedRun>> plan_batch(const std::vector<const Case*>& cases,
                                            const std::vector<RunFolder>& folders, LaunchContext context);

/// Makes a folder for each case, and submits one job that runs them all. `options` go on sbatch's command line.
Expected<std::vector<RunFolder>> submit_cases(const std::vector<const Case*>& cases, const Strings& notes,
                                              CallRecord& call, const Strings& options, const std::string& root,
                                              const LaunchContext& context);

}  // namespace shunter
