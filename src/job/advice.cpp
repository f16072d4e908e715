#include "job/advice.hpp"

#include <algorithm>

#include "base/files.hpp"

namespace shunter {
namespace {

/// A site's settings are for all its jobs, so it is no surprise if one does not apply.
void warn_if_given(const Case& resolved, const std::string& key, std::string_view why, Strings& warnings) {
  const Setting* setting = resolved.settings.find(key);
  if (setting != nullptr && setting->layer >= Layer::job)
    warnings.push_back(fmt::format("{}: {} {}", setting->origin, key, why));
}

void warn_of_launcher(const Case& resolved, Strings& warnings) {
  const std::string& launcher = resolved.launcher;
  Strings idle;
  if (launcher == "local" || launcher == "none") idle = {"launch.args", "launch.program"};
  if (launcher != "srun") idle.emplace_back("launch.mpi");
  for (const auto& name : launcher == "none" ? resolved.settings.names_under("bind.") : Strings{})
    idle.push_back("bind." + name);
  for (const auto& key : idle)
    warn_if_given(resolved, key, fmt::format("has no effect with launcher '{}'", launcher), warnings);
  if (launcher == "none") return;
  for (const auto* key : {"env.RANK", "env.LOCAL_RANK", "env.WORLD_SIZE", "env.LOCAL_WORLD_SIZE"}) {
    warn_if_given(resolved, key, "replaces the value that the launcher gives each rank", warnings);
  }
}

bool is_in_a_condition(const std::string& key, const Case& resolved, const Source& job) {
  const Setting* require = resolved.settings.find("require");
  return (require != nullptr && contains(require->value.toml(), key)) ||
         std::any_of(job.variants.begin(), job.variants.end(),
                     [&](const Variant& variant) { return contains(variant.when.expression, key); });
}

/// Any name is valid under [vars], so a typo in --set would change nothing in silence.
void warn_of_unused_vars(const Case& resolved, const Source& job, const Names& names, Strings& warnings) {
  const Strings vars = resolved.settings.names_under("vars.");
  for (const auto& name : vars) {
    const std::string key = "vars." + name;
    const Setting& setting = *resolved.settings.find(key);
    const bool in_matrix =
        std::any_of(job.matrix.begin(), job.matrix.end(), [&](const Axis& axis) { return axis.key == key; });
    if (setting.layer != Layer::option || !setting.replaced.empty() || in_matrix || names.has_used(name) ||
        is_in_a_condition(key, resolved, job))
      continue;
    warn_if_given(resolved, key, "is not used by the job; " + suggest(name, vars, "check its name"), warnings);
  }
}

/// To --set, "True" and "yes" are text, which a condition never finds equal to true.
void warn_of_switches_set_to_text(const Case& resolved, const Source& job, Strings& warnings) {
  for (const auto& [key, written] : job.settings) {
    if (written.value.kind != Value::Kind::boolean || !key.starts_with("vars.")) continue;
    const Setting* setting = resolved.settings.find(key);
    if (setting != nullptr && setting->layer == Layer::option && setting->value.kind == Value::Kind::text)
      warn_if_given(resolved, key, "is a switch in the job, but is given text; write true or false", warnings);
  }
}

}  // namespace

std::optional<std::string> advice_for_command(const std::vector<LateText>& command) {
  const std::string first = command.front().str();
  std::string_view program = base_name(first);
  if (program.starts_with("python")) {
    for (std::size_t i = 1; i + 1 < command.size() && command[i].str().starts_with('-'); ++i) {
      const std::string module = command[i + 1].str();
      if (command[i].str() == "-m" && (module == "torch.distributed.run" || module == "torch.distributed.launch"))
        program = "torchrun";
    }
  }
  if (program.starts_with("mpirun") || program.starts_with("mpiexec")) program = "mpirun";
  if (program == "gpurun") return "leave gpurun out, and put its flags under [bind]: gpurun = [\"-m\"]";
  if (program == "shunter-bind") return "leave it out: every rank is bound already, as [bind] says";
  if (program != "torchrun" && program != "srun" && program != "mpirun" && program != "horovodrun") return std::nullopt;
  return fmt::format(
      R"(give one rank's program, and under [launch] write launcher = "{}"; or launcher = "none" to run the command once as it is)",
      program);
}

Strings warnings_for(const Case& resolved, const Source& job, Names& names) {
  Strings warnings;
  warn_of_launcher(resolved, warnings);
  warn_of_unused_vars(resolved, job, names, warnings);
  warn_of_switches_set_to_text(resolved, job, warnings);
  const Settings& settings = resolved.settings;
  const bool is_mpi = resolved.launcher == "mpirun" || settings.is_given("launch.mpi");
  const bool selects_gpus = settings.is_given("bind.visible") || settings.is_given("bind.gpurun");
  if (is_mpi && resolved.ranks_per_node > 1 && !selects_gpus && names.gpus_per_node() > 1) {
    warnings.emplace_back(
        "every rank of this MPI job sees all GPUs, so a program that takes device 0 puts them all on one. "
        R"(Set bind.visible to "own" for such a program, or to "all" if it picks its GPU by local rank)");
  }
  return warnings;
}

}  // namespace shunter
