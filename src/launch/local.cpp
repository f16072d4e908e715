#include "launch/local.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/duration.hpp"
#include "base/id_set.hpp"
#include "launch/line_relay.hpp"
#include "launch/supervisor.hpp"

namespace shunter {
namespace {

std::vector<int> watched_signals() {
  std::vector<int> signals{SIGCHLD, SIGPIPE, SIGXFSZ, SIGINT, SIGTERM, SIGQUIT};
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) signals.push_back(SIGHUP);  // nohup is obeyed
  return signals;
}

class LocalRun {
 public:
  LocalRun(const Case& resolved, const Launch& launch, Fd exits, LineRelay relay)
      : case_(resolved),
        launch_(launch),
        exits_(std::move(exits)),
        relay_(std::move(relay)),
        terminator_(resolved.grace) {}

  void start(const LaunchContext& context, Fd output) {
    adopt_orphans();
    for (const auto& command : launch_.commands) {
      // A supervisor notices by itself that shunter is gone; a launcher has to be told.
      const Spawn how{output.get(), output.get(), true, command.rank ? 0 : SIGTERM};
      Environment env = environment_for(case_, launch_, command, context);
      env.set("SHUNTER_PID", std::to_string(getpid()));
      const auto pid = spawn(command.words, env, how);
      if (!pid) return stop(pid.error().message, 1);
      running_[*pid] = &command;
    }
  }

  Outcome watch(Interruptions& interruptions, const std::function<bool()>& tick) && {
    for (bool busy = false; !terminator_.begun() || terminator_.keep_waiting(); busy = tick()) {
      wait_for_input({interruptions.fd(), relay_.fd()}, busy ? 0 : 0.05);
      const int interrupts = interruptions.count();
      relay_.pump();
      const auto ended = reap_children();
      read_rank_exits();
      for (const auto& child : ended) note_child(child);
      if (interrupts > 0 && !terminator_.begun())
        stop(fmt::format("the run was interrupted ({})", interruption_name(interruptions.first_signal())),
             128 + interruptions.first_signal());
      if (interrupts > 1) terminator_.skip_grace();
      check_clocks();
    }
    relay_.finish();
    if (!relay_.failure().empty())
      outcome_.failures.insert(outcome_.failures.begin(), "output is lost: cannot write the log: " + relay_.failure());
    if (outcome_.failures.empty() && finished_.count() != launch_.ranks) {
      outcome_.failures.push_back(fmt::format("{} of the {} ran to the end", finished_.count(),
                                              counted(static_cast<std::size_t>(launch_.ranks), "rank")));
    }
    return std::move(outcome_);
  }

 private:
  static std::string interruption_name(int signal) {
    return signal == SIGINT ? "Ctrl-C" : fmt::format("signal {}, {}", signal, strsignal(signal));
  }

  /// Only the first cause is kept: what ends after it ends because of it.
  void note_failure(std::string reason, int exit_code) {
    if (!outcome_.failures.empty()) return;
    outcome_.failures.push_back(std::move(reason));
    outcome_.exit_code = exit_code;
  }

  void stop(std::string reason, int exit_code) {
    note_failure(std::move(reason), exit_code);
    terminator_.begin();
  }

  void note_rank_failure(const RankExit& ended) {
    // Time for a launcher to end the others in its own way, or for the rank that went first to finish exiting.
    constexpr double head_start = 2;
    const bool ended_by_others = terminator_.begun() || ended.exit.signal == SIGTERM;
    if (outcome_.lost_peer && !ended.lost_peer && !ended_by_others) outcome_.failures.clear();
    if (!outcome_.failures.empty()) return;
    outcome_.lost_peer = ended.lost_peer && launch_.ranks > 1;
    const std::string who = case_.launcher == "none" ? "the command"
                            : launch_.ranks == 1     ? "rank 0"
                                                     : fmt::format("rank {} failed first: it", ended.rank);
    const std::string_view caveat =
        outcome_.lost_peer ? ", having lost its connection to another rank, whose error may be the cause" : "";
    note_failure(fmt::format("{} {}{}", who, describe(ended.exit), caveat), ended.exit.code);
    outcome_.failed_rank = ended.rank;
    stop_at_ = monotonic_seconds() + (launch_.commands.front().rank && !outcome_.lost_peer ? 0 : head_start);
  }

  void read_rank_exits() {
    while (read_some(exits_.get(), exit_lines_, 4096) > 0) {
    }
    const std::size_t whole = exit_lines_.rfind('\n') + 1;
    for (const auto line : split(std::string_view(exit_lines_).substr(0, whole), '\n')) {
      const auto ended = parse_rank_exit(line);
      if (!ended) continue;
      finished_.insert(ended->rank);
      if (ended->exit.code != 0) note_rank_failure(*ended);
    }
    exit_lines_.erase(0, whole);
  }

  void note_child(const EndedChild& child) {
    const auto found = running_.find(child.pid);
    if (found == running_.end()) return;
    const Command& command = *found->second;
    running_.erase(found);
    if (child.exit.code == 0 || (command.rank && !outcome_.failures.empty())) return;
    if (command.rank)
      return stop(fmt::format("the supervisor of rank {} {}", *command.rank, describe(child.exit)), child.exit.code);
    stop(fmt::format("{} {}", base_name(command.words.front()), describe(child.exit)), child.exit.code);
  }

  void check_clocks() {
    constexpr int timed_out = 124;  // as timeout(1)
    const double now = monotonic_seconds();
    if (running_.empty() || (stop_at_ && now >= *stop_at_)) terminator_.begin();
    if (case_.time_limit && now - started_ > *case_.time_limit && !terminator_.begun() &&
        finished_.count() < launch_.ranks) {
      stop(fmt::format("the time limit of {} was reached", case_.settings.text("resources.time_limit")), timed_out);
    }
    if (finished_.count() == launch_.ranks && !stop_at_) stop_at_ = now + launcher_farewell;
  }

  /// How long a launcher may outlive its last rank.
  static constexpr double launcher_farewell = 60;

  const Case& case_;
  const Launch& launch_;
  Fd exits_;
  std::string exit_lines_;
  LineRelay relay_;
  Terminator terminator_;
  std::map<int, const Command*> running_;
  IdSet finished_;

  double started_ = monotonic_seconds();
  std::optional<double> stop_at_;
  Outcome outcome_;
};

}  // namespace

Interruptions::Interruptions() : signals_(watched_signals()) {}

int Interruptions::count() {
  for (const int signal : signals_.take()) {
    if (signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ) continue;
    if (count_++ == 0) first_signal_ = signal;
  }
  return count_;
}

Expected<Outcome> run_locally(const Case& resolved, const Launch& launch, const RunFolder& folder,
                              const LaunchContext& context, Interruptions& interruptions,
                              const std::function<bool()>& tick) {
  SHUNTER_TRY(const Fd log, open_to_append(folder.log()));
  SHUNTER_CHECK(open_to_append(folder.exits()));
  SHUNTER_TRY(Fd exits, open_to_read(folder.exits()));
  SHUNTER_TRY(Pipe output, make_pipe());
  LocalRun run(resolved, launch, std::move(exits), LineRelay(std::move(output.read), log.get(), ""));
  run.start(context, std::move(output.write));
  return std::move(run).watch(interruptions, tick);
}

Expected<int> find_free_port() {
  const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (!probe.is_open() || ::bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0) {
    return fail_errno("cannot find a free port", "set MASTER_PORT under [env]");
  }
  return ntohs(address.sin_port);
}

}  // namespace shunter
