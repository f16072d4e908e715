#include "bind/watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/duration.hpp"
#include "base/program.hpp"
#include "bind/line_relay.hpp"
#include "bind/node_logs.hpp"
#include "bind/supervisor.hpp"

namespace shunter {
namespace {

/// Reads the log as it grows, to tell when the job last made progress.
class StallClock {
 public:
  StallClock(const WatchPlan& plan, Fd log) : plan_(plan), log_(std::move(log)) {}

  void read() {
    constexpr std::size_t chunk = 1 << 18;
    constexpr int most_reads = 256;
    if (plan_.stall_limit.seconds == 0 && !plan_.echoes_log) return;
    for (int i = 0; i < most_reads; ++i) {
      const std::size_t had = text_.size();
      if (read_some(log_.get(), text_, chunk) <= 0) return;
      if (plan_.echoes_log) write_out(std::string_view(text_).substr(had));
      const bool is_marked = !plan_.progress.empty() && contains(text_, plan_.progress);
      has_been_marked_ = has_been_marked_ || is_marked;
      if (is_marked || !has_been_marked_) note_progress();
      // The text may lie across two reads.
      text_.erase(0, text_.size() - std::min(text_.size(), std::max<std::size_t>(plan_.progress.size(), 1) - 1));
    }
  }

  [[nodiscard]] bool has_run_out() const {
    return plan_.stall_limit.seconds > 0 && monotonic_seconds() - last_ > plan_.stall_limit.seconds;
  }

  [[nodiscard]] std::string reason() const {
    return fmt::format("the job stalled: no {} for {}",
                       has_been_marked_ ? fmt::format("line with '{}'", plan_.progress) : "output",
                       plan_.stall_limit.text);
  }

 private:
  void note_progress() { last_ = monotonic_seconds(); }

  const WatchPlan& plan_;
  Fd log_;
  std::string text_;
  bool has_been_marked_ = false;
  double last_ = monotonic_seconds();
};

class Watcher {
 public:
  Watcher(const WatchPlan& plan, const RunFiles& files, int log, Fd exits, LineRelay relay, StallClock stall)
      : plan_(plan),
        files_(files),
        log_(log),
        exits_(std::move(exits)),
        relay_(std::move(relay)),
        stall_(std::move(stall)),
        node_logs_(files),
        terminator_(plan.grace) {}

  void start(const std::vector<Watched>& processes, Fd output) {
    adopt_orphans();
    env_ = processes.front().env;
    for (const auto& process : processes) {
      // A supervisor notices by itself that the watcher is gone; a launcher has to be told.
      const Spawn how{output.get(), output.get(), true, process.rank ? 0 : SIGTERM};
      Environment env = process.env;
      env.set("SHUNTER_PID", std::to_string(getpid()));
      env.set("SHUNTER_HOST", host_name());
      if (!in_slurm()) env.unset("SHUNTER_HOST");
      const auto pid = spawn(process.words, env, how);
      if (!pid) return stop({1, {pid.error().message}, "launcher"});
      running_[*pid] = &process;
      has_launcher_ = !process.rank;
    }
  }

  Outcome watch(Interruptions& interruptions, const WatchTick& tick) && {
    // A batch script may have asked Slurm for a warning signal.
    SignalQueue warnings(plan_.runs_once && in_slurm() ? std::vector{SIGUSR1, SIGUSR2} : std::vector<int>{});
    for (bool busy = false; !terminator_.begun() || terminator_.keep_waiting(); busy = tick()) {
      wait_for_input({interruptions.fd(), relay_.fd()}, busy ? 0 : 0.05);
      for (const int signal : warnings.take()) {
        if (!running_.empty() && !plan_.uses_srun) kill(running_.begin()->first, signal);
      }
      relay_.pump();
      const auto ended = reap_children();
      merge_node_logs(!ended.empty());
      check_requests(interruptions);
      read_rank_exits();
      for (const auto& child : ended) note_child(child);
      stall_.read();
      check_clocks();
    }
    relay_.finish();
    gather_the_rest();
    check_ranks();
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] bool in_slurm() const { return !plan_.preflight.empty(); }
  [[nodiscard]] bool all_finished() const { return std::ssize(finished_) >= plan_.ranks; }

  /// Only the first cause is kept: what ends after it ends because of it.
  void stop(Outcome why) {
    if (outcome_.failures.empty()) outcome_ = std::move(why);
    end_ranks();
  }

  /// The line tells what follows it in the log from the cause.
  void stop_aloud(Outcome why) {
    if (outcome_.failures.empty()) write_all(log_, fmt::format("shunter: {}\n", why.failures.front()));
    stop(std::move(why));
  }

