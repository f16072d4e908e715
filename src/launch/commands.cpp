#include "launch/commands.hpp"

#include <algorithm>

#include "base/duration.hpp"
#include "base/program.hpp"
#include "launch/container.hpp"
#include "launch/request.hpp"
#include "launch/software.hpp"
#include "launch/tuner.hpp"
#include "launch/user_script.hpp"

namespace shunter {
namespace {

void append(Strings& words, const Strings& more) { words.insert(words.end(), more.begin(), more.end()); }

/// Values meant for the image would break the host's srun or container engine. The wrapper sets them inside.
bool stays_off_host(std::string_view name) {
  return name == "PATH" || name == "HOME" || name == "TMPDIR" || name.starts_with("LD_");
}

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

class Planner {
 public:
  Planner(const Case& resolved, const RunFolder& folder, const LaunchContext& context)
      : case_(resolved),
        folder_(folder),
        context_(context),
        venue_(venue_of(resolved, context.env)),
        launcher_(launcher_of(resolved, venue_)),
        in_container_(!container_engine(resolved).empty()),
        names_{{"run_dir", folder.path()}} {
    // Under Slurm the wrapper fills in the job's number.
    if (venue_ == Venue::here) names_["job_id"] = base_name(folder.path());
    launch_.venue = venue_;
  }

  Checked<Launch> plan() && {
    for (const auto& [name, value] : case_.env) variables_[name] = value.filled(names_);
    // That is where Apptainer puts the GPU driver's libraries.
    if (variables_.contains("LD_LIBRARY_PATH") && container_engine(case_) == "apptainer")
      variables_["LD_LIBRARY_PATH"].add_literal(":/.singularity.d/libs");
    for (const auto& word : case_.command) command_.push_back(word.filled(names_));
    SHUNTER_TRY(const TunerSetup tuner, plan_tuner(case_, folder_, context_));
    add_tuner(tuner);
    if (const auto added = add_script(); !added) return tl::make_unexpected(Errors{added.error()});
    add_variables();
    add_container();
    add_rank_arguments();
    add_commands();
    add_limits();
    add_needs();
    return std::move(launch_);
  }

 private:
  [[nodiscard]] bool has_ranks() const { return launcher_ != "none"; }
  [[nodiscard]] bool has_script() const { return case_.settings.find("script") != nullptr; }
  [[nodiscard]] bool in_slurm() const { return venue_ != Venue::here; }
  [[nodiscard]] int ranks() const { return has_ranks() ? case_.nodes * case_.ranks_per_node : 1; }

  [[nodiscard]] int allocated_nodes() const {
    return venue_ == Venue::allocation ? context_.env.integer("SLURM_JOB_NUM_NODES").value_or(case_.nodes)
                                       : std::max(context_.shared_nodes, case_.nodes);
  }

  void add_tuner(const TunerSetup& tuner) {
    for (const auto& [name, value] : tuner.variables) variables_[name] = LateText(value);
    if (!tuner.plugin.empty()) launch_.watch.needs.paths.push_back(tuner.plugin);
    if (tuner.table_copy.empty()) return;
    launch_.files[tuner.table_copy] = tuner.table_bytes;
    launch_.watch.needs.digests[tuner.table_copy] = stable_hash(tuner.table_bytes);
  }

  Expected<void> add_script() {
    if (!has_script()) return {};
    SHUNTER_TRY(UserScript script, read_user_script(case_));
    // Slurm too runs a copy, so that a script may be edited while its job waits.
    const std::string copy = fmt::format("{}/script/{}", folder_.path(), base_name(case_.text("script")));
    command_.clear();
    for (const auto& word : script.interpreter) command_.emplace_back(word);
    command_.emplace_back(copy);
    launch_.files[copy] = std::move(script.text);
    launch_.directives = std::move(script.directives);
    launch_.watch.echoes_log = venue_ == Venue::batch && script.names_output;
    return venue_ == Venue::batch ? keep_exports(script) : Expected<void>();
  }

