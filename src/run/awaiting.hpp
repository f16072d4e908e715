#pragma once

#include "bind/watch.hpp"
#include "launch/slurm.hpp"
#include "run/observer.hpp"

// A run folder is the whole state of its run, so any process can take a run up from there.
namespace shunter {

/// Follows a run that something else is running, to its end, and judges it unless that has been done.
/// `keep_waiting` is called often. When it returns false, or a submission stays unconfirmed, the result is a failure
/// that says so and is not recorded. `started` is the case, if this process started it and so knows its secrets.
Expected<Result> await_run(const RunFolder& folder, const Environment& env, RunObserver& observer,
                           const std::function<bool()>& keep_waiting, const Case* started = nullptr);

/// Looks for the job of a submission that is in doubt. Gives a result only if it is not found.
std::optional<Result> confirm_submission(const RunFolder& folder, const std::string& name, const Environment& env,
                                         RunObserver& observer, Interruptions& interruptions);

/// From here on the run cannot start, and if it runs it ends. The text is a warning, if Slurm could not be told.
Expected<std::string> cancel_run(const RunFolder& folder, const Environment& env);

struct RunStatus {
  std::string name;
  std::string state;  ///< pass, fail, pending, running, ended, cancelled, unconfirmed or unknown
  std::string slurm_job{};
  std::string detail{};
};

/// Asks Slurm at most once for each user and cluster.
std::vector<RunStatus> statuses_of(const std::vector<RunFolder>& folders, const Environment& env);

}  // namespace shunter
