#include "launch/commands.hpp"

#include "base/files.hpp"
#include "base/program.hpp"
#include "bind/identity.hpp"
#include "place/request.hpp"

namespace shunter {
namespace {

constexpr std::string_view loopback = "127.0.0.1";

std::string launcher_program(const Case& resolved) {
  const std::string chosen = resolved.settings.text("launch.program");
  return chosen.empty() ? resolved.launcher : chosen;
}

bool has_launcher_process(const Case& resolved) {
  return resolved.launcher == "torchrun" || resolved.launcher == "mpirun";
}

/// The case's environment, in which `shunter` and `shunter-bind` can be found.
Environment base_environment(const Case& resolved, const LaunchContext& context) {
  Environment env = context.env;
  if (resolved.launcher != "none") forget_rank(env);
  env = resolved.environment(std::move(env));
  const std::string own_folder = parent_path(context.wrapper_path);
  const std::string path(env.get("PATH").value_or("/usr/local/bin:/usr/bin:/bin"));
  if (!contains(fmt::format(":{}:", path), fmt::format(":{}:", own_folder)) && !contains(own_folder, ":"))
    env.set("PATH", fmt::format("{}:{}", path, own_folder));
  return env;
}

/// The environment in which programs are looked up: [env.prepend] counts too.
Environment lookup_environment(const Case& resolved, const LaunchContext& context) {
  Environment env = base_environment(resolved, context);
  if (const auto extra = resolved.env_prepend.find("PATH"); extra != resolved.env_prepend.end())
    env.prepend("PATH", extra->second.str());
  return env;
}

Strings rank_arguments(const Case& resolved, const RunFolder& folder) {
  const LateText::Values values{{"run_dir", folder.path()}, {"job_id", std::string(base_name(folder.path()))}};
  const bool is_rank = resolved.launcher != "none";
  Strings words{"--expand"};
  if (is_rank) {
    words.insert(words.end(), {"--export-ranks", "--record=" + folder.placement_reports()});
  } else {
    words.emplace_back("--unbound");
  }
  // Set again for each rank, so that no launcher's own idea of a variable wins.
  for (const auto& [name, value] : resolved.env)
    words.push_back(fmt::format("--set-env={}={}", name, value.filled(values).encoded()));
  for (const auto& [name, value] : resolved.env_prepend)
    words.push_back(fmt::format("--prepend-env={}={}", name, value.filled(values).encoded()));
  if (is_rank) words.insert(words.end(), resolved.bind_arguments.begin(), resolved.bind_arguments.end());
  words.emplace_back("--");
  for (const auto& word : resolved.command) words.push_back(word.filled(values).encoded());
  return words;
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

Command launcher_command(const Case& resolved, const RunFolder& folder, const LaunchContext& context,
                         const EnvChanges& shared) {
  const std::string ranks = std::to_string(resolved.ranks_per_node);
  const bool is_torchrun = resolved.launcher == "torchrun";
  // By its bare name where PATH finds the same: given a path, Open MPI puts its own folder first on the ranks' PATH.
  std::string program = launcher_program(resolved);
  if (resolved.env_prepend.contains("PATH"))
    program = find_program(program, lookup_environment(resolved, context)).value_or(program);
  Command command{{program}, {}};
  if (is_torchrun) {
    // Every release of torchrun takes underscores.
    command.words.insert(command.words.end(),
                         {"--nnodes=1", "--nproc_per_node=" + ranks, "--master_addr=" + *shared.at("MASTER_ADDR"),
                          "--master_port=" + *shared.at("MASTER_PORT"), "--no_python"});
  } else {
    command.words.insert(command.words.end(), {"-np", ranks});
    command.env = open_mpi_defaults(context.is_root);
    if (resolved.settings.is_given("launch.grace"))
      command.env["OMPI_MCA_odls_base_sigkill_timeout"] = fmt::format("{:.0f}", resolved.grace + 1);
    const Environment env = base_environment(resolved, context);
    std::erase_if(command.env, [&](const auto& change) { return env.has_text(change.first); });
  }
  command.words.insert(command.words.end(), resolved.launcher_args.begin(), resolved.launcher_args.end());
  // torchrun reads its worker's arguments as Python templates.
  command.words.insert(command.words.end(), {context.shunter_path, "rank",
                                             is_torchrun ? replace_all(folder.path(), "$", "$$") : folder.path()});
  return command;
}

std::string assignments(const EnvChanges& env, std::string_view before, std::string_view after) {
  std::string text;
  for (const auto& [name, value] : env)
    text += fmt::format("{}{}={}{}", before, name, shell_quote(value.value_or("")), after);
  return text;
}

void check_programs(const Case& resolved, const LaunchContext& context, Errors& errors) {
  const Environment env = lookup_environment(resolved, context);
  const auto require = [&](const std::string& program, std::string place, std::string_view hint) {
    auto found = find_program(program, env);
    if (!found)
      errors.push_back(
          {found.error().message, hint.empty() ? found.error().hint : std::string(hint), std::move(place)});
  };
  const auto is_late = [](const std::map<std::string, LateText>& variables) {
    return variables.contains("PATH") && !variables.at("PATH").is_literal();
  };
  if (!resolved.command.empty() && resolved.command.front().is_literal() && !is_late(resolved.env) &&
      !is_late(resolved.env_prepend)) {
    require(resolved.command.front().str(), resolved.settings.origin("command"), "");
  }
  if (has_launcher_process(resolved)) {
    const bool chosen = resolved.settings.is_given("launch.program");
    require(
        launcher_program(resolved), resolved.settings.origin(chosen ? "launch.program" : "launch.launcher"),
        chosen
            ? ""
            : "activate the environment that has it, name it with launch.program, or use --set launch.launcher=local");
  }
  require(context.wrapper_path, "", "shunter-bind must be in the same folder as shunter");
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

}  // namespace

Launch plan_launch(const Case& resolved, const RunFolder& folder, const LaunchContext& context) {
  Launch launch{{{"SHUNTER_RUN_DIR", folder.path()}},
                {},
                rank_arguments(resolved, folder),
                resolved.launcher == "none" ? 1 : resolved.ranks_per_node};
  // Python would hold back its output, since it goes to a pipe.
  if (!resolved.environment(context.env).get("PYTHONUNBUFFERED")) launch.env["PYTHONUNBUFFERED"] = "1";
  if (resolved.launcher == "none") {
    launch.commands.push_back({{context.shunter_path, "rank", "--once", folder.path()}, {}, 0});
    return launch;
  }
  const Environment own = resolved.environment({});
  launch.env["MASTER_ADDR"] = own.get("MASTER_ADDR").value_or(loopback);
  launch.env["MASTER_PORT"] =
      own.has_text("MASTER_PORT") ? std::string(own.text("MASTER_PORT")) : std::to_string(context.port);
  if (has_launcher_process(resolved)) {
    launch.commands.push_back(launcher_command(resolved, folder, context, launch.env));
    return launch;
  }
  launch.env["WORLD_SIZE"] = launch.env["LOCAL_WORLD_SIZE"] = std::to_string(launch.ranks);
  for (int rank = 0; rank < launch.ranks; ++rank) {
    launch.commands.push_back({{context.shunter_path, "rank", folder.path()},
                               {{"RANK", std::to_string(rank)}, {"LOCAL_RANK", std::to_string(rank)}},
                               rank});
  }
  return launch;
}

Environment environment_for(const Case& resolved, const Launch& launch, const Command& command,
                            const LaunchContext& context) {
  Environment env = base_environment(resolved, context);
  env.apply(launch.env);
  env.apply(command.env);
  return env;
}

std::string describe(const Case& resolved, const Launch& launch, const LaunchContext& context) {
  EnvChanges shared = launch.env;
  for (const auto& [name, value] : resolved.env) {
    if (value.is_literal()) shared.emplace(name, value.str());
  }
  std::string text = assignments(shared, "export ", "\n");
  for (const auto& secret : resolved.secrets)
    text += fmt::format("export {}  # a secret, passed on by name\n", secret.first);
  for (const auto& command : launch.commands) {
    text += fmt::format("{}{}{}\n", assignments(command.env, "", " "), shell_line(command.words),
                        launch.commands.size() > 1 ? " &" : "");
  }
  return text + fmt::format("# 'shunter rank' logs the output and exit status of:\n{} {}\n",
                            shell_quote(context.wrapper_path), shell_line(launch.rank_arguments));
}

Errors check_launch(const Case& resolved, const LaunchContext& context, const Machine& machine) {
  const Settings& settings = resolved.settings;
  if (settings.text("scheduler") == "slurm") {
    return {{"this version of shunter cannot submit to Slurm",
             "run the job on a node with --set scheduler=local, or put shunter-bind into your batch script",
             settings.origin("scheduler")}};
  }
  Errors errors;
  if (resolved.launcher == "srun" || resolved.launcher == "horovodrun") {
    errors.push_back({fmt::format("this version of shunter cannot launch with {}", resolved.launcher),
                      "use local, torchrun, mpirun or none", settings.origin("launch.launcher")});
  }
  if (resolved.nodes > 1) {
    errors.push_back(
        {fmt::format("the job asks for {} nodes, but with no scheduler there is only this machine", resolved.nodes),
         "try it here with --set resources.nodes=1", settings.origin("resources.nodes")});
  }
  check_programs(resolved, context, errors);
  if (resolved.launcher != "none") check_placement(resolved, context, machine, errors);
  return errors;
}

}  // namespace shunter
