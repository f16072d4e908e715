#include "job/names.hpp"

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "job/interpolate.hpp"
#include "job/layers.hpp"
#include "job/schema.hpp"
#include "machine/visible.hpp"
#include "megatron/gpus.hpp"

namespace shunter {
namespace {

constexpr std::array<std::string_view, 4> late_names{"run_dir", "job_id", "rank", "local_rank"};
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> aliases{
    {{"job_name", "name"},
     {"site_name", "site.name"},
     {"nodes", "resources.nodes"},
     {"ranks_per_node", "resources.ranks_per_node"}}};
constexpr std::size_t longest_chain = 64;
constexpr std::size_t most_bytes_put_in = 16 << 20;

/// Stands for a problem that has been reported where it arose.
tl::unexpected<Error> already_reported() { return fail(""); }

bool takes_any_late_name(std::string_view key) {
  return key == "command" || key.starts_with("env.") || key.starts_with("vars.") || key.starts_with("megatron.flags.");
}

bool takes_late_name(std::string_view key, std::string_view name) {
  if (key.starts_with("setup.")) return name == "output";
  return takes_any_late_name(key) || (find_key(key).value()->takes_run_dir && (name == "run_dir" || name == "job_id"));
}

bool is_plain_variable(std::string_view key) { return key.starts_with("env.") && !key.starts_with("env.prepend."); }

}  // namespace

SourceFolders folders_of(const Source& site, const Source& job) {
  return {absolute_path(parent_path(job.path)), site.path.empty() ? "" : absolute_path(parent_path(site.path))};
}

bool has_derived_default(std::string_view key) {
  return key == "resources.ranks_per_node" || key == "launch.launcher" || key == "node.gpu_arch" ||
         key == "node.gpu_vendor" || key == "setup_dir";
}

bool Names::is_declared_secret(std::string_view name) const {
  const Setting* declared = settings_.find("secrets");
  return declared != nullptr && std::any_of(declared->value.items.begin(), declared->value.items.end(),
                                            [&](const Value& item) { return item.text == name; });
}

const Names::Resolved* Names::resolve(const std::string& key) {
  if (const auto known = done_.find(key); known != done_.end()) return known->second ? &*known->second : nullptr;
  in_progress_.push_back(key);
  const Setting* given = settings_.find(key);
  const std::optional<Setting> setting = given != nullptr ? *given : derived_default(key);
  std::optional<Resolved> resolved;
  if (setting) {
    auto outcome = work_out(key, *setting);
    if (outcome) {
      resolved = std::move(*outcome);
    } else if (!outcome.error().message.empty()) {
      errors_.emplace_back(std::move(outcome.error())).place = setting->origin;
    }
  }
  in_progress_.pop_back();
  const auto& stored = done_[key] = std::move(resolved);
  return stored ? &*stored : nullptr;
}

Expected<Names::Resolved> Names::pass_secret(const Setting& setting, std::string_view name, bool optional) const {
  if (!optional && !context_.env.has_text(name))
    return fail(fmt::format("the secret {} is not set", name), "export it before running shunter");
  return Resolved{setting, {}, std::string(context_.env.text(name))};
}

Expected<Names::Resolved> Names::work_out(const std::string& key, const Setting& setting) {
  const std::string_view text = setting.value.text;
  if (key == "require") return Resolved{setting, {}};  // Lua reads settings by itself
  if (is_plain_variable(key) && text.starts_with("${") && text.find('}') == text.size() - 1) {
    const bool optional = text.ends_with(":-}");
    const std::string_view name = text.substr(2, text.size() - (optional ? 5 : 3));
    if ((may_be_secret_name(name) || is_declared_secret(name)) && name.find_first_of(":.") == std::string_view::npos &&
        settings_.find(fmt::format("vars.{}", name)) == nullptr)
      return pass_secret(setting, name, optional);
  }

  Resolved resolved{setting, {}};
  Value& shown = resolved.setting.value;
  bool failed = false;
  bool replaced = false;
  for (Value& item : shown.each()) {
    replaced = replaced || contains(item.text, "${");
    auto late =
        interpolate(item.text, [&](const std::string& name, bool has_default) -> Expected<std::optional<LateText>> {
          auto value = look_up(name, has_default, key);
          if (value) return value;
          // Noted here, so that the rest of the text is still checked.
          failed = true;
          if (!value.error().message.empty())
            errors_.emplace_back(std::move(value.error())).place = setting.origin_of(item);
          LateText unknown;
          unknown.add_hole(name);
          return unknown;
        });
    if (!late) return tl::make_unexpected(late.error());
    for (const auto& hole : failed ? Strings{} : late->holes()) {
      if (takes_late_name(key, hole)) continue;
      return fail(fmt::format("${{{}}} is not known yet where {} is needed", hole, key),
                  "it can stand in the command, in Megatron's flags and under [env]");
    }
    item.text = late->source();
    resolved.texts.push_back(std::move(*late));
  }
  // A list's other items can still be checked.
  if (failed && shown.is_scalar()) return already_reported();
  if (is_plain_variable(key) && (is_secret_name(key.substr(4)) || is_declared_secret(key.substr(4))) &&
      resolved.texts.front().is_literal()) {
    shown.text = fmt::format("${{{}}}", key.substr(4));
    return Resolved{resolved.setting, {}, resolved.texts.front().str()};
  }
  if (replaced && key.starts_with("megatron.flags.") && (shown.text == "true" || shown.text == "false"))
    shown.kind = Value::Kind::boolean;
  if (replaced && shown.is_scalar() && !takes_any_late_name(key)) {
    const KeySpec& spec = *find_key(key).value();
    if (spec.type != KeyType::text && spec.type != KeyType::scalar && contains(shown.text, "${"))
      return fail(fmt::format("{} cannot hold '${{'", key));
    SHUNTER_TRY(shown, conform(spec, key, shown, true));
    if (!contains(shown.text, "${")) resolved.texts = {LateText(shown.text)};
  }
  return resolved;
}

Expected<const Names::Resolved*> Names::depend_on(const std::string& key) {
  if (const auto again = std::find(in_progress_.begin(), in_progress_.end(), key); again != in_progress_.end()) {
    return fail(
        fmt::format("{} depends on itself: {} -> {}", key, join(Strings(again, in_progress_.end()), " -> "), key),
        "give one of them a plain value");
  }
  if (in_progress_.size() > longest_chain)
    return fail(fmt::format("names depend on one another more than the limit of {} deep", longest_chain),
                "give one of them a plain value");
  const Resolved* resolved = resolve(key);
  if (resolved == nullptr) return already_reported();
  return resolved;
}

Expected<std::string> Names::use_setup(const std::string& name) {
  for (const auto& step : setup_steps_) {
    if (step.name == name) return step.output;
  }
  SHUNTER_TRY(const Resolved* command, depend_on(fmt::format("setup.{}.command", name)));
  SHUNTER_TRY(const auto folder, value_of("setup_dir"));
  if (command->texts.empty()) return fail(fmt::format("the command of [setup.{}] is empty", name));
  if (contains(name, "/")) return fail(fmt::format("the name of [setup.{}] holds a slash", name), "rename it");
  const std::string output =
      fmt::format("{}/{}-{}", absolute_path(folder->str()), name, stable_hash(command->setting.value.toml()));
  setup_steps_.push_back({name, command->texts, output});
  return output;
}

Expected<std::optional<LateText>> Names::value_of(const std::string& key) {
  SHUNTER_TRY(const Resolved* resolved, depend_on(key));
  if (resolved->secret) return fail(fmt::format("{} is a secret", key), "let the program read it from its environment");
  if (!resolved->setting.value.is_scalar() || resolved->texts.empty())
    return fail(fmt::format("{} is a list, which cannot stand inside text", key));
  if (bytes_put_in_ > most_bytes_put_in) return already_reported();
  bytes_put_in_ += resolved->setting.value.text.size();
  if (bytes_put_in_ > most_bytes_put_in) {
    return fail(fmt::format("names put more than the limit of {} into one case", format_bytes(most_bytes_put_in)),
                "let the program read long text from a file");
  }
  return resolved->texts.front();
}

Expected<std::optional<LateText>> Names::built_in(const std::string& name) {
  if (name == "job_dir") return LateText(folders_.job);
  if (name == "site_dir" && !folders_.site.empty()) return LateText(folders_.site);
  if (name.starts_with("setup.") && settings_.find(name + ".command") != nullptr) {
    SHUNTER_TRY(const std::string output, use_setup(name.substr(6)));
    return LateText(output);
  }
  if (name == "shunter") return LateText(context_.shunter_path);
  if (std::find(late_names.begin(), late_names.end(), name) != late_names.end() ||
      (name == "output" && in_progress_.back().starts_with("setup."))) {
    LateText hole;
    hole.add_hole(name);
    return hole;
  }
  for (const auto& [alias, key] : aliases) {
    if (name == alias) return value_of(std::string(key));
  }
  if (name == "world_size") {
    SHUNTER_TRY(const auto nodes, value_of("resources.nodes"));
    SHUNTER_TRY(const auto ranks, value_of("resources.ranks_per_node"));
    return LateText(std::to_string(parse_int64(nodes->str()).value_or(0) * parse_int64(ranks->str()).value_or(0)));
  }
  if (name.starts_with("vars.")) used_vars_.insert(name.substr(5));
  const bool is_setting = settings_.find(name) != nullptr || name == "resources.ranks_per_node" ||
                          name == "launch.launcher" || (name.starts_with("node.gpu_") && resolve(name) != nullptr);
  return contains(name, ".") && is_setting ? value_of(name) : std::nullopt;
}

Expected<std::optional<LateText>> Names::look_up(const std::string& name, bool has_default, const std::string& asker) {
  if (name == "output" && asker.starts_with("setup.")) return built_in(name);
  // In `scratch = "${scratch:-/tmp}"` the name means the caller's variable.
  if (const std::string key = "vars." + name; settings_.find(key) != nullptr && key != asker) {
    used_vars_.insert(name);
    return value_of(key);
  }
  if (auto value = built_in(name); !value || *value) return value;
  if (name.starts_with("SLURM_")) {
    return fail(fmt::format("${{{}}} would be read before the job starts, when it is unset or another job's", name),
                "use ${rank}, ${local_rank} or ${job_id}, which are replaced for each rank");
  }
  if ((is_secret_name(name) || is_declared_secret(name)) && (!has_default || context_.env.has_text(name))) {
    return fail(fmt::format("{} is a secret, and here it would be written into commands and records", name),
                fmt::format(R"(pass it on whole under [env]: {0} = "${{{0}}}")", name));
  }
  if (const auto value = context_.env.get(name)) return LateText(*value);
  if (has_default) return std::nullopt;
  return tl::make_unexpected(undefined(name));
}

Error Names::undefined(const std::string& name) const {
  const std::string message = fmt::format("undefined name '{}' in {}", excerpt(name, 200), in_progress_.back());
  if (errors_.size() > most_errors) return {message, "define it under [vars], or export it"};
  Strings known = settings_.names_under("vars.");
  known.insert(known.end(), {"job_dir", "shunter", "world_size"});
  known.insert(known.end(), late_names.begin(), late_names.end());
  for (const auto& alias : aliases) known.emplace_back(alias.first);
  for (const auto& step : settings_.names_under("setup.")) known.push_back("setup." + step.substr(0, step.find('.')));
  for (auto& variable : context_.env.names()) known.push_back(std::move(variable));
  const std::string how = fmt::format(
      "define it under [vars], export it, or write ${{{}:-default}}; for a shell to see '${{', write '$${{'", name);
  if (name.starts_with("setup."))
    return {message, suggest(name, known, fmt::format("add [{}] with a command that makes ${{output}}", name))};
  const bool is_own_variable = settings_.find("env." + name) != nullptr && in_progress_.back() != "env." + name;
  return {message, is_own_variable ? fmt::format("for the value that the job gives it, write ${{env.{}}}", name)
                                   : suggest(name, known, how)};
}

int Names::gpus_per_node() {
  if (const Resolved* stated = resolve("node.gpus")) return parse_int(stated->setting.value.text).value_or(0);
  if (const Resolved* scheduler = resolve("scheduler");
      scheduler == nullptr || scheduler->setting.value.text != "local")
    return 0;
  Environment env = context_.env;
  for (const auto name : visibility_variables) {
    const std::string key = fmt::format("env.{}", name);
    const bool waits_for_us = is_among(key, in_progress_);
    const Resolved* value = waits_for_us ? nullptr : resolve(key);
    if (value != nullptr && !value->secret && value->texts.front().is_literal())
      env.set(name, value->texts.front().str());
  }
  return static_cast<int>(visible_gpus(context_.machine, env).gpus.size());
}

std::optional<Setting> Names::derived_default(const std::string& key) {
  const auto by_default = [](Value value, std::string because) {
    return Setting{std::move(value), Layer::defaults, "default", std::move(because)};
  };
  if (key == "launch.launcher") {
    if (settings_.find("script") != nullptr) return by_default(Value::of_text("none"), "the script starts the ranks");
    const Resolved* scheduler = resolve("scheduler");
    if (scheduler != nullptr && scheduler->setting.value.text == "slurm")
      return by_default(Value::of_text("srun"), "the site's scheduler is Slurm");
    return by_default(Value::of_text("local"), "there is no scheduler");
  }
  if (key == "setup_dir") {
    const std::string_view base =
        context_.env.has_text("SCRATCH") ? "${SCRATCH}" : "${XDG_CACHE_HOME:-${HOME:-/var/tmp}/.cache}";
    return by_default(Value::of_text(fmt::format("{}/shunter/setup", base)),
                      "in your scratch folder, or else your cache");
  }
  if (key == "node.gpu_arch" || key == "node.gpu_vendor") {
    const Resolved* gpu = resolve("node.gpu");
    for (const auto& model : gpu_models()) {
      if (gpu == nullptr || (model.name != gpu->setting.value.text && model.architecture != gpu->setting.value.text))
        continue;
      return by_default(Value::of_text(key == "node.gpu_arch" ? model.architecture : model.vendor),
                        "known for this GPU");
    }
  }
  if (key != "resources.ranks_per_node") return std::nullopt;
  const int gpus = gpus_per_node();
  const Resolved* each = resolve("bind.gpus_per_rank");
  const int share = each != nullptr ? parse_int(each->setting.value.text).value_or(1) : 1;
  return by_default(
      {Value::Kind::integer, std::to_string(std::max(gpus / share, 1))},
      gpus == 0 ? "no GPU is known"
                : fmt::format("one for {} of the node's {}", share == 1 ? "each" : fmt::format("every {}", share),
                              counted(static_cast<std::size_t>(gpus), "GPU")));
}

}  // namespace shunter
