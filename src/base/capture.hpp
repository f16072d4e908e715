#pragma once

#include "base/process.hpp"

namespace shunter {

/// What a short-lived program said.
struct Captured {
  Exit exit;
  std::string out;
  std::string err;
  bool timed_out = false;

  [[nodiscard]] bool succeeded() const { return exit.code == 0 && !timed_out; }
};

/// A short-lived program whose answer the caller need not wait for. It is killed after `seconds`, or with its owner.
class BackgroundCall {
 public:
  /// `dies_with_caller` has the kernel end the program if this process is killed.
  BackgroundCall(const Strings& command, const Environment& env, double seconds, bool dies_with_caller = true);
  BackgroundCall(const BackgroundCall&) = delete;
  BackgroundCall& operator=(const BackgroundCall&) = delete;
  ~BackgroundCall();

  /// What it said, once it has ended. Waits for that for at most `seconds`.
  const Captured* answer(double seconds = 0);

 private:
  Fd out_;
  Fd err_;
  int pid_ = 0;  ///< 0 once it has ended
  double deadline_;
  Captured said_;
};

/// Runs a program to its end, or kills it after `seconds`. It is out of reach of Ctrl-C, so that it never ends half
/// way.
Expected<Captured> capture(const Strings& command, const Environment& env, double seconds);

}  // namespace shunter
