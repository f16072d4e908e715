#include "launch/supervisor.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/duration.hpp"
#include "bind/identity.hpp"
#include "launch/line_relay.hpp"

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

  Exit wait_for(int child) {
    const double started = monotonic_seconds();
    while (true) {
      // The launcher and shunter signal the rank themselves, unless it was born while they were at it.
      const bool was_told = told_to_end_;
      attend();
      if (told_to_end_ && !was_told && monotonic_seconds() < started + 2 * tick) kill(child, SIGTERM);
      for (const auto& ended : reap_children()) {
        if (ended.pid != child) continue;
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

  void attend() {
    wait_for_input({signals_.fd(), out_.fd(), err_.fd()}, tick);
    for (const int signal : signals_.take()) told_to_end_ = told_to_end_ || signal == SIGTERM;
    pump();
    watch_for_orphaning();
  }

  int parent_;
  std::optional<int> owner_;
  SignalQueue& signals_;
  bool told_to_end_ = false;
  LineRelay out_;
  LineRelay err_;
  Terminator terminator_{grace_when_orphaned};
};

}  // namespace

std::optional<RankExit> parse_rank_exit(std::string_view line) {
  const auto json = Json::parse(line);
  if (!json || (*json)["code"].kind() != Json::Kind::integer) return std::nullopt;
  const auto number = [&](std::string_view key) { return static_cast<int>((*json)[key].integer()); };
  return RankExit{number("rank"), {number("code"), number("signal")}, number("lost_peer") != 0};
}

Expected<int> supervise_rank(const RunFolder& folder, const std::string& wrapper_path, bool once,
                             const Environment& env) {
  const int parent = getppid();
  SignalQueue signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ});
  adopt_orphans();
  SHUNTER_TRY(const auto identity, once ? std::nullopt : identify(env));
  if (!once && !identity)
    return fail("the launcher set no rank variables that shunter knows", "see docs/binding.md for the launchers");
  const int rank = once ? 0 : identity->rank.value_or(identity->local_rank);

  SHUNTER_TRY(const Fd log, open_to_append(folder.log()));
  SHUNTER_TRY(const Fd exits, open_to_append(folder.exits()));
  SHUNTER_TRY(Pipe out, make_pipe());
  SHUNTER_TRY(Pipe err, make_pipe());
  SHUNTER_TRY(const int child, spawn({wrapper_path, "--args-from", folder.rank_arguments()}, env,
                                     {out.write.get(), err.write.get(), false, SIGKILL}));
  out.write.close();
  err.write.close();

  const std::string prefix = once ? "" : fmt::format("{}: ", rank);
  // Under a launcher that starts ranks on other hosts or in a PID namespace, shunter's id means nothing.
  const auto owner = env.integer("SHUNTER_PID");
  Supervisor supervisor(parent, owner && is_running(*owner) ? owner : std::nullopt, signals,
                        {std::move(out.read), log.get(), prefix}, {std::move(err.read), log.get(), prefix});
  const Exit exit = supervisor.wait_for(child);
  // At once, because the order of these lines tells which rank failed first.
  const bool noted = write_all(exits.get(), Json::object({{"rank", rank},
                                                          {"code", exit.code},
                                                          {"signal", exit.signal},
                                                          {"lost_peer", exit.code != 0 && supervisor.lost_peer()}})
                                                .line());
  if (!noted) return fail_errno(fmt::format("cannot write {}", folder.exits()));
  if (supervisor.drain()) {
    write_all(log.get(), prefix +
                             "shunter: warning: a process was left in the background; what it prints from now on is "
                             "not logged or judged\n");
  }
  if (!supervisor.log_failure().empty())
    return fail(
        fmt::format("output of rank {} is lost: cannot write {}: {}", rank, folder.log(), supervisor.log_failure()));
  return exit.code;
}

}  // namespace shunter
