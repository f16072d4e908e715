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

/// Runs a program to its end, or kills it after `seconds`. It is out of reach of Ctrl-C, so that it never ends half
/// way.
Expected<Captured> capture(const Strings& command, const Environment& env, double seconds);

}  // namespace shunter
