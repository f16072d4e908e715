#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/duration.hpp"
#include "base/program.hpp"

namespace shunter {
namespace {

sigset_t signal_set(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

std::string read_stat(int pid) { return read_file(fmt::format("/proc/{}/stat", pid), 4096).value_or(""); }

/// The program's name, in brackets, may itself hold brackets and spaces.
std::vector<std::string_view> fields_after_name(std::string_view stat) {
  return words(stat.substr(stat.rfind(')') + 1));
}

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool runs_this_program(int pid) { return absolute_path(fmt::format("/proc/{}/exe", pid)) == own_path(); }

void signal_descendants(int signal, bool spare_supervisors = false) {
  if (!has_children()) return;
  std::multimap<int, int> children;
  for (const auto& name : list_directory("/proc")) {
    const auto pid = parse_int(name);
    if (!pid) continue;
    const auto parent = parent_in_stat(read_stat(*pid));
    if (parent) children.emplace(*parent, *pid);
  }
  for (std::vector<int> pending{getpid()}; !pending.empty();) {
    const auto [first, last] = children.equal_range(pending.back());
    pending.pop_back();
    for (auto child = first; child != last; ++child) {
      if (!spare_supervisors || !children.contains(child->second) || !runs_this_program(child->second))
        kill(child->second, signal);
      if (signal != SIGKILL) kill(child->second, SIGCONT);  // a stopped process cannot act on it
      pending.push_back(child->second);
    }
    children.erase(first, last);
  }
}

[[noreturn]] void become(const Strings& command, const Environment& env, const Spawn& how, int parent) {
  if (how.own_session) setsid();
  if (how.parent_death_signal != 0) {
    prctl(PR_SET_PDEATHSIG, how.parent_death_signal);
    if (getppid() != parent) _exit(exit_cannot_run);
  }
  dup2(how.out, STDOUT_FILENO);
  dup2(how.err, STDERR_FILENO);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM}) std::signal(signal, SIG_DFL);
  const sigset_t none = signal_set({});
  sigprocmask(SIG_SETMASK, &none, nullptr);
  _exit(exec_program(command, env, "shunter"));
}

}  // namespace

Exit exit_of(int status) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return {signal != 0 ? 128 + signal : WEXITSTATUS(status), signal};
}

std::string describe(const Exit& exit) {
  if (exit.signal == 0) return fmt::format("exited with status {}", exit.code);
  return fmt::format("was killed by signal {} ({})", exit.signal, strsignal(exit.signal));
}

Expected<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot create a pipe");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Expected<int> spawn(const Strings& command, const Environment& env, const Spawn& how) {
  std::signal(SIGCHLD, SIG_DFL);  // an inherited "ignore" would discard exit statuses
  const int parent = getpid();
  const int pid = fork();
  if (pid < 0) return fail_errno(fmt::format("cannot start {}", command.front()));
  if (pid == 0) become(command, env, how, parent);
  return pid;
}

std::vector<EndedChild> reap_children() {
  std::vector<EndedChild> ended;
  int status = 0;
  for (int pid = waitpid(-1, &status, WNOHANG); pid > 0; pid = waitpid(-1, &status, WNOHANG)) {
    ended.push_back({pid, exit_of(status)});
  }
  return ended;
}

SignalQueue::SignalQueue(std::vector<int> signals) : signals_(std::move(signals)) {
  const sigset_t set = signal_set(signals_);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  fd_ = Fd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
}

SignalQueue::~SignalQueue() {
  take();
  const sigset_t set = signal_set(signals_);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
}

std::vector<int> SignalQueue::take() {
  std::vector<int> arrived;
  signalfd_siginfo info{};
  while (read(fd_.get(), &info, sizeof info) > 0) arrived.push_back(static_cast<int>(info.ssi_signo));
  return arrived;
}

void wait_for_input(const std::vector<int>& fds, double seconds) {
  std::vector<pollfd> watched;
  watched.reserve(fds.size());
  for (const int fd : fds) watched.push_back({fd, POLLIN, 0});
  poll(watched.data(), watched.size(), static_cast<int>(seconds * 1000));
}

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void Terminator::begin() {
  if (begun()) return;
  deadline_ = monotonic_seconds() + grace_seconds_;
  signal_descendants(SIGTERM);
}

bool Terminator::keep_waiting() {
  // A process stuck in a driver outlives even KILL; the result must still be recorded.
  constexpr double patience_after_kill = 30;
  if (!has_children()) return false;
  const double now = monotonic_seconds();
  if (!deadline_ || now < *deadline_) return true;
  // A supervisor gets a moment to log its rank's last, unfinished line.
  const bool is_first = !first_kill_;
  if (is_first) first_kill_ = now;
  if (is_first || now > *first_kill_ + 0.5) signal_descendants(SIGKILL, is_first);
  return now < *first_kill_ + patience_after_kill;
}

bool is_running(int pid) {
  const std::string stat = read_stat(pid);
  const auto fields = fields_after_name(stat);
  return !fields.empty() && fields.front() != "Z";
}

std::optional<int> parent_in_stat(std::string_view stat) {
  const auto fields = fields_after_name(stat);
  return fields.size() < 2 ? std::nullopt : parse_int(fields[1]);
}

}  // namespace shunter
