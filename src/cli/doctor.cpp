#include <algorithm>
#include <cstring>

#include "base/capture.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "base/table.hpp"
#include "cli/inputs.hpp"
#include "cli/tools.hpp"
#include "job/sites.hpp"
#include "judge/result.hpp"
#include "launch/architecture.hpp"
#include "launch/tuner.hpp"
#include "machine/kernel.hpp"
#include "machine/visible.hpp"
#include "version.hpp"

namespace shunter {
namespace {

constexpr double patience = 15;

/// A note limits what can be done here, as is normal on a laptop or a login node. A problem spoils jobs.
constexpr std::string_view ok = "ok";
constexpr std::string_view note = "note";
constexpr std::string_view problem = "problem";

struct Symptom {
  std::string_view topic;
  std::string_view status;
  std::string found;
  std::string advice{};
};

/// Those of the programs that are on PATH, or else those that are not.
Strings programs(Strings names, bool present, const Environment& env) {
  std::erase_if(names, [&](const std::string& name) { return find_program(name, env).has_value() != present; });
  return names;
}

Symptom examine_wrapper(const Environment& env) {
  const std::string path = wrapper_path();
  const std::string advice = "install shunter again: shunter-bind of the same version must lie beside it";
  const auto said = capture({path, "--version"}, env, patience);
  if (!said || !said->succeeded())
    return {"wrapper", problem, fmt::format("{} {}", path, path_exists(path) ? "does not run" : "is missing"), advice};
  if (!trim(said->out).ends_with(" " SHUNTER_VERSION))
    return {"wrapper", problem, fmt::format("{} is '{}', not {}", path, trim(said->out), SHUNTER_VERSION), advice};
  return {"wrapper", ok, path};
}

Symptom examine_plugin() {
  const std::string path = tuner_plugin_path(wrapper_path());
  if (path_exists(path)) return {"plugin", ok, path};
  return {"plugin", problem, path + " is missing", "install shunter again, and move bin/ and lib/ only together"};
}

Symptom examine_numa(const Machine& machine) {
  const std::string found =
      fmt::format("{}, {}, {}", counted(machine.packages.size(), "socket"), counted(machine.nodes.size(), "NUMA node"),
                  counted(machine.cpus.ids().size(), "CPU"));
  if (machine.allowed_cpus == machine.cpus) return {"numa", ok, found};
  return {"numa", note, fmt::format("{}, of which this process may use {}", found, machine.allowed_cpus.count()),
          "ranks share only those; for all of them, allocate the whole node"};
}

Symptom examine_gpus(const Machine& machine, const Visibility& visibility) {
  if (machine.gpus.empty())
    return {"gpus", note, "none", "on a cluster, look at a compute node: 'srun -N1 --gpus=1 shunter doctor'"};
  std::map<std::string, int> counts;
  for (const auto& gpu : machine.gpus) ++counts[gpu.model.empty() ? std::string(name_of(gpu.vendor)) : gpu.model];
  Strings kinds;
  for (const auto& [model, count] : counts) kinds.push_back(fmt::format("{} x {}", count, model));
  if (visibility.gpus.size() >= machine.gpus.size()) return {"gpus", ok, join(kinds, ", ")};
  const bool withheld =
      std::any_of(machine.gpus.begin(), machine.gpus.end(), [](const Gpu& gpu) { return !gpu.permitted; });
  return {"gpus", note, fmt::format("{}, of which a program sees {}", join(kinds, ", "), visibility.gpus.size()),
          withheld ? "ask the scheduler or the container for more, or check the rights to the files in /dev"
                   : "for all of them, unset CUDA_VISIBLE_DEVICES or its like for your vendor"};
}

Symptom examine_memory_policies(const Machine& machine) {
  const auto before = kernel::mem_policy();
  const int error = kernel::set_mem_policy({kernel::MemMode::local});
  if (error == 0) {
    kernel::set_mem_policy(before.value_or(kernel::MemPolicy{}));
    return {"memory", ok, "memory policies are allowed"};
  }
  const std::string found = fmt::format("memory policies are refused ({})", std::strerror(error));
  if (machine.nodes.size() < 2) return {"memory", note, found, "with one NUMA node that costs nothing"};
  return {"memory", problem, found,
          "start the container with --cap-add SYS_NICE, or set bind.mem = \"none\" and rely on first touch"};
}

Symptom examine_launchers(const Environment& env) {
  const Strings found = programs({"torchrun", "mpirun", "horovodrun", "srun"}, true, env);
  if (!found.empty()) return {"launchers", ok, "local, " + join(found, ", ")};
  return {"launchers", note, "only shunter's own, local",
          "for torchrun, mpirun or horovodrun, load the module or activate the environment that has it"};
}

Symptom examine_slurm(const Environment& env) {
  const Strings needed{"sbatch", "srun", "squeue", "scancel", "scontrol"};
  const Strings missing = programs(needed, false, env);
  if (missing == needed) return {"slurm", note, "not on PATH", "jobs run on this machine; more nodes need Slurm"};
  if (!missing.empty())
    return {"slurm", problem, "not on PATH: " + join(missing, ", "), "add the folder of Slurm's commands to PATH"};
  const auto ping = capture({"scontrol", "ping"}, env, patience);
  // With a backup controller one of the two may be down.
  if (ping && contains(ping->out, " UP")) return {"slurm", ok, "the controller answers"};
  const std::string said = !ping ? ping.error().message : ping->timed_out ? "timed out" : ping->out + ping->err;
  return {"slurm", problem, fmt::format("the controller does not answer: {}", trim(said.substr(0, said.find('\n')))),
          "check SLURM_CONF and 'scontrol ping', or ask the site's staff"};
}

Symptom examine_containers(const Environment& env) {
  const Strings engines = container_engines(env);
  if (!engines.empty()) return {"containers", ok, join(engines, ", ")};
  return {"containers", note, "no engine",
          "a job with container.image needs Apptainer, or a Slurm with pyxis or EDF support"};
}

Symptom examine_site(const Environment& env) {
  const std::string name = default_site(env);
  const bool has_slurm = find_program("sbatch", env).has_value();
  if (name.empty() && !has_slurm) return {"site", ok, "no default, so this machine"};
  if (name.empty())
    return {"site", note, "no default, so jobs without --site are not submitted",
            "run 'shunter site init --out ~/.config/shunter/sites/default.toml'"};
  const Source site = load_site(name, env);
  if (!site.errors.empty()) {
    const Error& error = site.errors.front();
    return {"site", problem, fmt::format("{}: {}", error.place.empty() ? name : error.place, error.message),
            error.hint.empty() ? "correct the file, or name another site in SHUNTER_SITE" : error.hint};
  }
  KeyedSettings settings = site.settings;
  for (const auto& partition : site.partitions)
    settings.insert(settings.end(), partition.settings.begin(), partition.settings.end());
  for (const auto& [key, setting] : settings) {
    if (const std::string& arch = setting.value.text;
        key == "node.arch" && !path_exists(wrapper_for(arch, wrapper_path())))
      return {"site", problem, fmt::format("{} has {} nodes, and there is no wrapper for them", site.path, arch),
              how_to_build_for(arch)};
    if (key == "scheduler" && setting.value.text == "slurm" && !has_slurm)
      return {"site", problem, site.path + " uses Slurm, and sbatch is not on PATH",
              "submit from a login node, or run here with --site local"};
  }
  return {"site", ok, site.path};
}

std::vector<Symptom> examine(const Machine& machine, const Environment& env) {
  const Visibility visibility = visible_gpus(machine, env);
  std::vector<Symptom> all{examine_wrapper(env), examine_plugin(), examine_numa(machine),
                           examine_memory_policies(machine), examine_gpus(machine, visibility)};
  for (const auto& warning : visibility.warnings)
    all.push_back({"gpus", problem, warning, "correct or unset the variable; 'shunter topo' lists the GPUs"});
  for (const auto& fault : machine.faults) {
    all.push_back({"node", problem, fault,
                   "check the driver, and that /sys and /proc are mounted whole; 'shunter topo --capture FILE' saves "
                   "the node for a report"});
  }
  all.insert(all.end(), {examine_launchers(env), examine_slurm(env), examine_containers(env), examine_site(env)});
  return all;
}

Expected<int> doctor(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const Machine machine, load_machine(arguments));
  constexpr std::size_t longest = 500;
  const std::string indent(21, ' ');
  Json checks = Json::array();
  std::string text;
  std::size_t problems = 0;
  for (const auto& [topic, status, found, advice] : examine(machine, env)) {
    if (status == problem) ++problems;
    checks.push(Json::object(
        {{"topic", topic}, {"status", status}, {"found", found}, {"advice", advice.empty() ? Json() : Json(advice)}}));
    text += wrapped(excerpt(found, longest), fmt::format("{:<9}{:<12}", status, topic), indent);
    if (!advice.empty()) text += wrapped(excerpt(advice, longest), "         -> ", "            ");
  }
  text += fmt::format("\n{}.\n", problems == 0 ? "No problems" : counted(problems, "problem"));
  const Json document = Json::object({{"format", result_format},
                                      {"version", SHUNTER_VERSION},
                                      {"verdict", problems == 0 ? "pass" : "fail"},
                                      {"checks", checks}});
  print(arguments.has("--json") ? document.pretty() : text);
  return problems == 0 ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand doctor_subcommand() {
  return {"doctor",
          "Say what this machine offers, and what to put right",
          {sysroot_option(), json_option()},
          {"shunter doctor", "srun -N1 --gpus=1 shunter doctor --json"},
          doctor};
}

}  // namespace shunter
