#pragma once

#include <pthread.h>

#include <climits>

#include "plugin/counter.hpp"

namespace shunter {

/// A mutex held for a scope. std::mutex would need the C++ library.
class HeldMutex {
 public:
  explicit HeldMutex(pthread_mutex_t& mutex) : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
  HeldMutex(const HeldMutex&) = delete;
  HeldMutex& operator=(const HeldMutex&) = delete;
  ~HeldMutex() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t& mutex_;
};

/// Keeps a process's requests in a file of its own. A thread replaces the file whole, so that a collective never waits
/// for a disk and a killed process leaves a complete file. It lasts as long as the process.
class RequestRecorder {
 public:
  /// The file is `name` with the host and the process id before its extension. Null, after a warning, if that cannot
  /// be made.
  static RequestRecorder* start(const char* name, bool has_rules);

  RequestCounter& counter() { return counter_; }

  /// False in the child of a fork, which has the memory but not the thread.
  [[nodiscard]] bool is_ours() const;

  /// Writes the file if anything was counted since the last time.
  void save();

 private:
  using Path = std::array<char, PATH_MAX>;

  bool claim_file(const char* name);
  bool replace_file();
  bool write_rows(int file);
  static void* keep_saving(void* self);

  RequestCounter counter_;
  pthread_mutex_t saving_;
  Path path_;
  Path draft_path_;
  std::array<char, 1 << 16> text_;
  std::uint64_t saved_calls_;
  int process_;
  bool has_rules_;
  bool has_warned_of_rounding_;
  bool has_warned_of_file_;
};

}  // namespace shunter
