#include <algorithm>

#include "base/program.hpp"
#include "bind/identity.hpp"
#include "launch/architecture.hpp"
#include "launch/commands.hpp"
#include "launch/container.hpp"
#include "launch/launchers.hpp"
#include "launch/request.hpp"
#include "launch/software.hpp"
#include "launch/tuner.hpp"
#include "launch/user_script.hpp"
#include "place/request.hpp"

namespace shunter {
namespace {

/// Where the case's programs are looked up. Nothing if that is only known on the nodes, or once it runs.
std::optional<Environment> lookup_environment(const Case& resolved, const LaunchContext& context) {
  if (!resolved.texts("launch.modules").empty() || !resolved.text("launch.uenv").empty()) return std::nullopt;
  for (const auto* variables : {&resolved.env, &resolved.env_prepend}) {
    const auto path = variables->find("PATH");
    if (path != variables->end() && (!path->second.is_literal() || awaits_setup(resolved, path->second.str())))
      return std::nullopt;
  }
  Environment env = inherited_environment(resolved, context);
  if (!container_engine(resolved).empty()) return env;
  if (const auto path = resolved.env.find("PATH"); path != resolved.env.end())
    env.set("PATH", fmt::format("{}:{}", path->second.str(), parent_path(node_wrapper(resolved, context))));
  if (const auto extra = resolved.env_prepend.find("PATH"); extra != resolved.env_prepend.end())
    env.prepend("PATH", extra->second.str());
  return env;
}

/// The cases of a matrix ask for the same programs, and the hint for a missing one takes a scan of all PATH.
Expected<std::string> find_once(const std::string& program, const Environment& env) {
  static std::map<std::pair<std::string, std::string>, Expected<std::string>> known;
  const std::pair<std::string, std::string> key(program, env.text("PATH"));
  if (!known.contains(key)) known.emplace(key, find_program(program, env));
  return known.at(key);
}

/// The command's program, if it can be looked for on this machine.
std::optional<Expected<std::string>> find_command(const Case& resolved, const std::optional<Environment>& env) {
  if (!env || resolved.command.empty() || !container_engine(resolved).empty()) return std::nullopt;
  const LateText& program = resolved.command.front();
  if (!program.is_literal() || awaits_setup(resolved, program.str())) return std::nullopt;
  return find_once(program.str(), *env);
}

Errors missing_programs(const Case& resolved, const LaunchContext& context) {
  Errors errors;
  const auto env = lookup_environment(resolved, context);
  if (!env) return errors;
  const Settings& settings = resolved.settings;
  if (const auto found = find_command(resolved, env); found && !*found)
    errors.push_back({found->error().message, found->error().hint, settings.origin("command")});
  const std::string engine = container_engine(resolved);
  if (const auto found = engine == "apptainer" ? find_once(engine, *env) : ""; !found)
    errors.push_back(
        {found.error().message, "load its module with launch.modules", settings.origin("container.engine")});
  const Venue venue = venue_of(resolved, context.env);
  const std::string launcher = launcher_of(resolved, venue);
  if (launcher != "mpirun" && launcher != "horovodrun" && (launcher != "torchrun" || !engine.empty())) return errors;
  if (const auto found = find_once(launcher_program(resolved, venue), *env); !found) {
    const bool chosen = settings.is_given("launch.program");
    errors.push_back({found.error().message,
                      chosen ? found.error().hint
                             : "activate the environment that has it, name it with launch.program, or use --set "
                               "launch.launcher=local",
                      settings.origin(chosen ? "launch.program" : "launch.launcher")});
  }
  return errors;
}

/// Without the right plugin, each rank of an MPI program runs alone as "rank 0 of 1", and exits 0.
void check_mpi(const Case& resolved, const LaunchContext& context, Errors& errors) {
  constexpr std::size_t head = 1 << 18;  // a program names its libraries near its start
  const std::string mpi = resolved.text("launch.mpi");
  if ((!mpi.empty() && mpi != "none") || resolved.nodes * resolved.ranks_per_node < 2) return;
  if (std::any_of(resolved.launcher_args.begin(), resolved.launcher_args.end(),
                  [](const std::string& word) { return word.starts_with("--mpi"); }))
    return;
  const auto program = find_command(resolved, lookup_environment(resolved, context));
  const auto file = program && *program ? open_to_read(**program) : fail("");
  std::string bytes;
  if (!file || read_some(file->get(), bytes, head) <= 0 || !bytes.starts_with("\177ELF")) return;
  for (const std::string_view library : {"libmpi.so", "libmpich.so", "libmpi_"}) {
    if (!contains(bytes, fmt::format("{}{}", '\0', library)) || absolute_path(**program) == context.shunter_path)
      continue;
    errors.push_back({fmt::format("{} is an MPI program, and under plain srun each rank could run alone", **program),
                      R"(set launch.mpi: "pmix" for Open MPI, "pmi2" for MPICH, "cray_shasta" for Cray's)",
                      resolved.settings.origin("command")});
    return;
  }
}

/// The first place that says how to bind, for an error that any of those settings may have caused.
std::string binding_origin(const Case& resolved) {
  for (const auto& name : resolved.settings.names_under("bind.")) {
    if (resolved.settings.is_given("bind." + name)) return resolved.settings.origin("bind." + name);
  }
  return resolved.job_file;
}

void check_placement(const Case& resolved, const LaunchContext& context, const Machine& machine, Errors& errors) {
  for (const auto name : visibility_variables) {
    const auto value = resolved.env.find(std::string(name));
    if (value != resolved.env.end() && !value->second.is_literal()) return;  // only each rank can tell
  }
  const auto possible =
      make_request(machine, resolved.environment(context.env), resolved.placement, resolved.ranks_per_node)
          .and_then([&](const Request& request) -> Expected<void> {
            for (int rank = 0; rank < resolved.ranks_per_node; ++rank)
              SHUNTER_CHECK(check_seat(machine, request, rank));
            return {};
          });
  if (!possible)
    errors.push_back({"[bind]: " + possible.error().message, possible.error().hint, binding_origin(resolved)});
}

void check_here(const Case& resolved, const LaunchContext& context, const Machine& machine, Errors& errors) {
  const Settings& settings = resolved.settings;
  if (resolved.launcher == "srun") {
    errors.push_back({"shunter cannot launch with srun where there is no scheduler",
                      "choose a site with --site, or use --set launch.launcher=local",
                      settings.origin("launch.launcher")});
  }
  if (resolved.nodes > 1) {
    errors.push_back(
        {fmt::format("the job asks for {} nodes, but with no scheduler there is only this machine", resolved.nodes),
         "try it here with --set resources.nodes=1", settings.origin("resources.nodes")});
  }
  for (auto& error : missing_programs(resolved, context)) errors.push_back(std::move(error));
  if (launcher_of(resolved, Venue::here) != "none") check_placement(resolved, context, machine, errors);
}

/// The least of the first `nodes` numbers in a list such as "72(x2),36".
std::optional<int> fewest_cpus(std::string_view list, int nodes) {
  std::optional<int> fewest;
  for (int node = 0; node < nodes; ++node) {
    const auto cpus = slurm_count_at(list, node);
    if (!cpus) break;
    fewest = std::min(*cpus, fewest.value_or(*cpus));
  }
  return fewest;
}

/// srun moves tasks off a node that has too few CPUs, whatever --ntasks-per-node, --distribution and --overcommit say.
void check_allocated_cpus(const Case& resolved, const Environment& env, Errors& errors) {
  const auto cpus = fewest_cpus(env.text("SLURM_JOB_CPUS_PER_NODE"), resolved.nodes);
  const auto& args = resolved.launcher_args;
  const bool overcommits = env.has_text("SLURM_OVERCOMMIT") ||
                           std::any_of(args.begin(), args.end(),
                                       [](const std::string& word) { return word == "-O" || word == "--overcommit"; });
  if (!cpus || *cpus >= resolved.ranks_per_node || overcommits) return;
  errors.push_back({fmt::format("the job asks for {} ranks on each node, but a node of this allocation has {}",
                                resolved.ranks_per_node, counted(static_cast<std::size_t>(*cpus), "CPU")),
                    fmt::format("allocate with salloc --nodes={} --ntasks-per-node={} --exclusive", resolved.nodes,
                                resolved.ranks_per_node),
                    resolved.settings.origin("resources.ranks_per_node")});
}

}  // namespace

Errors check_launch(const Case& resolved, const RunFolder& folder, const LaunchContext& context,
                    const Machine& machine) {
  Errors errors;
  const Venue venue = venue_of(resolved, context.env);
  check_architecture(resolved, context, errors);
  if (errors.empty() && !context.is_dry_run) errors = missing_node_files(resolved, context);
  if (venue == Venue::here) check_here(resolved, context, machine, errors);
  if (venue == Venue::batch) check_request(resolved, folder, errors);
  if (venue != Venue::here && launcher_of(resolved, venue) == "srun") check_mpi(resolved, context, errors);
  if (const auto held = context.env.integer("SLURM_JOB_NUM_NODES");
      venue == Venue::allocation && held && *held < resolved.nodes) {
    errors.push_back({fmt::format("the job asks for {} nodes, but this allocation has {}", resolved.nodes, *held),
                      fmt::format("use --set resources.nodes={}, or leave the allocation to submit it", *held),
                      resolved.settings.origin("resources.nodes")});
  }
  if (venue == Venue::allocation && launcher_of(resolved, venue) == "srun")
    check_allocated_cpus(resolved, context.env, errors);
  check_software(resolved, errors);
  check_container(resolved, folder, context, errors);
  return errors;
}

Strings launch_warnings(const Case& resolved, const LaunchContext& context) {
  Strings warnings = tuner_warnings(resolved, context);
  const Venue venue = venue_of(resolved, context.env);
  if (has_script(resolved) && !resolved.text("container.image").empty() && resolved.text("container.engine") != "none")
    warnings.emplace_back("a script runs as it is, outside container.image");
  if (const std::string image = resolved.text("container.image");
      container_engine(resolved) == "apptainer" && !image.starts_with('/') && !image_path(resolved).empty() &&
      !path_exists(image)) {
    warnings.push_back(
        fmt::format("{}: Apptainer takes '{}' for a path, and there is none; a registry's image begins with docker://",
                    resolved.settings.origin("container.image"), excerpt(image, 200)));
  }
  for (const auto& error : context.is_dry_run ? missing_node_files(resolved, context) : Errors{})
    warnings.push_back(fmt::format("{}; {}", error.message, error.hint));
  if (venue == Venue::here) return warnings;
  if (has_script(resolved) && venue == Venue::batch) {
    const UserScript script = read_user_script(resolved).value_or(UserScript{});
    if (!script.error_place.empty())
      warnings.push_back(script.error_place +
                         ": the script's standard error goes with its output, not to the --error file");
    if (!script.other_directive_place.empty())
      warnings.push_back(script.other_directive_place + ": only #SBATCH lines reach Slurm; rewrite this one as such");
  }
  // The nodes may have what this machine lacks.
  for (const auto& error : missing_programs(resolved, context))
    warnings.push_back(fmt::format("{}: on this machine, {}; the nodes must have it", error.place, error.message));
  if (venue == Venue::batch && !has_script(resolved) && resolved.text("slurm.exclusive") == "false" &&
      !cpus_per_task(resolved, 1))
    warnings.emplace_back("on a shared node Slurm may give each task one CPU; set slurm.cpus_per_node");
  return warnings;
}

}  // namespace shunter