  Expected<void> keep_exports(const UserScript& script) {
    const bool is_overridden = context_.env.has_text("SBATCH_EXPORT");
    const std::string exported(is_overridden ? context_.env.text("SBATCH_EXPORT") : script.exported);
    const auto names = split(exported, ',');
    if (lower(names.empty() ? "all" : names.front()) == "all") return {};
    launch_.lost_folder = parent_path(context_.wrapper_path);
    // The script's sruns pass on the same list, and look for their program on the PATH that they pass on.
    const bool is_empty_list = lower(exported) == "none" || lower(exported) == "nil";
    launch_.env["SLURM_EXPORT_ENV"] = is_empty_list ? "PATH" : exported + ",PATH";
    for (const auto& secret : case_.secrets) {
      if (std::find(names.begin(), names.end(), secret.first) != names.end()) continue;
      return fail(
          fmt::format("with --export={} the secret {} would not reach the job", excerpt(exported, 60), secret.first),
          fmt::format("name it, as in --export={}, or use ALL", secret.first),
          is_overridden ? "SBATCH_EXPORT" : script.export_place);
    }
    return {};
  }

  void add_variables() {
    EnvChanges& env = launch_.env;
    for (const auto& [name, value] : variables_) {
      if (value.is_literal() && !(in_container_ && stays_off_host(name))) env[name] = value.str();
    }
    for (const auto& secret : secrets_of(case_, context_.env)) launch_.watch.secret_names.push_back(secret.first);
    env["SHUNTER_RUN_DIR"] = folder_.path();
    // Python would hold back its output, since it goes to a pipe.
    if (!context_.env.get("PYTHONUNBUFFERED")) env.emplace("PYTHONUNBUFFERED", "1");
    if (!has_ranks()) return;
    for (const auto& [name, here] : {std::pair<std::string, std::string>("MASTER_ADDR", "127.0.0.1"),
                                     {"MASTER_PORT", std::to_string(context_.port)}}) {
      if (env.contains(name) && !env[name]->empty()) {
        launch_.watch.chosen_variables.push_back(name);
      } else if (!in_slurm()) {
        env[name] = here;
      }
    }
  }

  void add_container() {
    Strings by_name;
    for (const auto& secret : case_.secrets) by_name.push_back(secret.first);
    for (const auto* name : {"MASTER_ADDR", "MASTER_PORT"}) {
      if (has_ranks() && !launch_.env.contains(name)) by_name.emplace_back(name);
    }
    container_ = plan_container(case_, folder_, context_, launch_.env, by_name);
    if (!container_.edf.empty()) launch_.files[edf_path(folder_)] = container_.edf;
  }

  void add_rank_arguments() {
    Strings& words = launch_.rank_arguments;
    words = has_ranks() ? Strings{"--expand", "--export-ranks", "--record=" + folder_.placement_reports()}
                        : Strings{"--expand", "--unbound"};
    // Set again for each rank, so that no launcher's or image's own idea of a variable wins.
    for (const auto& [name, value] : variables_) words.push_back(fmt::format("--set-env={}={}", name, value.encoded()));
    for (const auto& [name, value] : case_.env_prepend)
      words.push_back(fmt::format("--prepend-env={}={}", name, value.filled(names_).encoded()));
    if (has_ranks()) append(words, case_.bind_arguments);
    words.emplace_back("--");
    for (const auto& word : command_) words.push_back(word.encoded());
  }

  [[nodiscard]] Strings supervisor() const {
    // Only the static wrapper is sure to start on a node or in a container.
    Strings words = in_slurm() || in_container_ ? Strings{context_.wrapper_path, "--supervise", folder_.path()}
                                                : Strings{context_.shunter_path, "rank", folder_.path()};
    if (!has_ranks()) words.emplace_back("--once");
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
    Strings agent{context_.wrapper_path, "--unbound", "--expand"};
    for (const auto& [name, value] : variables_) {
      if (in_container_ && stays_off_host(name)) agent.push_back(fmt::format("--set-env={}={}", name, value.encoded()));
    }
    if (const auto extra = case_.env_prepend.find("PATH"); extra != case_.env_prepend.end())
      agent.push_back("--prepend-env=PATH=" + extra->second.filled(names_).encoded());
    agent.emplace_back("--");
    for (const auto& word : words) {
      agent.push_back(LateText(word).encoded());
      if (in_slurm() && &word == &words.front()) agent.emplace_back("--node_rank=${rank}");
    }
    return agent;
  }

