#include "launch/launchers.hpp"

#include <algorithm>

#include "base/program.hpp"
#include "launch/architecture.hpp"
#include "launch/request.hpp"
#include "launch/software.hpp"

namespace shunter {
namespace {

void append(Strings& words, const Strings& more) { words.insert(words.end(), more.begin(), more.end()); }

/// Variables do what flags would, and MPIs other than Open MPI ignore them.
EnvChanges open_mpi_defaults(bool is_root) {
  EnvChanges env{{"OMPI_MCA_hwloc_base_binding_policy", "none"},
                 {"PRTE_MCA_hwloc_default_binding_policy", "none"},
                 {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                 {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
                 {"I_MPI_PIN", "0"},
                 {"MV2_ENABLE_AFFINITY", "0"}};
  if (is_root) env["OMPI_ALLOW_RUN_AS_ROOT"] = env["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1";
  return env;
}

class CommandLines {
 public:
  CommandLines(const Case& resolved, const RunFolder& folder, const LaunchContext& context,
               const std::map<std::string, LateText>& variables, const ContainerEntry& container, Launch& launch)
      : case_(resolved),
        folder_(folder),
        context_(context),
        variables_(variables),
        container_(container),
        launch_(launch),
        venue_(launch.venue),
        launcher_(launcher_of(resolved, venue_)),
        wrapper_(node_wrapper(resolved, context)),
        in_container_(!container_engine(resolved).empty()) {}

  void add() {
    add_launcher();
    if (!in_slurm()) return;
    Strings& preflight = launch_.watch.preflight;
    preflight = srun(has_script(case_) ? 0 : case_.nodes, 1);
    preflight.front() = "srun";
    append(preflight, {"--mpi=none", wrapper_, "--preflight", folder_.path()});
  }

 private:
  [[nodiscard]] bool in_slurm() const { return venue_ != Venue::here; }

  [[nodiscard]] int allocated_nodes() const {
    return venue_ == Venue::allocation ? context_.env.integer("SLURM_JOB_NUM_NODES").value_or(case_.nodes)
                                       : std::max(context_.shared_nodes, case_.nodes);
  }

  [[nodiscard]] Strings supervisor() const {
    // Only the static wrapper is sure to start on a node or in a container.
    Strings words = in_slurm() || in_container_ ? Strings{wrapper_, "--supervise", folder_.path()}
                                                : Strings{context_.shunter_path, "rank", folder_.path()};
    if (launch_.watch.runs_once) words.emplace_back("--once");
    return words;
  }

  [[nodiscard]] Strings contained(const Strings& command) const {
    Strings words = container_.prefix;
    append(words, command);
    return words;
  }

  /// The start of every srun. Each task gets all the job's CPUs and GPUs on its node, for the wrapper to deal.
  [[nodiscard]] Strings srun(int nodes, int tasks_per_node) const {
    Strings words{launcher_ == "srun" ? launcher_program(case_, venue_) : "srun"};
    if (nodes > 0)
      append(words, {fmt::format("--nodes={}", nodes), fmt::format("--ntasks={}", nodes * tasks_per_node)});
    append(words, {fmt::format("--ntasks-per-node={}", tasks_per_node), "--cpu-bind=none"});
    if (nodes > 0 && nodes < allocated_nodes()) words.emplace_back("--relative=0");
    if (venue_ == Venue::allocation) words.emplace_back("--overlap");
    return words;
  }

  [[nodiscard]] Strings step(int nodes, int tasks_per_node, const Strings& options, const Strings& task) {
    launch_.watch.uses_srun = true;
    Strings words = srun(nodes, tasks_per_node);
    words.emplace_back("--kill-on-bad-exit=1");
    if (const auto cpus = venue_ == Venue::batch ? cpus_per_task(case_, tasks_per_node) : std::nullopt)
      words.push_back(fmt::format("--cpus-per-task={}", *cpus));
    append(words, uenv_options(case_));
    append(words, container_.srun_options);
    append(words, options);
    append(words, contained(task));
    return words;
  }

  /// By its bare name where PATH finds the same: given a path, Open MPI puts its own folder first on the ranks' PATH.
  [[nodiscard]] std::string program_on_host() const {
    std::string program = launcher_program(case_, venue_);
    const auto extra = case_.env_prepend.find("PATH");
    if (extra == case_.env_prepend.end()) return program;
    return find_program(program, Environment({"PATH=" + extra->second.str()})).value_or(program);
  }

  [[nodiscard]] Strings torchrun() const {
    const bool has_agent = in_slurm() || in_container_;
    // Every release of torchrun takes underscores.
    Strings words{has_agent ? launcher_program(case_, venue_) : program_on_host(),
                  fmt::format("--nnodes={}", case_.nodes), fmt::format("--nproc_per_node={}", case_.ranks_per_node)};
    if (!in_slurm())
      append(words,
             {"--master_addr=" + *launch_.env.at("MASTER_ADDR"), "--master_port=" + *launch_.env.at("MASTER_PORT")});
    words.emplace_back("--no_python");
    append(words, case_.launcher_args);
    // torchrun reads its worker's arguments as Python templates.
    Strings worker = supervisor();
    worker.back() = replace_all(worker.back(), "$", "$$");
    append(words, worker);
    if (!has_agent) return words;

    // The wrapper tells torchrun the number of its node, and finds it on the job's own PATH.
    Strings agent{wrapper_, "--unbound", "--expand"};
    for (const auto& [name, value] : variables_) {
      if (in_container_ && stays_off_host(name)) agent.push_back(fmt::format("--set-env={}={}", name, value.encoded()));
    }
    if (const auto extra = case_.env_prepend.find("PATH"); extra != case_.env_prepend.end())
      agent.push_back("--prepend-env=PATH=" + extra->second.filled(known_names(folder_, venue_)).encoded());
    agent.emplace_back("--");
    for (const auto& word : words) {
      agent.push_back(LateText(word).encoded());
      if (in_slurm() && &word == &words.front()) agent.emplace_back("--node_rank=${rank}");
    }
    return agent;
  }

  [[nodiscard]] Command mpirun() {
    Command command{{program_on_host(), "-np", std::to_string(launch_.watch.ranks)},
                    open_mpi_defaults(context_.is_root)};
    if (case_.settings.is_given("launch.grace"))
      command.env["OMPI_MCA_odls_base_sigkill_timeout"] = fmt::format("{:.0f}", case_.grace + 1);
    std::erase_if(command.env, [&](const auto& change) {
      return context_.env.has_text(change.first) || launch_.env.contains(change.first);
    });
    if (in_slurm()) {
      // Open MPI and MPICH spell "ranks on each node" differently, but both read it from Slurm's variable.
      command.env["SLURM_TASKS_PER_NODE"] = fmt::format("{}(x{})", case_.ranks_per_node, allocated_nodes());
      command.env["SLURM_CPU_BIND"] = "none";
    }
    launch_.watch.writes_hosts =
        launcher_ == "horovodrun" && in_slurm() && (case_.nodes > 1 || venue_ == Venue::allocation);
    if (launch_.watch.writes_hosts) append(command.words, {"--hostfile", folder_.hosts()});
    append(command.words, case_.launcher_args);
    append(command.words, contained(supervisor()));
    return command;
  }

  void add_launcher() {
    auto& commands = launch_.commands;
    if (launcher_ == "srun") {
      Strings options = case_.launcher_args;
      if (const std::string mpi = case_.text("launch.mpi"); !mpi.empty())
        options.insert(options.begin(), "--mpi=" + mpi);
      commands.push_back({step(case_.nodes, case_.ranks_per_node, options, supervisor())});
    } else if (launcher_ == "torchrun") {
      commands.push_back({in_slurm() ? step(case_.nodes, 1, {}, torchrun()) : contained(torchrun())});
    } else if (launcher_ == "none" && !container_.srun_options.empty()) {
      commands.push_back({step(1, 1, {}, supervisor())});
    } else if (launcher_ == "none") {
      commands.push_back({contained(supervisor()), {}, 0});
    } else if (launcher_ == "local") {
      launch_.env["WORLD_SIZE"] = launch_.env["LOCAL_WORLD_SIZE"] = std::to_string(launch_.watch.ranks);
      for (int rank = 0; rank < launch_.watch.ranks; ++rank)
        commands.push_back(
            {contained(supervisor()), {{"RANK", std::to_string(rank)}, {"LOCAL_RANK", std::to_string(rank)}}, rank});
    } else {
      commands.push_back(mpirun());
    }
    if (launch_.watch.uses_srun || venue_ == Venue::batch) return;
    const Strings prefix = uenv_prefix(case_);
    for (auto& command : commands) command.words.insert(command.words.begin(), prefix.begin(), prefix.end());
  }

  const Case& case_;
  const RunFolder& folder_;
  const LaunchContext& context_;
  const std::map<std::string, LateText>& variables_;
  const ContainerEntry& container_;
  Launch& launch_;
  Venue venue_;
  std::string launcher_;
  std::string wrapper_;
  bool in_container_;
};

}  // namespace

std::string launcher_program(const Case& resolved, Venue venue) {
  const std::string chosen = resolved.launcher == "local" ? "" : resolved.text("launch.program");
  return chosen.empty() ? launcher_of(resolved, venue) : chosen;
}

void add_commands(const Case& resolved, const RunFolder& folder, const LaunchContext& context,
                  const std::map<std::string, LateText>& variables, const ContainerEntry& container, Launch& launch) {
  CommandLines(resolved, folder, context, variables, container, launch).add();
}

}  // namespace shunter
