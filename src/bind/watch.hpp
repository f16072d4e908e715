#pragma once

#include <functional>

#include "base/process.hpp"
#include "bind/watch_plan.hpp"

// The watcher: one process for each run, which starts the launcher, keeps the limits and notes how it all ended.
// It is shunter itself, or in a batch job `shunter-bind --watch`.
namespace shunter {

/// Listens for Ctrl-C, and for the other signals that ask shunter to stop, for as long as it lives.
class Interruptions {
 public:
  Interruptions();

  [[nodiscard]] int fd() const { return signals_.fd(); }

  /// How many have come so far, and the first.
  int count();
  [[nodiscard]] int first_signal() const { return first_signal_; }

 private:
  SignalQueue signals_;
  int count_ = 0;
  int first_signal_ = 0;
};

/// A process for the watcher to start.
struct Watched {
  Strings words;
  Environment env;
  std::optional<int> rank{};  ///< none for a launcher, which starts the ranks itself
};

/// Is called often, and returns whether it has more to do.
using WatchTick = std::function<bool()>;

/// Checks the nodes, then runs the processes until none is left. When a rank fails, a limit passes or the watcher is
/// interrupted, the rest are ended. The outcome is in the run folder too.
Outcome watch_run(const WatchPlan& plan, const RunFiles& files, std::vector<Watched> processes,
                  Interruptions& interruptions, const WatchTick& tick);

/// The middle of watch_run: from the start of the processes to their end.
Expected<Outcome> watch_processes(const WatchPlan& plan, const RunFiles& files, const std::vector<Watched>& processes,
                                  Interruptions& interruptions, const WatchTick& tick);

/// The failure of a run that was interrupted or cancelled, if it was.
std::optional<Outcome> outcome_of_request_to_stop(const RunFiles& files, Interruptions& interruptions);

/// Whether srun's words say that it gave up on the controller before it had started anything.
bool srun_never_began(std::string_view words);

/// `shunter-bind --watch RUN -- LAUNCHER...`. Returns the status to exit with.
Expected<int> watch_batch_job(const RunFiles& files, const Strings& launcher, const Environment& env);

}  // namespace shunter
