#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/duration.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "base/table.hpp"
#include "cli/history.hpp"
#include "cli/running.hpp"
#include "job/schema.hpp"
#include "report/comparison.hpp"
#include "report/console.hpp"
#include "report/junit.hpp"
#include "rules/expression.hpp"
#include "run/compare_rule.hpp"

namespace shunter {
namespace {

tl::unexpected<Errors> only(Error error) { return tl::make_unexpected(Errors{std::move(error)}); }

Expected<double> read_minimum_effect(const Arguments& arguments) {
  if (!arguments.has("--min-effect")) return 0.01;
  const std::string text = arguments.text("--min-effect");
  const bool is_percent = text.ends_with('%');
  const double effect =
      parse_double(text.substr(0, text.size() - (is_percent ? 1 : 0))).value_or(-1) / (is_percent ? 100 : 1);
  if (effect >= 0 && effect < 1) return effect;
  return fail(fmt::format("'{}' is not a fraction below 1", excerpt(text, 40)), "write it like 2% or 0.02",
              "--min-effect");
}

/// All but the arms and the metric.
Expected<Comparison> read_comparison(const Arguments& arguments) {
  if (arguments.all("--vary").size() > 1)
    return fail("a comparison varies one setting", "to change several at once, vary a switch under [vars]", "--vary");
  SHUNTER_TRY(VariedSetting varied, parse_varied(arguments.text("--vary")));
  for (const auto& [key, setting] : parse_options(arguments.all("--set")).settings) {
    if (key == varied.key) return fail(fmt::format("{} is both set and varied", key), "drop the --set", setting.origin);
  }
  constexpr int most_repeats = 500;
  SHUNTER_TRY(const int repeats, arguments.integer("--repeat", 6, 1, most_repeats));
  SHUNTER_TRY(const double minimum_effect, read_minimum_effect(arguments));
  const std::time_t now = std::time(nullptr);
  const std::string unique = stable_hash(fmt::format("{} {} {}", getpid(), microseconds_now(), host_name()));
  return Comparison{fmt::format("{}-{}", format_local_time("%Y%m%d-%H%M%S", now), unique.substr(10)),
                    now,
                    std::move(varied),
                    {},
                    "",
                    static_cast<std::size_t>(repeats),
                    minimum_effect};
}

Strings matrix_keys(const Source& job) {
  Strings keys;
  for (const auto& axis : job.matrix) keys.push_back(axis.key);
  return keys;
}

Error several_cases(const Source& job, const std::vector<Case>& cases) {
  Strings options;
  for (const auto& key : matrix_keys(job)) {
    const Setting* setting = cases.front().settings.find(key);
    if (setting == nullptr || setting->layer == Layer::option) continue;
    const Value& value = setting->value;
    options.push_back("--set " + shell_quote(fmt::format("{}={}", key, value.is_scalar() ? value.text : value.toml())));
  }
  return {fmt::format("the job's matrix has {} cases, and a comparison is about one", cases.size()),
          "choose one, for example with " + join(options, " "), job.path};
}

Checked<std::vector<Case>> resolve_arms(const Source& job, const VariedSetting& varied, const Arguments& arguments,
                                        const ResolveContext& context) {
  std::vector<Case> arms;
  Errors errors;
  for (const auto& assignment : varied.assignments) {
    Resolution arm = resolve_source(job, arguments, context, {assignment});
    for (auto& error : arm.errors) {
      if (error.place == "--set " + varied.key) error.place = "--vary " + varied.key;
      errors.push_back(std::move(error));
    }
    if (!errors.empty()) continue;
    if (arm.cases.empty()) return only({"no case has the tags asked for", "drop --tag", job.path});
    if (arm.cases.size() != 1) return only(several_cases(job, arm.cases));
    Case& resolved = arms.emplace_back(std::move(arm.cases.front()));
    if (varied.key.starts_with("env.") && resolved.secrets.contains(varied.key.substr(4)))
      return only({varied.key + " is a secret, and a comparison records its values", "vary another setting", "--vary"});
    if (!resolved.skipped.empty())
      return only(
          {fmt::format("with {} the job is skipped: {}", excerpt(assignment, 200), resolved.skipped), "", job.path});
    if (const Setting* given = resolved.settings.find(varied.key)) {
      Setting setting = *given;
      setting.origin = "--vary " + varied.key;
      resolved.settings.erase(varied.key);
      resolved.settings.set(varied.key, std::move(setting));
    }
  }
  if (!errors.empty()) return tl::make_unexpected(tidy_errors(errors));
  return arms;
}

/// Reads the job again with the rule, as a later run would. Empty if that run gets the winner from the rule.
std::string why_rule_is_idle(const Comparison& comparison, const Json& winner, const Source& job, Arguments arguments,
                             const ResolveContext& context) {
  const std::string& key = comparison.varied.key;
  for (const auto& variant : job.variants) {
    if (is_among(key, names_in_expression(variant.when.expression)))
      return fmt::format("the variant at {} reads {} before any rule is applied; set the winner in the job file",
                         variant.when.origin, key);
  }
  arguments.values["--rules"].push_back(arguments.text("--write-rule"));
  const Resolution later = resolve_source(job, arguments, context);
  if (!later.errors.empty())
    return fmt::format("with the rule, the job is refused: {}", trim(describe(later.errors.front())));
  for (const auto& each : later.cases) {
    const Setting* setting = each.settings.find(key);
    if (setting != nullptr && setting->layer > Layer::policy) {
      return fmt::format(
          "the rule has no effect while {} sets {}, because a policy changes only defaults; remove it there",
          setting->origin, key);
    }
    const auto& values = comparison.varied.values;
    const auto arm =
        std::find_if(values.begin(), values.end(), [&](const Value& value) { return value.json() == winner; });
    const Setting* wanted = comparison.arms[static_cast<std::size_t>(arm - values.begin())].settings.find(key);
    if (setting == nullptr || setting->layer != Layer::policy ||
        (wanted != nullptr && !is_path_key(key) && setting->value.toml() != wanted->value.toml()))
      return fmt::format("the rule does not decide {} for this job; 'shunter explain' shows what does", key);
  }
  return "";
}

/// Sets "rule" in the conclusion, and says what was done.
Checked<void> write_rule(const Comparison& comparison, Json& conclusion, const Source& job, const Arguments& arguments,
                         const ResolveContext& context) {
  const Console console = Console::open(arguments.has("--json"), context.env);
  const std::string path = arguments.text("--write-rule");
  const MeasuredScope scope = scope_of(comparison, matrix_keys(job));
  const bool had_rule = has_rule(path, scope.id);
  if (conclusion["winner"].is_null()) {
    console.write("No rule is written.\n");
    if (had_rule) warn({fmt::format("{} keeps the earlier rule {}, which these runs do not confirm", path, scope.id)});
    return {};
  }
  const std::string rule = measured_rule(comparison, scope, conclusion);
  if (auto written = put_rule(path, scope.id, rule); !written) {
    write_err("This rule could not be written:\n" + rule);
    return written;
  }
  conclusion.set("rule", Json::object({{"file", absolute_path(path)}, {"id", scope.id}, {"when", scope.when}}));
  console.write(
      wrapped(fmt::format("{} the rule {} in {}. It holds for a job or site that lists that file under rules.",
                          had_rule ? "Replaced" : "Wrote", scope.id, path)));
  if (const std::string why = why_rule_is_idle(comparison, conclusion["winner"], job, arguments, context); !why.empty())
    warn({why});
  return {};
}

/// An arm that was not bound as it asked, say for want of priority cores, may not have measured what its name says.
Strings binding_warnings(const Json& conclusion) {
  std::set<std::string> warnings;
  for (const auto& arm : conclusion["arms"].items()) {
    if (arm["dirs"].items().empty()) continue;
    const Json ranks = read_recorded_ranks(arm["dirs"].items().front().text());
    for (const auto& rank : ranks.items()) {
      for (const auto& warning : rank["warnings"].items())
        warnings.insert(fmt::format("with {}: {}", arm_name(arm["value"]), excerpt(warning.text(), 300)));
    }
  }
  return {warnings.begin(), warnings.end()};
}

void keep_with_last_run(const Json& conclusion, const std::vector<Result>& results) {
  const auto last =
      std::find_if(results.rbegin(), results.rend(), [](const Result& result) { return result.dir.has_value(); });
  if (last == results.rend()) return;
  if (const auto kept = write_file_durably(comparison_file(last->dir.value_or("")), conclusion.pretty()); !kept)
    warn({"reports will not show this comparison: " + kept.error().message});
}

Expected<int> compare(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(Comparison comparison, read_comparison(arguments));
  SHUNTER_TRY(const ResolveContext context, resolve_context(env, false));
  SHUNTER_CHECK(arguments.names_a_file("--write-rule"));
  if (arguments.has("--write-rule")) {
    if (const auto ready = check_rule_file(arguments.text("--write-rule")); !ready) return refuse(ready.error());
  }
  if (!arguments.has("--dry-run")) SHUNTER_CHECK(check_junit_option(arguments));
  const Source job = read_job_file(arguments.text("JOB"));
  auto arms = resolve_arms(job, comparison.varied, arguments, context);
  if (!arms) return refuse(arms.error());
  comparison.arms = std::move(*arms);
  SHUNTER_TRY(comparison.metric, choose_metric(comparison.arms, arguments.text("--metric")));

  const auto results = run_cases({runs_of(comparison), {}}, Batching::together, arguments, context);
  if (!results) return refuse(results.error());
  if (arguments.has("--dry-run")) return end_dry_run(*results, arguments, env);
  Json conclusion = conclude(comparison, *results);
  conclusion.set("warnings", binding_warnings(conclusion));
  keep_with_last_run(conclusion, *results);
  Console::open(arguments.has("--json"), env).write(comparison_text(conclusion));
  Errors errors;
  if (arguments.has("--write-rule")) {
    if (const auto written = write_rule(comparison, conclusion, job, arguments, context); !written)
      errors = written.error();
  }
  if (arguments.has("--junit")) {
    if (const auto written = write_junit(arguments.text("--junit"), *results); !written)
      errors.push_back(written.error());
  }
  if (arguments.has("--json")) print(conclusion.pretty());
  if (!errors.empty()) return refuse(errors);
  const auto passed = [](const Result& result) { return result.verdict == Verdict::pass; };
  return std::all_of(results->begin(), results->end(), passed) ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand compare_subcommand() {
  using Count = Parameter::Count;
  return {"compare",
          "Find out which value of a setting is best, beyond noise",
          with_run_options({{"JOB", "", "a job file", Count::required},
                            {"--vary", "KEY=A,B", "the setting, and two or more values", Count::required},
                            {"--metric", "NAME", "what to compare, if the job has several metrics"},
                            {"--repeat", "N", "runs of each value (default: 6)"},
                            {"--min-effect", "SIZE", "the least difference that wins, as 2% or 0.02 (default: 1%)"},
                            {"--write-rule", "FILE", "record the winner there as a policy"},
                            junit_option()}),
          {"shunter compare job.toml --vary bind.cpus=exclusive,numa --metric throughput",
           "shunter compare job.toml --vary bind.priority_cores=on,off --write-rule r.toml"},
          compare};
}

}  // namespace shunter
