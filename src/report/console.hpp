#pragma once

#include "base/environment.hpp"
#include "base/error.hpp"

namespace shunter {

/// Writes to standard output. False once nothing more can be written there.
bool print(std::string_view text);

/// Fails if anything that was printed is lost, other than to a reader that has left. A command goes on when printing
/// fails, so that its runs and files are completed, and this is asked at its end.
Expected<void> check_printed();

/// Where text for people goes: standard output, or standard error when the output is JSON.
struct Console {
  int fd = 1;
  bool is_terminal = false;
  bool colour = false;

  static Console open(bool json, const Environment& env);
  void write(std::string_view text) const;
};

enum class Hue { red = 31, green = 32, yellow = 33, cyan = 36 };

/// The word in bold and in that hue, if there is to be `colour`.
std::string highlighted(std::string_view word, Hue hue, bool colour);

/// Relative to the working directory where it lies below that.
std::string short_path(const std::string& path);

}  // namespace shunter
