#include "run/compare_arms.hpp"

#include <algorithm>
#include <cmath>

#include "base/duration.hpp"
#include "history/run_record.hpp"
#include "job/layers.hpp"
#include "rules/toml_file.hpp"

namespace shunter {
namespace {

using Kind = ComparisonOutcome::Kind;

Expected<Strings> split_values(std::string_view text) {
  Strings values{""};
  char quote = 0;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && depth == 0 && c == ',') {
      values.emplace_back();
      continue;
    }
    const bool may_open_quote = depth > 0 || trim(values.back()).empty();
    values.back() += c;
    if (quote == '"' && c == '\\' && i + 1 < text.size()) {
      values.back() += text[++i];
    } else if (quote != 0) {
      quote = c == quote ? '\0' : quote;
    } else if ((c == '"' || c == '\'') && may_open_quote) {
      quote = c;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    }
  }
  if (quote == 0 && depth == 0) return values;
  return fail("a quote or bracket is not closed", R"(write it like --vary 'bind.priority_cores=off,"0-1,16-17"')");
}

Expected<VariedSetting> read_varied(std::string_view text) {
  const auto equals = text.find('=');
  const std::string example = "write it like --vary bind.cpus=exclusive,numa";
  if (equals == std::string_view::npos) return fail(fmt::format("'{}' is not KEY=A,B", excerpt(text, 60)), example);
  SHUNTER_TRY(const Strings typed, split_values(text.substr(equals + 1)));
  if (typed.size() < 2) return fail("a comparison needs at least two values", example);
  if (typed.size() > most_arms)
    return fail(fmt::format("{} values are more than the limit of {}", typed.size(), most_arms), "compare fewer");
  VariedSetting varied{replace_all(trim(text.substr(0, equals)), "\"", "")};
  if (varied.key == "name" || varied.key.starts_with("metrics.") || varied.key.starts_with("sanity."))
    return fail(fmt::format("{} does not change how a job runs", excerpt(varied.key, 60)), "vary another setting");
  for (const auto& each : typed) {
    std::string value(trim(each));
    // --set gives a variable its quotes too, but here they only protect commas.
    if (varied.key.starts_with("env.") && (value.starts_with('"') || value.starts_with('\'')))
      value = parse_toml_value(value).value_or(Value::of_text(value)).text;
    const Source parsed = parse_options({varied.assignments.emplace_back(fmt::format("{}={}", varied.key, value))});
    if (!parsed.errors.empty()) return tl::make_unexpected(parsed.errors.front());
    const Value& next = parsed.settings.front().second.value;
    const auto is_same = [&](const Value& earlier) { return earlier.json() == next.json(); };
    if (std::any_of(varied.values.begin(), varied.values.end(), is_same))
      return fail(fmt::format("the value '{}' stands twice", excerpt(value, 60)), "give each value once");
    varied.values.push_back(next);
  }
  return varied;
}

const Metric* metric_of(const Case& arm, const std::string& name) {
  const auto& metrics = arm.criteria.metrics;
  const auto found =
      std::find_if(metrics.begin(), metrics.end(), [&](const Metric& each) { return each.name == name; });
  return found == metrics.end() ? nullptr : &*found;
}

Json interval_json(const std::optional<Estimate>& estimate) {
  if (!estimate || !std::isfinite(estimate->high)) return {};
  Json bounds = Json::array();
  bounds.push(estimate->low);
  bounds.push(estimate->high);
  return bounds;
}

/// What the runs of each arm gave.
struct Tally {
  std::vector<ArmRuns> arms;
  std::vector<Strings> dirs;
  Strings first_failures;
  std::size_t not_started = 0;
};

