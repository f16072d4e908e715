#include <algorithm>

#include "base/duration.hpp"
#include "base/files.hpp"
#include "bind/arguments.hpp"
#include "job/advice.hpp"
#include "job/names.hpp"
#include "job/schema.hpp"

namespace shunter {
namespace {

bool is_needed_to_judge(std::string_view key) {
  return key == "name" || key == "site.name" || key == "node.gpu" || key.starts_with("sanity.") ||
         key.starts_with("metrics.");
}

/// Builds the typed Case from one point of the matrix.
class CaseBuilder {
 public:
  CaseBuilder(const LayeredCase& layered, const Source& job, const ResolveContext& context, Errors& errors)
      : layered_(layered),
        job_(job),
        context_(context),
        errors_(errors),
        names_(layered.settings, context, absolute_path(parent_path(job.path)), errors) {}

  Case build() && {
    case_.job_file = job_.path;
    for (const auto& [key, setting] : layered_.settings.all()) keep(key);
    keep("resources.ranks_per_node");
    keep("launch.launcher");
    if (is_missing("name") || (settings().find("name") != nullptr && trim(text("name")).empty())) {
      errors_.push_back(
          {"the job has no name", R"(add one at the top of the file: name = "my-job")", job_.path + ":1"});
    }
    case_.name = text("name") + layered_.suffix;
    build_criteria();
    if (context_.judge_only) return std::move(case_);
    case_.nodes = parse_int(text("resources.nodes")).value_or(1);
    case_.ranks_per_node = parse_int(text("resources.ranks_per_node")).value_or(1);
    if (case_.ranks_per_node > most_local_ranks) {
      reject("resources.ranks_per_node",
             {fmt::format("{} ranks on a node are more than the limit of {}", case_.ranks_per_node, most_local_ranks),
              "use more nodes"});
      case_.ranks_per_node = 1;
    }
    case_.time_limit = parse_duration(text("resources.time_limit"));
    case_.grace = parse_duration(text("launch.grace")).value_or(0);
    case_.launcher = text("launch.launcher");
    case_.launcher_args = texts("launch.args");
    build_command();
    build_environment();
    build_binding();
    for (auto& warning : warnings_for(case_, job_, names_)) case_.warnings.push_back(std::move(warning));
    return std::move(case_);
  }

 private:
  [[nodiscard]] const Settings& settings() const { return case_.settings; }

  void keep(const std::string& key) {
    if (context_.judge_only && !is_needed_to_judge(key)) return;
    if (const auto* resolved = names_.resolve(key); resolved != nullptr && settings().find(key) == nullptr)
      case_.settings.set(key, resolved->setting);
  }

  void reject(std::string_view key, Error error) {
    errors_.emplace_back(std::move(error)).place = layered_.settings.origin(key);
  }

  /// Absent, and not because what was written for it was refused.
  [[nodiscard]] bool is_missing(const std::string& key) const {
    const std::string table = key.substr(0, key.rfind('.') + 1);
    const auto could_be_it = [&](const std::string& refused) {
      return refused.ends_with(key) ||
             (refused.starts_with(table) && !suggest(refused.substr(table.size()), {key.substr(table.size())}).empty());
    };
    return layered_.settings.find(key) == nullptr &&
           std::none_of(job_.refused_keys.begin(), job_.refused_keys.end(), could_be_it);
  }

  Strings texts(const std::string& key) {
    Strings result;
    if (const auto* resolved = names_.resolve(key)) {
      for (const auto& late : resolved->texts) {
        if (late.is_literal()) result.push_back(late.str());
      }
    }
    return result;
  }

  std::string text(const std::string& key) { return join(texts(key), ""); }

  /// One for a text, or one for each item of a list, apart from those with a problem.
  std::vector<Pattern> patterns(const std::string& key) {
    std::vector<Pattern> compiled;
    const auto* resolved = names_.resolve(key);
    for (std::size_t i = 0; resolved != nullptr && i < resolved->texts.size(); ++i) {
      if (!resolved->texts[i].is_literal()) continue;
      const Value& value = resolved->setting.value;
      if (auto pattern = Pattern::compile(resolved->texts[i].str())) {
        compiled.push_back(std::move(*pattern));
      } else {
        errors_.emplace_back(std::move(pattern.error())).place =
            resolved->setting.origin_of(value.is_scalar() ? value : value.items[i]);
      }
    }
    return compiled;
  }

  void build_criteria() {
    case_.criteria.expect = patterns("sanity.expect");
    case_.criteria.forbid = patterns("sanity.forbid");
    for (const auto& name : metric_names(layered_.settings)) build_metric(name);
  }

