#include "launch/supervisor.hpp"

#include <unistd.h>

#include <csignal>

#include "base/duration.hpp"
#include "bind/identity.hpp"
#include "launch/line_relay.hpp"

namespace shunter {
namespace {

constexpr double tick = 0.2;
constexpr double grace_when_orphaned = 5;

class Supervisor {
 public:
  Supervisor(LineRelay out, LineRelay err) : out_(std::move(out)), err_(std::move(err)) {}

  Exit wait_for(int child, int parent, SignalQueue& signals) {
    const double started = monotonic_seconds();
    while (true) {
      wait_for_input({signals.fd(), out_.fd(), err_.fd()}, tick);
      // The launcher and shunter signal the rank themselves, unless it was born while they were at it.
      for (const int signal : signals.take()) {
        if (signal == SIGTERM && monotonic_seconds() < started + 2 * tick) kill(child, SIGTERM);
      }
      pump();
      for (const auto& ended : reap_children()) {
        if (ended.pid == child) return ended.exit;
      }
      if (getppid() != parent) terminator_.begin();
      if (terminator_.begun()) terminator_.keep_waiting();
    }
  }

  /// A `tee` behind the rank may still be writing; a daemon that it left is not waited for.
  void drain(int parent) {
    constexpr double patience = 1;
    const double deadline = monotonic_seconds() + patience;
    for (pump(); (out_.fd() >= 0 || err_.fd() >= 0) && monotonic_seconds() < deadline; pump())
      wait_for_input({out_.fd(), err_.fd()}, tick);
    out_.finish();
    err_.finish();
    if (getppid() != parent) terminator_.begin();
    for (; terminator_.begun() && terminator_.keep_waiting(); reap_children()) wait_for_input({}, tick);
  }

  [[nodiscard]] const std::string& log_failure() const {
    return out_.failure().empty() ? err_.failure() : out_.failure();
  }

 private:
  void pump() {
    out_.pump();
    err_.pump();
  }

  LineRelay out_;
  LineRelay err_;
  Terminator terminator_{grace_when_orphaned};
};

}  // namespace

std::optional<RankExit> parse_rank_exit(std::string_view line) {
  const auto json = Json::parse(line);
  if (!json || (*json)["code"].kind() != Json::Kind::integer) return std::nullopt;
  const auto number = [&](std::string_view key) { return static_cast<int>((*json)[key].integer()); };
  return RankExit{number("rank"), {number("code"), number("signal")}};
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
  Supervisor supervisor({std::move(out.read), log.get(), prefix}, {std::move(err.read), log.get(), prefix});
  const Exit exit = supervisor.wait_for(child, parent, signals);
  // At once, because the order of these lines tells which rank failed first.
  const bool noted =
      write_all(exits.get(), Json::object({{"rank", rank}, {"code", exit.code}, {"signal", exit.signal}}).line());
  if (!noted) return fail_errno(fmt::format("cannot write {}", folder.exits()));
  supervisor.drain(parent);
  if (!supervisor.log_failure().empty())
    return fail(
        fmt::format("output of rank {} is lost: cannot write {}: {}", rank, folder.log(), supervisor.log_failure()));
  return exit.code;
}

}  // namespace shunter
