#include "bind/supervisor.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "base/duration.hpp"
#include "base/json.hpp"
#include "base/program.hpp"
#include "bind/identity.hpp"
#include "bind/line_relay.hpp"
#include "bind/preflight.hpp"

namespace shunter {
namespace {

constexpr double tick = 0.2;
constexpr double grace_when_orphaned = 5;

constexpr std::string_view lost_peer_signs =
#include "data/lost-peer.txt.inc"
    ;

class Supervisor {
 public:
  Supervisor(int parent, std::optional<int> owner, SignalQueue& signals, LineRelay out, LineRelay err)
      : parent_(parent), owner_(owner), signals_(signals), out_(std::move(out)), err_(std::move(err)) {}

  /// A script gets the warning signals that it asked Slurm for; a rank gets them from its launcher.
  Exit wait_for(int child, bool passes_warnings) {
    warned_ = passes_warnings ? child : 0;
    const double started = monotonic_seconds();
    while (true) {
      // The launcher and shunter signal the rank themselves, unless it was born while they were at it.
      const bool was_told = told_to_end_;
      attend();
      if (told_to_end_ && !was_told && monotonic_seconds() < started + 2 * tick) kill(child, SIGTERM);
      for (const auto& ended : reap_children()) {
        if (ended.pid != child) continue;
        warned_ = 0;
        take_signals();
        pump();
        return ended.exit;
      }
    }
  }

  /// What the rank started may still be writing: a `tee`, or a program that saves its state after TERM, for
  /// as long as shunter lets it. A daemon that the rank merely left behind is not waited for; returns whether there is
  /// one.
  bool drain() {
    constexpr double patience = 1;
    const double deadline = monotonic_seconds() + patience;
    for (pump(); (out_.fd() >= 0 || err_.fd() >= 0) && (told_to_end_ || monotonic_seconds() < deadline);
         reap_children())
      attend();
    const bool left_behind = out_.fd() >= 0 || err_.fd() >= 0;
    out_.finish();
    err_.finish();
    for (; watch_for_orphaning(); reap_children()) attend();
    return left_behind;
  }

  [[nodiscard]] bool lost_peer() const {
    const auto signs = split(lost_peer_signs, '\n');
    return std::any_of(signs.begin(), signs.end(), [&](std::string_view sign) {
      return !sign.empty() && !sign.starts_with('#') && contains(err_.tail(), sign);
    });
  }

  [[nodiscard]] bool was_told_to_end() const { return told_to_end_; }

  [[nodiscard]] const std::string& log_failure() const {
    return out_.failure().empty() ? err_.failure() : out_.failure();
  }

 private:
  void pump() {
    out_.pump();
    err_.pump();
  }

  /// If shunter or the launcher has died, nobody else will end the rank. True while it is being ended.
  bool watch_for_orphaning() {
    if (getppid() != parent_ || (owner_ && !is_running(*owner_))) terminator_.begin();
    return terminator_.begun() && terminator_.keep_waiting();
  }

  void take_signals() {
    for (const int signal : signals_.take()) {
      told_to_end_ = told_to_end_ || signal == SIGTERM;
      if (warned_ != 0 && (signal == SIGUSR1 || signal == SIGUSR2)) kill(warned_, signal);
    }
  }

  void attend() {
    wait_for_input({signals_.fd(), out_.fd(), err_.fd()}, tick);
    take_signals();
    pump();
    watch_for_orphaning();
  }