Tally tally_of(const Comparison& comparison, const std::vector<Result>& results) {
  const std::size_t count = comparison.arms.size();
  Tally tally{std::vector<ArmRuns>(count), std::vector<Strings>(count), Strings(count)};
  const auto order = balanced_order(count, comparison.repeats);
  for (std::size_t i = 0; i < order.size(); ++i) {
    ArmRuns& arm = tally.arms[order[i]];
    auto& value = arm.values.emplace_back();
    if (i >= results.size() || results[i].verdict == Verdict::skip) {
      ++tally.not_started;
      continue;
    }
    const Result& result = results[i];
    if (result.dir) tally.dirs[order[i]].push_back(*result.dir);
    // A run that crashed measured only a part of the work.
    for (const auto& metric : result.metrics) {
      if (metric.name == comparison.metric && result.exit_code == 0) value = metric.value;
    }
    if ((result.verdict == Verdict::fail || !value) && arm.failed++ == 0)
      tally.first_failures[order[i]] = result.reasons.empty() ? "it measured nothing" : result.reasons.front();
  }
  return tally;
}

std::string change_text(const Comparison& comparison, const ComparisonOutcome& outcome) {
  const Estimate& change = outcome.change;
  const std::string interval =
      std::isfinite(change.high) ? fmt::format(" ({:+.1f}% to {:+.1f}%)", 100 * change.low, 100 * change.high) : "";
  return fmt::format("{} is {:.1f}% {}{} with {} than with {}", comparison.metric, 100 * std::abs(change.value),
                     change.value < 0 ? "lower" : "higher", interval,
                     arm_name(comparison.varied.values[outcome.leader].json()),
                     arm_name(comparison.varied.values[outcome.rival].json()));
}

std::string summary_of(const Comparison& comparison, const ComparisonOutcome& outcome, std::size_t not_started) {
  if (not_started > 0)
    return fmt::format("No winner: the comparison was cut short, with {} not started.", counted(not_started, "run"));
  if (outcome.kind == Kind::no_contest)
    return "No winner: an arm with a failed run cannot win, and no other arm is shown to be better.";
  const std::string change = change_text(comparison, outcome);
  if (outcome.kind == Kind::winner)
    return fmt::format("{} wins: {}.", arm_name(comparison.varied.values[outcome.leader].json()), change);
  if (outcome.kind == Kind::too_small) {
    return fmt::format("No winner: {}, which is below the minimum effect of {}%. It needs no more repeats.", change,
                       format_number(100 * comparison.minimum_effect));
  }
  if (outcome.repeats_needed > 0) {
    return fmt::format("No winner: {}, which is within the noise. About {} repeats would settle it.", change,
                       outcome.repeats_needed);
  }
  return fmt::format("No winner: {}, {}.", change,
                     std::isfinite(outcome.change.high)
                         ? "and no practical number of repeats would tell that from the noise"
                         : "but one round says nothing about the noise. Try 6 repeats");
}

}  // namespace

Expected<VariedSetting> parse_varied(std::string_view text) {
  return read_varied(text).map_error([](Error error) {
    error.place = "--vary";
    return error;
  });
}

std::string arm_name(const Json& value) {
  const std::string text = plain_text(value);
  return text.empty() ? "''" : excerpt(text, 200);
}

Expected<std::string> choose_metric(const std::vector<Case>& arms, const std::string& named) {
  Strings names;
  for (const auto& metric : arms.front().criteria.metrics) names.push_back(metric.name);
  const std::string& place = arms.front().job_file;
  if (names.empty()) return fail("the job has no metric to compare", "add [metrics.NAME] with a pattern", place);
  const std::string choices = fmt::format("name one of {} with --metric", join(names, ", "));
  if (named.empty() && names.size() > 1) return fail("the job has several metrics", choices, place);
  const std::string name = named.empty() ? names.front() : named;
  const Metric* first = metric_of(arms.front(), name);
  if (first == nullptr)
    return fail(fmt::format("the job has no metric '{}'", excerpt(name, 60)), suggest(name, names, choices), place);
  for (const auto& arm : arms) {
    const Metric* own = metric_of(arm, name);
    if (own == nullptr || own->unit != first->unit || own->higher_is_better != first->higher_is_better)
      return fail(fmt::format("the arms do not measure {} alike", name), "give it one unit and direction", place);
  }
  return name;
}

