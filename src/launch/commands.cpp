#include "launch/commands.hpp"

#include <algorithm>

#include "base/duration.hpp"
#include "launch/container.hpp"
#include "launch/launchers.hpp"
#include "launch/request.hpp"
#include "launch/tuner.hpp"
#include "launch/user_script.hpp"

namespace shunter {
namespace {

class Planner {
 public:
  Planner(const Case& resolved, const RunFolder& folder, const LaunchContext& context)
      : case_(resolved),
        folder_(folder),
        context_(context),
        venue_(venue_of(resolved, context.env)),
        launcher_(launcher_of(resolved, venue_)),
        in_container_(!container_engine(resolved).empty()),
        names_(known_names(folder, venue_)) {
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
    add_limits();
    add_commands(case_, folder_, context_, variables_, container_, launch_);
    add_needs();
    return std::move(launch_);
  }

 private:
  [[nodiscard]] bool has_ranks() const { return launcher_ != "none"; }
  [[nodiscard]] bool in_slurm() const { return venue_ != Venue::here; }

  void add_tuner(const TunerSetup& tuner) {
    for (const auto& [name, value] : tuner.variables) variables_[name] = LateText(value);
    if (!tuner.plugin.empty()) launch_.watch.needs.paths.push_back(tuner.plugin);
    if (tuner.table_copy.empty()) return;
    launch_.files[tuner.table_copy] = tuner.table_bytes;
    launch_.watch.needs.digests[tuner.table_copy] = stable_hash(tuner.table_bytes);
  }

  Expected<void> add_script() {
    if (!has_script(case_)) return {};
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
    if (names.empty() ||
        std::any_of(names.begin(), names.end(), [](std::string_view name) { return lower(name) == "all"; }))
      return {};
    launch_.loses_path = true;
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
    if (has_ranks()) words.insert(words.end(), case_.bind_arguments.begin(), case_.bind_arguments.end());
    words.emplace_back("--");
    for (const auto& word : command_) words.push_back(word.encoded());
  }

  void add_limits() {
    WatchPlan& watch = launch_.watch;
    watch.ranks = has_ranks() ? case_.nodes * case_.ranks_per_node : 1;
    watch.nodes = has_script(case_) ? 1 : case_.nodes;
    watch.runs_once = !has_ranks();
    watch.grace = case_.grace;
    watch.time_limit = {case_.time_limit.value_or(0), case_.settings.text("resources.time_limit")};
    if (has_script(case_) && venue_ == Venue::batch && !overrides_script(case_, "resources.time_limit"))
      watch.time_limit = {};
    const std::string stall = case_.text("launch.stall_limit");
    watch.stall_limit = {parse_duration(stall).value_or(0), stall};
    watch.progress = case_.text("launch.progress");
  }

  void add_needs() {
    NodeNeeds& needs = launch_.watch.needs;
    needs.paths.insert(needs.paths.end(), container_.host_paths.begin(), container_.host_paths.end());
    if (!in_slurm()) return;
    needs.gpus = parse_int(case_.text("node.gpus")).value_or(0);
    if (has_script(case_)) return;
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

Checked<Launch> plan_launch(const Case& resolved, const RunFolder& folder, const LaunchContext& context) {
  return Planner(resolved, folder, context).plan();
}

}  // namespace shunter
