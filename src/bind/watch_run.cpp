#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/capture.hpp"
#include "base/duration.hpp"
#include "base/program.hpp"
#include "bind/preflight.hpp"
#include "bind/secrets.hpp"
#include "bind/watch.hpp"

namespace shunter {
namespace {

/// For how long a launch waits for a controller that does not answer, or for a node that is stuck.
constexpr double longest_start = 15 * 60;

std::vector<int> watched_signals() {
  std::vector<int> signals{SIGCHLD, SIGPIPE, SIGXFSZ, SIGINT, SIGTERM, SIGQUIT};
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) signals.push_back(SIGHUP);  // nohup is obeyed
  return signals;
}

class Run {
 public:
  Run(const WatchPlan& plan, const RunFiles& files, std::vector<Watched> processes, Interruptions& interruptions,
      const WatchTick& tick)
      : plan_(plan), files_(files), processes_(std::move(processes)), interruptions_(interruptions), tick_(tick) {}

  Expected<Outcome> go() {
    if (auto stopped = outcome_of_request_to_stop(files_, interruptions_)) return *stopped;
    const bool in_slurm = !plan_.preflight.empty();
    Beginning beginning{std::time(nullptr), in_slurm ? std::string(env().text("SLURM_JOB_ID")) : ""};
    if (in_slurm) SHUNTER_CHECK(write_file(files_.started(), to_json(beginning).line()));
    SHUNTER_TRY(const auto failure, in_slurm ? check_allocation() : check_this_machine());
    for (const auto& node : nodes_) beginning.nodes.push_back(node.name);
    beginning.versions = merged_versions(nodes_);
    if (const auto srun = in_slurm ? capture({"srun", "--version"}, env(), 10) : Captured{};
        srun && !words(srun->out).empty())
      beginning.versions.set("slurm", words(srun->out).back());
    SHUNTER_CHECK(write_file(files_.started(), to_json(beginning).line()));
    if (failure) return *failure;
    if (in_slurm) SHUNTER_CHECK(prepare_nodes());
    while (true) {
      SHUNTER_TRY(Outcome outcome, watch_processes(plan_, files_, processes_, interruptions_, tick_));
      if (outcome.kind != "controller" || !may_try_again()) return outcome;
    }
  }

  [[nodiscard]] double seconds() const { return monotonic_seconds() - started_; }

 private:
  [[nodiscard]] const Environment& env() const { return processes_.front().env; }

  bool may_try_again() {
    wait_for_input({}, 1);
    return seconds() < longest_start;
  }

  [[nodiscard]] std::optional<Outcome> problems_of_nodes() const {
    const auto bad =
        std::find_if(nodes_.begin(), nodes_.end(), [](const auto& node) { return !node.problems.empty(); });
    if (bad == nodes_.end()) return std::nullopt;
    return Outcome{1, preflight_failures(nodes_), "preflight", {}, bad->name};
  }

  Expected<std::optional<Outcome>> check_this_machine() {
    SHUNTER_TRY(const Sysroot root, Sysroot::open(""));
    nodes_ = {check_node(plan_.needs, root, env())};
    return problems_of_nodes();
  }

  Expected<std::optional<Outcome>> check_allocation() {
    // A script's own directives may have asked for any shape of step.
    Environment own = env();
    for (const auto* name : {"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_GPU",
                             "SLURM_DISTRIBUTION", "SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK"})
      own.unset(name);
    Captured said;
    do {
      BackgroundCall srun(plan_.preflight, own,
                          plan_.stall_limit.seconds > 0 ? std::max(plan_.stall_limit.seconds, 120.0) : longest_start);
      while (srun.answer(0.05) == nullptr) {
        if (auto stopped = outcome_of_request_to_stop(files_, interruptions_)) return stopped;
        tick_();
      }
      said = *srun.answer();
      SHUNTER_TRY(const Fd log, open_to_append(files_.log()));
      if (!said.succeeded()) write_all(log.get(), said.err);
    } while (!said.succeeded() && srun_never_began(said.err) && may_try_again());
    nodes_ = parse_node_reports(said.out);
    if (auto failure = problems_of_nodes()) return failure;
    if (said.succeeded() && std::ssize(nodes_) >= plan_.nodes) return std::nullopt;
    const auto lines = split(trim(said.err), '\n');
    const std::string why = said.timed_out  ? "it did not end in time"
                            : lines.empty() ? "srun " + describe(said.exit)
                                            : excerpt(lines.back(), 300);
    return Outcome{std::max(said.exit.code, 1),
                   {fmt::format("the preflight was answered by {} of {}: {}", nodes_.size(),
                                counted(static_cast<std::size_t>(plan_.nodes), "node"), why)},
                   "launcher"};
  }

