#pragma once

#include "base/environment.hpp"
#include "base/files.hpp"

namespace shunter {

/// How a process ended.
struct Exit {
  int code = 0;    ///< as a shell reports it: 128 + N for signal N
  int signal = 0;  ///< 0 if it exited by itself
};

/// From the status that waitpid gives.
Exit exit_of(int status);

/// "exited with status 3", "was killed by signal 9 (Killed)"
std::string describe(const Exit& exit);

struct Pipe {
  Fd read;  ///< does not block
  Fd write;
};

Expected<Pipe> make_pipe();

struct Spawn {
  int out = 1;
  int err = 2;
  bool own_session = false;     ///< out of reach of the terminal's Ctrl-C
  int parent_death_signal = 0;  ///< what the child gets if this process dies
};

/// Starts a child with no input and default signal handling. One that cannot be run exits 126 or 127.
Expected<int> spawn(const Strings& command, const Environment& env, const Spawn& how);

struct EndedChild {
  int pid = 0;
  Exit exit;
};

/// Collects every child that has ended, without waiting.
std::vector<EndedChild> reap_children();

/// Turns signals into events that poll() can wait for, until it is destroyed.
class SignalQueue {
 public:
  explicit SignalQueue(std::vector<int> signals);
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue();

  [[nodiscard]] int fd() const { return fd_.get(); }
  std::vector<int> take();

 private:
  std::vector<int> signals_;
  Fd fd_;
};

/// Waits until one of the descriptors can be read or the time has passed. Negative ones are left out.
void wait_for_input(const std::vector<int>& fds, double seconds);

/// Orphaned descendants become this process's children, so that none escapes a Terminator.
void adopt_orphans();

/// Ends every descendant of this process: TERM first, KILL after the grace period.
class Terminator {
 public:
  explicit Terminator(double grace_seconds) : grace_seconds_(grace_seconds) {}

  void begin();
  void skip_grace() { deadline_ = 0; }
  [[nodiscard]] bool begun() const { return deadline_.has_value(); }

  /// Call after begin() until it returns false: true while there is a descendant to wait for.
  bool keep_waiting();

 private:
  double grace_seconds_;
  std::optional<double> deadline_;
  std::optional<double> first_kill_;
};

/// False for a process that has ended, also if its parent has not yet collected it.
bool is_running(int pid);

/// The parent's id in the text of /proc/PID/stat.
std::optional<int> parent_in_stat(std::string_view stat);

}  // namespace shunter