  [[nodiscard]] Command mpirun() {
    Command command{{program_on_host(), "-np", std::to_string(ranks())}, open_mpi_defaults(context_.is_root)};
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

  void add_commands() {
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
      launch_.env["WORLD_SIZE"] = launch_.env["LOCAL_WORLD_SIZE"] = std::to_string(ranks());
      for (int rank = 0; rank < ranks(); ++rank)
        commands.push_back(
            {contained(supervisor()), {{"RANK", std::to_string(rank)}, {"LOCAL_RANK", std::to_string(rank)}}, rank});
    } else {
      commands.push_back(mpirun());
    }
    if (launch_.watch.uses_srun || venue_ == Venue::batch) return;
    const Strings prefix = uenv_prefix(case_);
    for (auto& command : commands) command.words.insert(command.words.begin(), prefix.begin(), prefix.end());
  }

  void add_limits() {
    WatchPlan& watch = launch_.watch;
    watch.ranks = ranks();
    watch.nodes = has_script() ? 1 : case_.nodes;
    watch.runs_once = !has_ranks();
    watch.grace = case_.grace;
    watch.time_limit = {case_.time_limit.value_or(0), case_.settings.text("resources.time_limit")};
    if (has_script() && venue_ == Venue::batch && !overrides_script(case_, "resources.time_limit"))
      watch.time_limit = {};
    const std::string stall = case_.text("launch.stall_limit");
    watch.stall_limit = {parse_duration(stall).value_or(0), stall};
    watch.progress = case_.text("launch.progress");
    if (!in_slurm()) return;
    watch.preflight = srun(has_script() ? 0 : case_.nodes, 1);
    watch.preflight.front() = "srun";
    append(watch.preflight, {"--mpi=none", context_.wrapper_path, "--preflight", folder_.path()});
  }

  void add_needs() {
    NodeNeeds& needs = launch_.watch.needs;
    append(needs.paths, container_.host_paths);
    if (!in_slurm()) return;
    needs.gpus = parse_int(case_.text("node.gpus")).value_or(0);
    if (has_script()) return;
    if (has_ranks() && asks_for_all_gpus(case_) && venue_ == Venue::batch) needs.usable_gpus = needs.gpus;
    // Slurm would fall back to /tmp.
    needs.paths.push_back(absolute_path("."));
    if (!case_.text("launch.uenv").empty()) return;
    if (in_container_) {
      if (!container_.prefix.empty()) needs.program = container_.prefix.front();
    } else {
      add_needs_of_command(needs);
    }
    std::sort(needs.paths.begin(), needs.paths.end());
    needs.paths.erase(std::unique(needs.paths.begin(), needs.paths.end()), needs.paths.end());
  }

  /// The program, and what the command names that is there now. Each node has a /tmp of its own to write to.
  void add_needs_of_command(NodeNeeds& needs) const {
    const auto extra = case_.env_prepend.find("PATH");
    const LateText path = extra == case_.env_prepend.end() ? LateText() : extra->second.filled(names_);
    const bool is_known = path.is_literal() && (!variables_.contains("PATH") || variables_.at("PATH").is_literal());
    if (is_known && !command_.empty() && command_.front().is_literal()) needs.program = command_.front().str();
    needs.extra_path = path.str();
    for (std::size_t i = 1; i < command_.size(); ++i) {
      const std::string word = command_[i].str();
      const bool is_per_node = word.starts_with("/tmp") || word.starts_with("/var/tmp") || word.starts_with("/dev/");
      if (word.starts_with('/') && (i == 1 || !is_per_node) && path_exists(word)) needs.paths.push_back(word);
    }
  }

  const Case& case_;
  const RunFolder& folder_;
  const LaunchContext& context_;
  Venue venue_;
  std::string launcher_;
  bool in_container_;
  LateText::Values names_;
  std::map<std::string, LateText> variables_;
  std::vector<LateText> command_;
  ContainerEntry container_;
  Launch launch_;
};

}  // namespace

std::string launcher_program(const Case& resolved, Venue venue) {
  const std::string chosen = resolved.launcher == "local" ? "" : resolved.text("launch.program");
  return chosen.empty() ? launcher_of(resolved, venue) : chosen;
}

Checked<Launch> plan_launch(const Case& resolved, const RunFolder& folder, const LaunchContext& context) {
  return Planner(resolved, folder, context).plan();
}

}  // namespace shunter