std::vector<Case> runs_of(const Comparison& comparison) {
  std::vector<Case> runs;
  for (const std::size_t arm : balanced_order(comparison.arms.size(), comparison.repeats)) {
    Case& run = runs.emplace_back(comparison.arms[arm]);
    const auto label = [&](std::string_view name, const std::string& text) {
      run.settings.set(fmt::format("labels.{}", name),
                       {Value::of_text(text), Layer::option, "--vary", "the run is part of a comparison"});
    };
    run.settings.erase("launch.retries");  // a retry would hide a failure and upset the order
    label(comparison_label, comparison.id);
    label(arm_label, comparison.varied.assignments[arm]);
    // With the arm in its name, each run can be told apart in the progress, the queue and the folder of runs.
    const std::string& key = comparison.varied.key;
    const std::string part =
        fmt::format("{}={}", key.substr(key.rfind('.') + 1), arm_name(comparison.varied.values[arm].json()));
    if (run.settings.text("name") == run.name) {
      run.name += fmt::format("[{}]", part);
    } else if (run.name == comparison.arms[arm == 0 ? 1 : 0].name) {
      run.name.insert(run.name.size() - 1, "," + part);
    }
  }
  return runs;
}

Json conclude(const Comparison& comparison, const std::vector<Result>& results) {
  const Case& first = comparison.arms.front();
  const Metric& metric = *metric_of(first, comparison.metric);
  const Tally tally = tally_of(comparison, results);
  const ComparisonOutcome outcome = decide_comparison(tally.arms, metric.higher_is_better, comparison.minimum_effect);
  Json arms = Json::array();
  for (std::size_t i = 0; i < tally.arms.size(); ++i) {
    const ArmFigures& figures = outcome.arms[i];
    Json values = Json::array();
    for (const auto& value : tally.arms[i].values) values.push(value);
    arms.push(Json::object({{"value", comparison.varied.values[i].json()},
                            {"median", figures.median ? Json(figures.median->value) : Json()},
                            {"interval", interval_json(figures.median)},
                            {"runs", tally.dirs[i].size()},
                            {"failed", tally.arms[i].failed},
                            {"failure", tally.arms[i].failed > 0 ? Json(tally.first_failures[i]) : Json()},
                            {"ratio", figures.ratio ? Json(figures.ratio->value) : Json()},
                            {"ratio_interval", i == outcome.baseline ? Json() : interval_json(figures.ratio)},
                            {"values", values},
                            {"dirs", tally.dirs[i]}}));
  }
  const bool is_whole = tally.not_started == 0;
  const bool is_settled = outcome.kind == Kind::winner || outcome.kind == Kind::too_small;
  const std::size_t needed = !is_whole ? 0 : is_settled ? comparison.repeats : outcome.repeats_needed;
  return Json::object(
      {{"format", result_format},
       {"metric", comparison.metric},
       {"winner", is_whole && outcome.kind == Kind::winner ? comparison.varied.values[outcome.leader].json() : Json()},
       {"summary", summary_of(comparison, outcome, tally.not_started)},
       {"repeats", comparison.repeats},
       {"repeats_needed", needed > 0 ? Json(needed) : Json()},
       {"min_effect", comparison.minimum_effect},
       {"comparison", comparison.id},
       {"name", first.name == comparison.arms[1].name ? first.name : first.settings.text("name")},
       {"site", first.settings.text("site.name")},
       {"started", format_utc(comparison.started)},
       {"key", comparison.varied.key},
       {"unit", metric.unit},
       {"better", metric.higher_is_better ? "higher" : "lower"},
       {"arms", arms}});
}

std::string comparison_file(const std::string& run_dir) { return run_dir + "/comparison.json"; }

}  // namespace shunter
