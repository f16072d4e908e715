#include "report/console.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/files.hpp"

namespace shunter {
namespace {

/// The errno of the first write to standard output that failed, which stays as a stream's error flag does.
int& print_error() {
  static int error = 0;
  return error;
}

}  // namespace

bool print(std::string_view text) {
  if (print_error() == 0 && !write_all(STDOUT_FILENO, text)) print_error() = errno;
  return print_error() == 0;
}

Expected<void> check_printed() {
  if (print_error() == 0 || print_error() == EPIPE) return {};
  errno = print_error();
  return fail_errno("cannot write to standard output");
}

Console Console::open(bool json, const Environment& env) {
  const int fd = json ? STDERR_FILENO : STDOUT_FILENO;
  const bool is_terminal = isatty(fd) == 1 && env.text("TERM") != "dumb";
  return {fd, is_terminal, is_terminal && !env.has_text("NO_COLOR")};
}

void Console::write(std::string_view text) const {
  if (fd == STDOUT_FILENO) {
    print(text);
  } else {
    write_err(text);
  }
}

std::string highlighted(std::string_view word, Hue hue, bool colour) {
  return colour ? fmt::format("\x1b[1;{}m{}\x1b[0m", static_cast<int>(hue), word) : std::string(word);
}

std::string short_path(const std::string& path) {
  const std::string here = absolute_path(".") + "/";
  return path.starts_with(here) ? path.substr(here.size()) : path;
}

}  // namespace shunter