  /// Tells the ranks where to meet. The nodes' files are made here, so that no cache can hide them from this node.
  Expected<void> prepare_nodes() {
    EnvChanges meeting;
    for (const auto& [name, value] : {std::pair<std::string, std::string>("MASTER_ADDR", nodes_.front().name),
                                      {"MASTER_PORT", std::to_string(nodes_.front().free_port)}}) {
      const bool is_chosen = is_among(name, plan_.chosen_variables);
      meeting["PET_" + name] = meeting[name] = is_chosen ? std::string(env().text(name)) : value;  // PET_ is torchrun's
    }
    if (plan_.runs_once) return {};
    for (auto& process : processes_) process.env.apply(meeting);
    SHUNTER_CHECK(make_directories(files_.nodes()));
    std::string hosts;
    for (const auto& node : nodes_) {
      hosts += fmt::format("{} slots={}\n", node.name, plan_.ranks / plan_.nodes);
      if (node.host == host_name()) continue;
      for (const auto* kind : {"log", "exits"})
        SHUNTER_CHECK(open_to_append(fmt::format("{}/{}.{}", files_.nodes(), node.host, kind)));
    }
    return plan_.writes_hosts ? write_file(files_.hosts(), hosts) : Expected<void>();
  }

  const WatchPlan& plan_;
  const RunFiles& files_;
  std::vector<Watched> processes_;
  Interruptions& interruptions_;
  const WatchTick& tick_;
  std::vector<NodeReport> nodes_;
  double started_ = monotonic_seconds();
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

std::optional<Outcome> outcome_of_request_to_stop(const RunFiles& files, Interruptions& interruptions) {
  if (path_exists(files.cancelled())) return Outcome{128 + SIGTERM, {"the run was cancelled"}, "cancelled"};
  if (interruptions.count() == 0) return std::nullopt;
  const int signal = interruptions.first_signal();
  const std::string name = signal == SIGINT ? "Ctrl-C" : fmt::format("signal {}, {}", signal, strsignal(signal));
  return Outcome{128 + signal, {fmt::format("the run was interrupted ({})", name)}, "interrupted"};
}

bool srun_never_began(std::string_view words) {
  return contains(words, "Unable to confirm allocation for job") &&
         (contains(words, "Socket timed out") || contains(words, "Unable to contact slurm controller"));
}

Outcome watch_run(const WatchPlan& plan, const RunFiles& files, std::vector<Watched> processes,
                  Interruptions& interruptions, const WatchTick& tick) {
  const Environment env = processes.front().env;
  Run run(plan, files, std::move(processes), interruptions, tick);
  auto ended = run.go();
  Outcome outcome = ended ? std::move(*ended) : Outcome{1, {ended.error().message}, "launcher"};
  outcome.seconds = run.seconds();
  outcome.is_log_free_of_secrets = is_free_of_secrets(files.log(), plan.secret_names, env);
  if (const auto written = write_file(files.outcome(), to_json(outcome).line()); !written)
    outcome.failures.push_back(written.error().message);
  return outcome;
}

Expected<int> watch_batch_job(const RunFiles& files, const Strings& launcher, const Environment& env) {
  SHUNTER_TRY(const WatchPlan plan, read_watch_plan(files));
  if (path_exists(files.started()))
    return fail(fmt::format("{} has been run before", files.path()), "start the job again with 'shunter run'");
  Interruptions interruptions;
  const Outcome outcome = watch_run(plan, files, {{launcher, env}}, interruptions, [] { return false; });
  return outcome.failures.empty() ? 0 : std::max(outcome.exit_code, 1);
}

}  // namespace shunter
