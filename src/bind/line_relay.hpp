#pragma once

#include "base/files.hpp"

namespace shunter {

/// Copies a pipe to a log that other processes append to as well. Each write holds whole lines, so the
/// lines of different writers never mix.
class LineRelay {
 public:
  /// `is_shared` says that the log is read on another machine.
  LineRelay(Fd source, int log, std::string prefix, bool is_shared = false)
      : source_(std::move(source)), log_(log), prefix_(std::move(prefix)), is_shared_(is_shared) {}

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
  void publish();

  Fd source_;
  int log_;
  std::string prefix_;
  bool is_shared_;
  bool is_unpublished_ = false;
  double next_publication_ = 0;
  std::string pending_;
  std::string tail_;
  std::string failure_;
};

}  // namespace shunter
