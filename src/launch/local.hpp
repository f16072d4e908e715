#pragma once

#include <functional>

#include "base/process.hpp"
#include "launch/commands.hpp"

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

/// How a launch ended.
struct Outcome {
  int exit_code = 0;
  Strings failures;  ///< the first cause first
  std::optional<int> failed_rank;
  bool lost_peer = false;  ///< that rank failed for want of another
};

/// Runs a launch on this machine until no process of it is left. When a rank fails, the time limit passes or
/// shunter is interrupted, the rest are ended. `tick` is called often, and returns whether it has more to do.
Expected<Outcome> run_locally(const Case& resolved, const Launch& launch, const RunFolder& folder,
                              const LaunchContext& context, Interruptions& interruptions,
                              const std::function<bool()>& tick);

/// A TCP port that nothing on this machine listens on at the moment.
Expected<int> find_free_port();

}  // namespace shunter
