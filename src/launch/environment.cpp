#include <algorithm>

#include "bind/identity.hpp"
#include "bind/supervisor.hpp"
#include "job/interpolate.hpp"
#include "launch/architecture.hpp"
#include "launch/commands.hpp"
#include "launch/container.hpp"
#include "launch/software.hpp"

namespace shunter {
namespace {

/// srun takes these as options. They come from an outer step or a profile, and would bind, label or narrow the ranks.
void forget_step(Environment& env) {
  constexpr std::string_view options =
      "SLURM_CPU_BIND SLURM_MEM_BIND SLURM_GPU_BIND SLURM_TRES_BIND SLURM_HINT SLURM_DISTRIBUTION SLURM_LABELIO "
      "SLURM_UNBUFFEREDIO SLURM_EXACT SLURM_EXCLUSIVE SLURM_EXPORT_ENV SRUN_EXPORT_ENV SLURM_CPUS_PER_TASK "
      "SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_GPUS_PER_TASK SLURM_NTASKS SLURM_NPROCS SLURM_STDOUTMODE "
      "SLURM_STDERRMODE SRUN_OUTPUT SRUN_ERROR SLURM_WAIT SLURM_STEP_";
  const auto prefixes = words(options);
  for (const auto& name : env.names()) {
    if (std::any_of(prefixes.begin(), prefixes.end(),
                    [&](std::string_view prefix) { return name.starts_with(prefix); }))
      env.unset(name);
  }
}

void add_wrapper_folder(Environment& env, const Case& resolved, const LaunchContext& context) {
  const std::string folder = parent_path(node_wrapper(resolved, context));
  const std::string path(env.get("PATH").value_or("/usr/local/bin:/usr/bin:/bin"));
  if (contains(folder, ":")) return;
  if (!foreign_architecture(resolved).empty()) {
    // The caller's PATH is likely to hold this machine's shunter-bind.
    if (!path.starts_with(folder + ":")) env.set("PATH", fmt::format("{}:{}", folder, path));
  } else if (!contains(fmt::format(":{}:", path), fmt::format(":{}:", folder))) {
    env.set("PATH", fmt::format("{}:{}", path, folder));
  }
}

bool is_shell_name(std::string_view name) {
  return !name.empty() && !is_digit(name.front()) && std::all_of(name.begin(), name.end(), is_word_character);
}

std::string assignments(const EnvChanges& env, std::string_view before, std::string_view after) {
  std::string text;
  for (const auto& [name, value] : env) {
    if (is_shell_name(name)) text += fmt::format("{}{}={}{}", before, name, script_word(value.value_or("")), after);
  }
  return text;
}

}  // namespace

Environment inherited_environment(const Case& resolved, const LaunchContext& context) {
  Environment env = context.env;
  const Venue venue = venue_of(resolved, env);
  const bool has_ranks = launcher_of(resolved, venue) != "none";
  if (has_ranks) forget_rank(env);
  if (venue == Venue::batch || (venue == Venue::allocation && has_ranks)) forget_step(env);
  for (const auto& [name, value] : resolved.secrets) {
    env.set(name, value);
    if (!container_engine(resolved).empty()) env.set(fmt::format("{}{}", secret_prefix, name), value);
  }
  add_wrapper_folder(env, resolved, context);
  return env;
}

SecretValues secrets_of(const Case& resolved, const Environment& caller) {
  SecretValues secrets = secrets_in(caller, may_be_secret_name);
  // SSH_AUTH_SOCK and its like only say where a secret is.
  std::erase_if(secrets, [](const auto& secret) {
    return secret.second.size() < shortest_secret || (secret.second.starts_with('/') && path_exists(secret.second));
  });
  for (const auto& [name, value] : resolved.secrets) secrets[name] = value;
  return secrets;
}

Expected<std::vector<Watched>> processes_of(const Case& resolved, const Launch& launch, const LaunchContext& context) {
  SHUNTER_TRY(Environment shared, load_modules(resolved, inherited_environment(resolved, context)));
  shared.apply(launch.env);
  add_wrapper_folder(shared, resolved, context);
  std::vector<Watched> processes;
  for (const auto& command : launch.commands) {
    processes.push_back({command.words, shared, command.rank});
    processes.back().env.apply(command.env);
  }
  return processes;
}

std::string environment_lines(const Case& resolved, const Launch& launch, const LaunchContext& context) {
  std::string text = module_lines(resolved) + assignments(launch.env, "export ", "\n");
  const std::string folder = script_word(parent_path(node_wrapper(resolved, context)));
  if (!foreign_architecture(resolved).empty()) {
    text += fmt::format("export PATH={}:\"$PATH\"\n", folder);
  } else if (launch.loses_path) {
    text += fmt::format("export PATH=\"$PATH\":{}\n", folder);
  }
  for (const auto& secret : resolved.secrets) {
    if (is_shell_name(secret.first)) text += fmt::format("export {}  # a secret, passed on by name\n", secret.first);
  }
  return launch.venue == Venue::batch ? text + assignments(launch.commands.front().env, "export ", "\n") : text;
}

std::string rank_comment(const Launch& launch) {
  // The exports show the variables already.
  Strings shown{"shunter-bind"};
  bool is_option = true;
  for (const auto& word : launch.rank_arguments) {
    is_option = is_option && word != "--";
    const auto parts = split(word, '=');
    const bool is_plumbing = word == "--expand" || word == "--export-ranks" || word.starts_with("--record=") ||
                             (word.starts_with("--set-env=") && launch.env.contains(std::string(parts[1])));
    if (!is_option || !is_plumbing) shown.push_back(is_option ? word : LateText::decode(word).str());
  }
  return fmt::format(
      "# The supervisor logs the output and exit status of this command, which is in rank.args:\n#   {}\n",
      script_line(shown));
}

std::string describe(const Case& resolved, const Launch& launch, const LaunchContext& context) {
  std::string text = environment_lines(resolved, launch, context);
  for (const auto& command : launch.commands) {
    text += fmt::format("{}{}{}\n", assignments(command.env, "", " "), script_line(command.words),
                        launch.commands.size() > 1 ? " &" : "");
  }
  return text + rank_comment(launch);
}

}  // namespace shunter
