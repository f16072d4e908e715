#pragma once

#include "base/capture.hpp"

namespace shunter {

/// A short-lived program whose answer the caller need not wait for. It is killed with its owner.
class BackgroundCall {
 public:
  BackgroundCall(const Strings& command, const Environment& env, double seconds);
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

}  // namespace shunter