  int parent_;
  std::optional<int> owner_;
  SignalQueue& signals_;
  bool told_to_end_ = false;
  int warned_ = 0;
  LineRelay out_;
  LineRelay err_;
  Terminator terminator_{grace_when_orphaned};
};

double seconds_since_epoch() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

void restore_secrets(Environment& env) {
  for (const auto& name : env.names()) {
    if (!name.starts_with(secret_prefix)) continue;
    env.set(name.substr(secret_prefix.size()), std::string(env.text(name)));
    env.unset(name);
  }
}

/// For a PyTorch image pyxis copies srun's ranks but not its sizes, which would pass for another launcher's.
void forget_copied_ranks(Environment& env) {
  if (env.has_text("LOCAL_WORLD_SIZE") || !env.has_text("SLURM_LOCALID") ||
      env.text("LOCAL_RANK") != env.text("SLURM_LOCALID"))
    return;
  env.unset("RANK");
  env.unset("LOCAL_RANK");
}

}  // namespace

std::optional<RankExit> parse_rank_exit(std::string_view line) {
  const auto json = Json::parse(line);
  if (!json || (*json)["code"].kind() != Json::Kind::integer) return std::nullopt;
  const auto number = [&](std::string_view key) { return static_cast<int>((*json)[key].integer()); };
  return RankExit{number("rank"),           {number("code"), number("signal")},
                  number("lost_peer") != 0, number("told_to_end") != 0,
                  (*json)["node"].text(),   (*json)["time"].number()};
}

Expected<int> supervise_rank(const RunFiles& files, const std::string& wrapper_path, bool once, Environment env) {
  const int parent = getppid();
  SignalQueue signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ});
  adopt_orphans();
  if (!once) forget_copied_ranks(env);
  SHUNTER_TRY(const auto identity, once ? std::nullopt : identify(env));
  if (!once && !identity)
    return fail("the launcher set no rank variables that shunter knows", "see docs/binding.md for the launchers");
  const int rank = once ? 0 : identity->rank.value_or(identity->local_rank);
  restore_secrets(env);

  const std::string host = host_name();
  const bool in_slurm = env.has_text("SHUNTER_HOST");
  const bool is_remote = in_slurm && env.text("SHUNTER_HOST") != host;
  // mpirun copies one node's SLURMD_NODENAME to all.
  const bool knows_node =
      in_slurm && identity && (identity->source == RankSource::srun || identity->source == RankSource::torchrun);
  const std::string node(knows_node ? env.get("SLURMD_NODENAME").value_or(host) : host);
  if (in_slurm && identity && !knows_node) take_gpu_variables(files, env);
  if (is_remote) SHUNTER_CHECK(make_directories(files.nodes()));
  SHUNTER_TRY(const Fd log, open_to_append(is_remote ? fmt::format("{}/{}.log", files.nodes(), host) : files.log()));
  SHUNTER_TRY(Fd exits, open_to_append(is_remote ? fmt::format("{}/{}.exits", files.nodes(), host) : files.exits()));
  if (in_slurm && rank == 0 && env.has_text("SLURM_STEP_ID"))
    SHUNTER_CHECK(write_file(files.step(), fmt::format("{}.{}", env.text("SLURM_JOB_ID"), env.text("SLURM_STEP_ID"))));
  // On another host or in a PID namespace, the watcher's id means nothing.
  const auto owner = is_remote ? std::nullopt : env.integer("SHUNTER_PID");
  env.unset("SHUNTER_HOST");
  SHUNTER_TRY(Pipe out, make_pipe());
  SHUNTER_TRY(Pipe err, make_pipe());
  SHUNTER_TRY(const int child, spawn({wrapper_path, "--args-from", files.rank_arguments()}, env,
                                     {out.write.get(), err.write.get(), false, SIGKILL}));
  out.write.close();
  err.write.close();

  const std::string prefix = once ? "" : fmt::format("{}: ", rank);
  Supervisor supervisor(parent, owner && is_running(*owner) ? owner : std::nullopt, signals,
                        {std::move(out.read), log.get(), prefix, in_slurm},
                        {std::move(err.read), log.get(), prefix, in_slurm});
  const Exit exit = supervisor.wait_for(child, once && in_slurm);
  const bool lost_peer = exit.code != 0 && supervisor.lost_peer();
  // At once, because the order of these lines tells which rank failed first.
  const bool noted = write_all(exits.get(), Json::object({{"rank", rank},
                                                          {"code", exit.code},
                                                          {"signal", exit.signal},
                                                          {"lost_peer", lost_peer},
                                                          {"told_to_end", supervisor.was_told_to_end()},
                                                          {"node", node},
                                                          {"time", seconds_since_epoch()}})
                                                .line());
  if (!noted) return fail_errno(fmt::format("cannot write {}", files.exits()));
  exits.close();
  if (supervisor.drain()) {
    write_all(log.get(), prefix +
                             "shunter: warning: a process was left in the background; what it prints from now on is "
                             "not logged or judged\n");
  }
  if (!supervisor.log_failure().empty())
    return fail(
        fmt::format("output of rank {} is lost: cannot write {}: {}", rank, files.log(), supervisor.log_failure()));
  // srun kills all tasks when one fails, and the rank that caused this may not have ended yet.
  if (in_slurm && lost_peer && !supervisor.was_told_to_end()) wait_for_input({}, 2);
  return exit.code;
}

}  // namespace shunter
