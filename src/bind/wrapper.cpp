#include "bind/wrapper.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/late_text.hpp"
#include "base/program.hpp"
#include "bind/binding.hpp"
#include "bind/preflight.hpp"
#include "bind/supervisor.hpp"
#include "bind/watch.hpp"
#include "machine/read.hpp"
#include "version.hpp"

namespace shunter {
namespace {

constexpr std::string_view speaker = "shunter-bind";

/// For a call that starts no program. Returns the status to exit with.
Expected<int> print_and_end(std::string_view text) {
  std::signal(SIGPIPE, SIG_IGN);
  if (write_all(STDOUT_FILENO, text) || errno == EPIPE) return 0;
  return fail_errno("cannot write to standard output");
}

int global_rank(const std::optional<Identity>& identity) {
  return identity ? identity->rank.value_or(identity->local_rank) : 0;
}

/// Applies --export-ranks, --set-env, --prepend-env and --expand. Returns the command.
Strings prepare_rank(const BindArguments& arguments, const std::optional<Identity>& identity, Environment& env) {
  LateText::Values values{{"rank", std::to_string(global_rank(identity))},
                          {"local_rank", std::to_string(identity ? identity->local_rank : 0)}};
  if (env.has_text("SLURM_JOB_ID")) values["job_id"] = env.text("SLURM_JOB_ID");
  const auto expanded = [&](std::string_view text) {
    return arguments.expand ? LateText::decode(text).filled(values).str() : std::string(text);
  };
  if (arguments.export_ranks && identity && identity->variable != "LOCAL_RANK") {
    env.set("RANK", values.at("rank"));
    env.set("LOCAL_RANK", values.at("local_rank"));
    if (identity->world_size) env.set("WORLD_SIZE", std::to_string(*identity->world_size));
    if (identity->local_size) env.set("LOCAL_WORLD_SIZE", std::to_string(*identity->local_size));
  }
  for (const std::string_view text : arguments.set_env)
    env.set(text.substr(0, text.find('=')), expanded(text.substr(text.find('=') + 1)));
  for (const std::string_view text : arguments.prepend_env)
    env.prepend(text.substr(0, text.find('=')), expanded(text.substr(text.find('=') + 1)));
  Strings command;
  for (const auto& word : arguments.command) command.push_back(expanded(word));
  return command;
}

std::string topology_text(const Sysroot& root, const Environment& env) {
  Machine machine = read_outline(root);
  read_gpus(root, machine);
  return gpurun_topology(machine, visible_gpus(machine, env),
                         root.read("sys/kernel/mm/transparent_hugepage/enabled").value_or("unknown"));
}

std::string report(const Binding& binding, std::string_view prefix) {
  std::string text = fmt::format("{}{}\n", prefix, summary(binding));
  for (const auto& note : binding.notes) text += fmt::format("{}  {}\n", prefix, note);
  for (const auto& [name, value] : binding.env) {
    text += value ? fmt::format("{}  {}={}\n", prefix, name, shell_quote(*value))
                  : fmt::format("{}  unset {}\n", prefix, name);
  }
  return text;
}

std::string dry_run_text(const BindArguments& arguments, const Binding& binding, const Environment& env,
                         const Strings& command) {
  if (arguments.json) return to_json(binding).pretty();
  std::string text = report(binding, "");
  if (arguments.gpurun && env.get("ROCR_VISIBLE_DEVICES") && !binding.env.contains("ROCR_VISIBLE_DEVICES")) {
    text += fmt::format("  ROCR_VISIBLE_DEVICES={} (as inherited)\n", shell_quote(env.text("ROCR_VISIBLE_DEVICES")));
  }
  return command.empty() ? text : fmt::format("{}  {}\n", text, shell_line(command));
}

void record(const std::string& folder, Binding& binding) {
  Json json = Json::object({{"rank", global_rank(binding.identity)}, {"host", host_name()}, {"pid", getpid()}});
  json.merge(to_json(binding));
  const auto written = write_file(fmt::format("{}/{}.json", folder, global_rank(binding.identity)), json.line());
  if (!written) binding.warn(written.error().message, true);
}

Expected<int> bind_and_exec(const BindArguments& arguments, Environment env) {
  SHUNTER_TRY(const Sysroot root, Sysroot::open(arguments.sysroot));
  if (arguments.gpurun && arguments.gpurun->show_topology) return print_and_end(topology_text(root, env));
  auto found = identify(arguments, env);
  if (arguments.unbound && !found) found = std::nullopt;
  SHUNTER_TRY(const auto identity, std::move(found));
  const Strings command = prepare_rank(arguments, identity, env);
  SHUNTER_TRY(Binding binding, decide_binding(arguments, identity, env, root));
  if (!arguments.dry_run) apply_binding(binding);
  if (arguments.strict && !binding.warnings.empty())
    return fail(join(binding.warnings, "; "), "without --strict this is only a warning");
  if (!arguments.dry_run && !arguments.record_dir.empty()) record(arguments.record_dir, binding);

  // One write, so that ranks that share a terminal do not mix their lines.
  std::string messages;
  for (const auto& warning : arguments.dry_run ? binding.warnings : binding.own_warnings) {
    if (!arguments.json) messages += fmt::format("{}: warning: {}: {}\n", speaker, host_name(), warning);
  }
  if (arguments.verbosity > 1 && binding.plan.local_rank == 0) messages += topology_text(root, env);
  if (arguments.verbosity > 0 && !arguments.dry_run)
    messages += report(binding, fmt::format("{}: {}: ", speaker, host_name()));
  write_err(messages);
  if (arguments.dry_run) return print_and_end(dry_run_text(arguments, binding, env, command));
  env.apply(binding.env);
  return exec_program(command, env, speaker);
}

Expected<int> wrap_program(Strings words, bool called_as_gpurun, Environment env) {
  SHUNTER_TRY(const BindArguments arguments, parse_bind_arguments(std::move(words), called_as_gpurun, env));
  if (arguments.show_version) return print_and_end("shunter-bind " SHUNTER_VERSION "\n");
  if (arguments.show_help) return print_and_end(arguments.gpurun ? gpurun_help() : bind_help());
  return bind_and_exec(arguments, std::move(env));
}

bool names_a_role(const Strings& words) {
  return !words.empty() &&
         (words.front() == "--supervise" || words.front() == "--watch" || words.front() == "--preflight");
}

/// What a run needs done on its nodes, where only this program is sure to start.
Expected<int> play_role(const Strings& words, Environment env) {
  const std::string& role = words.front();
  const bool once = words.size() == 3 && words.back() == "--once";
  if (role == "--supervise" && (words.size() == 2 || once))
    return supervise_rank(RunFiles(words[1]), parent_path(own_path()) + "/shunter-bind", once, std::move(env));
  if (role == "--preflight" && words.size() == 2) return report_node(RunFiles(words[1]), env);
  if (role == "--watch" && words.size() > 3 && words[2] == "--")
    return watch_batch_job(RunFiles(words[1]), {words.begin() + 3, words.end()}, env);
  return fail(fmt::format("{} is for the scripts that 'shunter run' writes", role), "see --help");
}

}  // namespace

int run_wrapper(Strings words, bool called_as_gpurun, Environment env) {
  const auto status = names_a_role(words) ? play_role(words, std::move(env))
                                          : wrap_program(std::move(words), called_as_gpurun, std::move(env));
  if (status) return *status;
  write_err(fmt::format("{}: {}", speaker, describe(status.error())));
  return exit_wrapper_error;
}

}  // namespace shunter
