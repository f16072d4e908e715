#include "job/case_builder.hpp"

#include <algorithm>

#include "base/duration.hpp"
#include "bind/arguments.hpp"
#include "job/advice.hpp"
#include "job/schema.hpp"
#include "job/workloads.hpp"
#include "megatron/check.hpp"

namespace shunter {
namespace {

bool is_needed_to_judge(std::string_view key) {
  return key == "name" || key == "tags" || key == "site.name" || key == "node.gpu" || key == "launch.signatures" ||
         key.starts_with("sanity.") || key.starts_with("metrics.");
}

}  // namespace

Case CaseBuilder::build(bool is_skipped) {
  Case resolved;
  resolved.job_file = job_.path;
  resolved.warnings = layered_.warnings;
  for (const auto& [key, setting] : layered_.settings.all()) {
    // A site's set-up steps, and the names in them, concern only the jobs that use them.
    if (!key.starts_with("setup.") || setting.layer != Layer::site) keep(resolved, key);
  }
  for (const auto* key : {"resources.ranks_per_node", "launch.launcher", "node.gpu_arch", "node.gpu_vendor"})
    keep(resolved, key);
  if (is_missing("name") || (resolved.settings.find("name") != nullptr && trim(text("name")).empty()))
    errors_.push_back({"the job has no name", R"(add one at the top of the file: name = "my-job")", job_.path + ":1"});
  resolved.name = text("name") + layered_.suffix;
  if (is_skipped || context_.judge_only) return resolved;
  build_resources(resolved);
  resolved.launcher = text("launch.launcher");
  resolved.launcher_args = texts("launch.args");
  build_command(resolved);
  build_environment(resolved);
  build_binding(resolved);
  build_setup(resolved);
  hide_secrets(resolved);
  for (auto& warning : warnings_for(resolved, job_, names_)) resolved.warnings.push_back(std::move(warning));
  return resolved;
}

void CaseBuilder::keep(Case& resolved, const std::string& key) {
  if ((context_.judge_only && !is_needed_to_judge(key)) || resolved.settings.find(key) != nullptr) return;
  if (const auto* found = names_.resolve(key)) resolved.settings.set(key, found->setting);
}

void CaseBuilder::reject(std::string_view key, Error error) {
  errors_.emplace_back(std::move(error)).place = layered_.settings.origin(key);
}

/// Absent, and not because what was written for it was refused.
bool CaseBuilder::is_missing(const std::string& key) const {
  const std::string table = key.substr(0, key.rfind('.') + 1);
  const auto could_be_it = [&](const std::string& refused) {
    return refused.ends_with(key) ||
           (refused.starts_with(table) && !suggest(refused.substr(table.size()), {key.substr(table.size())}).empty());
  };
  return layered_.settings.find(key) == nullptr &&
         std::none_of(job_.refused_keys.begin(), job_.refused_keys.end(), could_be_it);
}

Strings CaseBuilder::texts(const std::string& key) {
  Strings result;
  if (const auto* found = names_.resolve(key)) {
    for (const auto& late : found->texts) {
      if (late.is_literal()) result.push_back(late.str());
    }
  }
  return result;
}

void CaseBuilder::build_resources(Case& resolved) {
  resolved.nodes = parse_int(text("resources.nodes")).value_or(1);
  resolved.ranks_per_node = parse_int(text("resources.ranks_per_node")).value_or(1);
  if (resolved.ranks_per_node > most_local_ranks) {
    reject(layered_.settings.is_given("resources.ranks_per_node") ? "resources.ranks_per_node" : "node.gpus",
           {fmt::format("{} ranks on a node are more than the limit of {}", resolved.ranks_per_node, most_local_ranks),
            "use more nodes"});
    resolved.ranks_per_node = 1;
  }
  if (const auto ranks = std::int64_t{resolved.nodes} * resolved.ranks_per_node; ranks > most_ranks) {
    reject("resources.nodes",
           {fmt::format("{} ranks are more than the limit of {}", ranks, most_ranks), "use fewer nodes"});
    resolved.nodes = 1;
  }
  resolved.time_limit = parse_duration(text("resources.time_limit"));
  resolved.grace = parse_duration(text("launch.grace")).value_or(0);
}

void CaseBuilder::build_command(Case& resolved) {
  const bool is_megatron = is_megatron_job(layered_.settings);
  const bool has_command = layered_.settings.find("command") != nullptr;
  const bool has_script = layered_.settings.find("script") != nullptr;
  if (int{is_megatron} + int{has_command} + int{has_script} > 1) {
    return reject(has_command ? "command" : "script",
                  {"the job has more than one of command, script and [megatron]", "each says what to run; keep one"});
  }
  if (is_megatron) return build_megatron_command(resolved);
  const bool has_alternative = std::any_of(job_.refused_keys.begin(), job_.refused_keys.end(),
                                           [](const std::string& key) { return key.starts_with("megatron"); });
  if (is_missing("command") && is_missing("script") && !has_alternative) {
    errors_.push_back({"the job has no command", R"(add one at the top of the file: command = ["python3", "train.py"])",
                       job_.path + ":1"});
  }
  const auto* command = names_.resolve("command");
  if (command == nullptr) return;
  if (command->texts.empty() || command->texts.front().str().empty())
    return reject("command", {"the command is empty", R"(write it like ["python3", "train.py"])"});
  if (const auto advice = resolved.launcher == "none" ? std::nullopt : advice_for_command(command->texts)) {
    return reject("command", {"the command starts a launcher or binder itself, which shunter does for you", *advice});
  }
  resolved.command = command->texts;
}

void CaseBuilder::build_megatron_command(Case& resolved) {
  if (is_missing("megatron.script")) {
    errors_.push_back(
        {"[megatron] has no script", R"(add one: script = "/path/to/Megatron-LM/pretrain_gpt.py")", job_.path + ":1"});
  }
  for (const auto& part :
       {resolved.late_texts("megatron.python"), resolved.late_texts("megatron.script"), megatron_flags(resolved)})
    resolved.command.insert(resolved.command.end(), part.begin(), part.end());
}

void CaseBuilder::build_setup(Case& resolved) {
  for (const auto& key : resolved.settings.names_under("setup.")) {
    const auto made = names_.use_setup(key.substr(0, key.find('.')));
    if (!made && !made.error().message.empty()) reject("setup." + key, made.error());
  }
  resolved.setup = names_.setup_steps();
  for (const auto& step : resolved.setup) keep(resolved, fmt::format("setup.{}.command", step.name));
  if (!resolved.setup.empty()) keep(resolved, "setup_dir");
}

void CaseBuilder::build_environment(Case& resolved) {
  constexpr std::string_view prepend = "prepend.";
  for (const auto& name : resolved.settings.names_under("env.")) {
    const auto* found = names_.resolve("env." + name);
    if (found->secret) {
      resolved.secrets[name] = *found->secret;
    } else if (name.starts_with(prepend)) {
      resolved.env_prepend[name.substr(prepend.size())] = found->texts.front();
    } else {
      resolved.env[name] = found->texts.front();
    }
  }
}

/// A secret's value can come by way of [vars], which is recorded like any other setting.
void CaseBuilder::hide_secrets(Case& resolved) {
  constexpr std::size_t shortest_telling = 8;
  for (const auto& name : resolved.settings.names_under("vars.")) {
    const std::string key = "vars." + name;
    const Value& value = resolved.settings.find(key)->value;
    const auto holds_it = [&](const auto& secret) {
      return secret.second.size() >= shortest_telling && contains(value.text, secret.second);
    };
    if (value.kind != Value::Kind::text || std::none_of(resolved.secrets.begin(), resolved.secrets.end(), holds_it))
      continue;
    Setting hidden = *resolved.settings.find(key);
    hidden.value.text = "(a secret)";
    resolved.settings.erase(key);
    resolved.settings.set(key, std::move(hidden));
  }
}

void CaseBuilder::build_binding(Case& resolved) {
  Strings& arguments = resolved.bind_arguments;
  for (const auto& option : placement_options()) {
    const bool is_site_fact = option.name == "priority-cpus";
    const std::string key = is_site_fact ? "node.priority_cpus" : placement_key(option.name);
    if (resolved.settings.is_given(key) && (!is_site_fact || text("bind.priority_cores") == "on"))
      arguments.push_back(fmt::format("--{}={}", option.name, text(key)));
  }
  if (text("bind.strict") == "true") arguments.emplace_back("--strict");
  const bool uses_gpurun = resolved.settings.find("bind.gpurun") != nullptr;
  if (uses_gpurun) arguments.emplace_back("--gpurun");
  for (auto& flag : texts("bind.gpurun")) arguments.push_back(std::move(flag));

  Strings trial = arguments;
  trial.insert(trial.end(), {"--", "program"});
  auto parsed = parse_bind_arguments(trial, false, resolved.environment(context_.env));
  if (!parsed) return reject("bind.gpurun", std::move(parsed.error()));
  if (parsed->command.size() != 1 || parsed->dry_run || parsed->show_help || parsed->show_version ||
      (uses_gpurun && parsed->gpurun->show_topology)) {
    return reject("bind.gpurun", {"bind.gpurun holds something that would keep the command from running",
                                  R"(give only flags that bind, one to an item: ["-md", "2"])"});
  }
  resolved.placement = parsed->placement;
}

}  // namespace shunter
