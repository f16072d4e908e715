#pragma once

#include "base/files.hpp"

namespace shunter {

/// Copies a pipe to a log that other processes append to as well. Each write holds whole lines, so the
/// lines of different writers never mix.
class LineRelay {
 public:
  LineRelay(Fd source, int log, std::string prefix)
      : source_(std::move(source)), log_(log), prefix_(std::move(prefix)) {}

  /// For poll(); -1 once every writer has closed the pipe.
  [[nodiscard]] int fd() const { return source_.get(); }

  /// Copies what is there without waiting.
  void pump();

  /// Also writes a last line that has no newline.
  void finish();

  /// The last few KiB that were copied.
  [[nodiscard]] const std::string& tail() const { return tail_; }

  /// Why output was lost, if any was.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  void write_lines(std::size_t length);

  Fd source_;
  int log_;
  std::string prefix_;
  std::string pending_;
  std::string tail_;
  std::string failure_;
};

}  // namespace shunter