  void build_metric(const std::string& name) {
    const std::string table = fmt::format("metrics.{}.", name);
    if (is_missing(table + "pattern")) {
      reject(table + layered_.settings.names_under(table).front(),
             {fmt::format("[metrics.{}] has no pattern", name),
              suggest(name, metric_names(layered_.settings),
                      R"(add one with the number in a group: pattern = 'loss: (\S+)')")});
    }
    const auto compiled = patterns(table + "pattern");
    if (compiled.empty()) return;
    if (!compiled.front().has_group())
      reject(table + "pattern",
             {fmt::format("the pattern of {} has no group", name), R"(put brackets round the number: 'loss: (\S+)')"});
    const auto reductions = words(find_key(table + "reduce").value()->choices);  // in the order of the enum
    const auto reduce = std::find(reductions.begin(), reductions.end(), text(table + "reduce"));
    const Metric metric{name,
                        compiled.front(),
                        text(table + "unit"),
                        parse_uint64(text(table + "skip")).value_or(0),
                        reduce == reductions.end() ? Reduce::median : static_cast<Reduce>(reduce - reductions.begin()),
                        text(table + "better") != "lower",
                        choose_reference(name, table + "reference"),
                        parse_double(text(table + "tolerance")).value_or(0),
                        parse_double(text(table + "min")),
                        parse_double(text(table + "max"))};
    if (metric.min && metric.max && *metric.min > *metric.max)
      reject(table + "min", {fmt::format("the min of {} is above its max", name), "no value could pass; swap them"});
    if (metric.higher_is_better && metric.tolerance >= 1) {
      reject(table + "tolerance",
             {fmt::format("a tolerance of {} lets {} fall to nothing", text(table + "tolerance"), name),
              "it is a fraction: 0.05 is 5%"});
    }
    case_.criteria.metrics.push_back(metric);
  }

  /// A number, or from a table the entry for this site, else this GPU, else "default".
  std::optional<double> choose_reference(const std::string& metric, const std::string& key) {
    const Strings entries = settings().names_under(key + ".");
    if (entries.empty()) return parse_double(text(key));
    for (const auto& wanted : {text("site.name"), text("node.gpu"), std::string("default"), std::string("*")}) {
      for (const auto& entry : entries) {
        if (lower(entry) == lower(wanted)) return parse_double(text(fmt::format("{}.{}", key, entry)));
      }
    }
    case_.warnings.push_back(fmt::format(
        "{} is compared with no reference: there is one for {}, but this is site '{}'{}", metric, join(entries, ", "),
        text("site.name"), text("node.gpu").empty() ? "" : fmt::format(" with GPU '{}'", text("node.gpu"))));
    return std::nullopt;
  }

  void build_command() {
    const bool has_alternative =
        std::any_of(job_.refused_keys.begin(), job_.refused_keys.end(),
                    [](const std::string& key) { return key == "script" || key.starts_with("megatron"); });
    if (is_missing("command") && is_missing("script") && !has_alternative) {
      errors_.push_back({"the job has no command",
                         R"(add one at the top of the file: command = ["python3", "train.py"])", job_.path + ":1"});
    }
    const auto* command = names_.resolve("command");
    if (command == nullptr) return;
    if (command->texts.empty() || command->texts.front().str().empty())
      return reject("command", {"the command is empty", R"(write it like ["python3", "train.py"])"});
    if (const auto advice = case_.launcher == "none" ? std::nullopt : advice_for_command(command->texts)) {
      return reject("command", {"the command starts a launcher or binder itself, which shunter does for you", *advice});
    }
    case_.command = command->texts;
  }

  void build_environment() {
    constexpr std::string_view prepend = "prepend.";
    for (const auto& name : settings().names_under("env.")) {
      const auto* resolved = names_.resolve("env." + name);
      if (resolved->secret) {
        case_.secrets[name] = *resolved->secret;
      } else if (name.starts_with(prepend)) {
        case_.env_prepend[name.substr(prepend.size())] = resolved->texts.front();
      } else {
        case_.env[name] = resolved->texts.front();
      }
    }
  }

  void build_binding() {
    Strings& arguments = case_.bind_arguments;
    for (const auto& option : placement_options()) {
      const bool is_site_fact = option.name == "priority-cpus";
      const std::string key = is_site_fact ? "node.priority_cpus" : placement_key(option.name);
      if (settings().is_given(key) && (!is_site_fact || text("bind.priority_cores") == "on"))
        arguments.push_back(fmt::format("--{}={}", option.name, text(key)));
    }
    if (text("bind.strict") == "true") arguments.emplace_back("--strict");
    const bool uses_gpurun = settings().find("bind.gpurun") != nullptr;
    if (uses_gpurun) arguments.emplace_back("--gpurun");
    for (auto& flag : texts("bind.gpurun")) arguments.push_back(std::move(flag));

    Strings trial = arguments;
    trial.insert(trial.end(), {"--", "program"});
    auto parsed = parse_bind_arguments(trial, false, case_.environment(context_.env));
    if (!parsed) return reject("bind.gpurun", std::move(parsed.error()));
    if (parsed->command.size() != 1 || parsed->dry_run || parsed->show_help || parsed->show_version ||
        (uses_gpurun && parsed->gpurun->show_topology)) {
      return reject("bind.gpurun", {"bind.gpurun holds something that would keep the command from running",
                                    R"(give only flags that bind, one to an item: ["-md", "2"])"});
    }
    case_.placement = parsed->placement;
  }

  const LayeredCase& layered_;
  const Source& job_;
  const ResolveContext& context_;
  Errors& errors_;
  Names names_;
  Case case_;
};

}  // namespace

Resolution resolve_job(const Source& site, const Source& job, const Source& options, const ResolveContext& context) {
  Resolution resolution;
  for (const Source* source : {&site, &job, &options})
    resolution.errors.insert(resolution.errors.end(), source->errors.begin(), source->errors.end());
  if (!job.is_readable || !site.is_readable) return resolution;
  const auto layered = layer_cases(site, job, options);
  if (!layered) {
    resolution.errors.push_back(layered.error());
    return resolution;
  }
  for (const auto& each : *layered)
    resolution.cases.push_back(CaseBuilder(each, job, context, resolution.errors).build());
  resolution.errors = tidy_errors(resolution.errors);
  return resolution;
}

}  // namespace shunter