  /// On TERM srun kills its tasks outright, so they get their TERM and their grace from Slurm first.
  void end_ranks() {
    if (std::exchange(is_ending_, true)) return;
    const auto step = plan_.uses_srun && !running_.empty() ? read_file(files_.step(), 100).value_or("") : "";
    if (step.empty() || !spawn({"scancel", "--quiet", "--signal=TERM", step}, env_, {log_, log_, true}))
      return terminator_.begin();
    kill_at_ = monotonic_seconds() + plan_.grace;
  }

  void check_requests(Interruptions& interruptions) {
    const double now = monotonic_seconds();
    if (!is_ending_ && (interruptions.count() > 0 || now >= next_look_)) {
      next_look_ = now + (in_slurm() ? 1 : 0.2);
      if (auto why = outcome_of_request_to_stop(files_, interruptions)) stop(std::move(*why));
    }
    if (interruptions.count() < 2) return;
    terminator_.begin();
    terminator_.skip_grace();
  }

  void merge_node_logs(bool at_once) {
    constexpr double nodes_a_second = 50;
    if (!in_slurm() || (!at_once && monotonic_seconds() < next_merge_)) return;
    next_merge_ = monotonic_seconds() + std::max(0.1, plan_.nodes / nodes_a_second);
    if (const auto merged = node_logs_.merge(); !merged)
      stop({1, {"output is lost: " + merged.error().message}, "output"});
  }

  void note_rank_failure(const RankExit& ended) {
    // Time for a launcher to end the others in its own way, or for the rank that went first to finish exiting.
    constexpr double head_start = 2;
    const bool ended_by_others = is_ending_ || ended.told_to_end || ended.exit.signal == SIGTERM;
    if (outcome_.lost_peer && !ended.lost_peer && !ended_by_others) outcome_.failures.clear();
    if (!outcome_.failures.empty()) return;
    const bool lost_peer = ended.lost_peer && plan_.ranks > 1;
    const std::string where = in_slurm() ? " on " + ended.node : "";
    const std::string who = plan_.runs_once    ? "the command"
                            : plan_.ranks == 1 ? "rank 0" + where
                                               : fmt::format("rank {}{} failed first: it", ended.rank, where);
    const std::string how = ended.exit.code == 0 ? "was told to end" : describe(ended.exit);
    const std::string_view caveat =
        lost_peer ? ", having lost its connection to another rank, whose error may be the cause" : "";
    outcome_ = {ended.exit.code, {fmt::format("{} {}{}", who, how, caveat)}, "rank", ended.rank, ended.node, lost_peer};
    stop_at_ = monotonic_seconds() + (has_launcher_ || lost_peer ? head_start : 0);
  }

  void read_rank_exits() {
    // A rank on this node may have ended because of one whose line is not merged yet.
    if (read_some(exits_.get(), exit_lines_, 4096) > 0) merge_node_logs(true);
    while (read_some(exits_.get(), exit_lines_, 4096) > 0) {
    }
    const std::size_t whole = exit_lines_.rfind('\n') + 1;
    std::vector<RankExit> exits;
    for (const auto line : split(std::string_view(exit_lines_).substr(0, whole), '\n')) {
      if (auto ended = parse_rank_exit(line)) exits.push_back(std::move(*ended));
    }
    exit_lines_.erase(0, whole);
    // The nodes' lines are merged in batches, and their clocks differ a little.
    const auto order = [](const RankExit& a) { return std::pair(a.told_to_end || a.exit.signal == SIGTERM, a.time); };
    if (plan_.nodes > 1)
      std::stable_sort(exits.begin(), exits.end(), [&](const auto& a, const auto& b) { return order(a) < order(b); });
    for (const auto& ended : exits) {
      finished_.insert(ended.rank);
      nodes_[ended.node].insert(ended.rank);
      // Slurm signals the ranks itself, and one that then saves and exits 0 has still not run to its end.
      if (ended.exit.code != 0 || (ended.told_to_end && in_slurm() && !plan_.runs_once)) note_rank_failure(ended);
    }
  }

  void note_child(const EndedChild& child) {
    const auto found = running_.find(child.pid);
    if (found == running_.end()) return;
    const Watched& process = *found->second;
    running_.erase(found);
    if (child.exit.code == 0 || (process.rank && !outcome_.failures.empty())) return;
    const std::string who = process.rank ? fmt::format("the supervisor of rank {}", *process.rank)
                                         : std::string(base_name(process.words.front()));
    relay_.pump();
    const bool never_began =
        plan_.uses_srun && finished_.empty() && !path_exists(files_.step()) && srun_never_began(relay_.tail());
    stop({child.exit.code, {fmt::format("{} {}", who, describe(child.exit))}, never_began ? "controller" : "launcher"});
  }

  void check_clocks() {
    const double now = monotonic_seconds();
    if (running_.empty() || (stop_at_ && now >= *stop_at_)) end_ranks();
    if (running_.empty() || (kill_at_ && now >= *kill_at_)) terminator_.begin();
    if (all_finished() && !stop_at_) stop_at_ = now + launcher_farewell;
    if (is_ending_ || all_finished()) return;
    if (plan_.time_limit.seconds > 0 && now - started_ > plan_.time_limit.seconds) {
      stop_aloud(
          {exit_timed_out, {fmt::format("the time limit of {} was reached", plan_.time_limit.text)}, "time-limit"});
    } else if (stall_.has_run_out()) {
      stop_aloud({exit_timed_out, {stall_.reason()}, "stall"});
    }
  }

  /// A shared file system may show another node's last writes a little late.
  void gather_the_rest() {
    constexpr double patience = 5;
    for (const double until = monotonic_seconds() + patience; in_slurm(); wait_for_input({}, 0.2)) {
      merge_node_logs(true);
      read_rank_exits();
      if (all_finished() || !outcome_.failures.empty() || monotonic_seconds() > until) break;
    }
    std::string lost = relay_.failure().empty() ? "" : "cannot write the log: " + relay_.failure();
    if (const auto merged = in_slurm() && outcome_.kind != "controller" ? node_logs_.finish() : Expected<void>();
        !merged)
      lost = merged.error().message;
    if (!lost.empty()) outcome_.failures.insert(outcome_.failures.begin(), "output is lost: " + lost);
    stall_.read();
  }

  /// A launcher that starts too few ranks, or all on one node, exits 0 all the same.
  void check_ranks() {
    if (!outcome_.failures.empty()) return;
    if (std::ssize(finished_) != plan_.ranks) {
      outcome_.failures.push_back(fmt::format("{} of the {} ran to the end", finished_.size(),
                                              counted(static_cast<std::size_t>(plan_.ranks), "rank")));
    } else if (in_slurm() && !plan_.runs_once && std::ssize(nodes_) != plan_.nodes) {
      outcome_.failures.push_back(
          fmt::format("the launcher put the ranks on {}, not {}", counted(nodes_.size(), "node"), plan_.nodes));
    } else if (in_slurm() && !plan_.runs_once) {
      const int each = plan_.ranks / plan_.nodes;
      const auto crowded =
          std::find_if(nodes_.begin(), nodes_.end(), [&](const auto& node) { return std::ssize(node.second) > each; });
      if (crowded != nodes_.end())
        outcome_.failures.push_back(
            fmt::format("the launcher put {} ranks on {}, not {}", crowded->second.size(), crowded->first, each));
    }
    if (!outcome_.failures.empty()) outcome_.kind = "launcher";
  }

  /// How long a launcher may outlive its last rank.
  static constexpr double launcher_farewell = 60;

  const WatchPlan& plan_;
  const RunFiles& files_;
  Environment env_;
  int log_;
  Fd exits_;
  std::string exit_lines_;
  LineRelay relay_;
  StallClock stall_;
  NodeLogs node_logs_;
  Terminator terminator_;
  std::map<int, const Watched*> running_;
  bool has_launcher_ = false;
  std::set<int> finished_;
  std::map<std::string, std::set<int>> nodes_;  ///< with their ranks

  double started_ = monotonic_seconds();
  double next_look_ = 0;
  double next_merge_ = 0;
  std::optional<double> stop_at_;
  std::optional<double> kill_at_;
  bool is_ending_ = false;
  Outcome outcome_;
};

}  // namespace

Expected<Outcome> watch_processes(const WatchPlan& plan, const RunFiles& files, const std::vector<Watched>& processes,
                                  Interruptions& interruptions, const WatchTick& tick) {
  SHUNTER_TRY(const Fd log, open_to_append(files.log()));
  SHUNTER_TRY(Fd growing_log, open_to_read(files.log()));
  SHUNTER_CHECK(open_to_append(files.exits()));
  SHUNTER_TRY(Fd exits, open_to_read(files.exits()));
  SHUNTER_TRY(Pipe output, make_pipe());
  Watcher watcher(plan, files, log.get(), std::move(exits), LineRelay(std::move(output.read), log.get(), ""),
                  StallClock(plan, std::move(growing_log)));
  watcher.start(processes, std::move(output.write));
  return std::move(watcher).watch(interruptions, tick);
}

}  // namespace shunter
