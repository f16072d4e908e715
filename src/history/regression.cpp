#include "history/regression.hpp"

#include <algorithm>
#include <cmath>

#include "base/files.hpp"

namespace shunter {
namespace {

std::string acceptance_file(const RunRecord& run) { return run.dir() + "/accepted"; }

/// The value of a run that measured the same thing.
std::optional<double> value_in(const RunRecord& run, const std::string& name, const std::string& unit) {
  const Measurement* measured = run.metric(name);
  return measured != nullptr && measured->unit == unit ? measured->value : std::nullopt;
}

/// The earlier runs of a case, oldest first.
struct Past {
  std::vector<RunRecord> runs;
  bool starts_with_accepted = false;
  std::size_t on_other_hardware = 0;  ///< runs that were passed over
};

/// One site may have several kinds of node. What a record does not say is taken to agree.
bool had_same_hardware(const RunRecord& a, const RunRecord& b) {
  return (a.gpu.empty() || b.gpu.empty() || lower(a.gpu) == lower(b.gpu)) &&
         (a.node_count == 0 || b.node_count == 0 || a.node_count == b.node_count);
}

/// Goes back until there are enough passing runs, however many have failed since.
Expected<Past> read_past(RunIndex& index, const RunRecord& run) {
  RunFilter filter{.job = run.job, .name = run.result.name, .site = run.site, .compared = false};
  for (filter.limit = runs_in_a_trend;; filter.limit *= 4) {
    SHUNTER_TRY(auto found, index.find(filter));
    Past past;
    std::size_t passed = 0;
    for (auto& earlier : found) {
      if (earlier.folder == run.folder || past.starts_with_accepted) continue;
      if (!had_same_hardware(earlier, run)) {
        ++past.on_other_hardware;
        continue;
      }
      past.starts_with_accepted = path_exists(acceptance_file(earlier));
      passed += earlier.result.verdict == Verdict::pass ? 1 : 0;
      past.runs.push_back(std::move(earlier));
    }
    std::reverse(past.runs.begin(), past.runs.end());
    if (past.starts_with_accepted || passed >= most_reference_runs || found.size() < filter.limit) return past;
  }
}

std::vector<double> reference_values(const Past& past, const Metric& metric) {
  const auto mark = past.starts_with_accepted ? read_file(acceptance_file(past.runs.front()), 1 << 10) : "";
  const std::int64_t accepted = parse_int64(trim(mark.value_or(""))).value_or(0);
  std::vector<double> values;
  for (const auto& run : past.runs) {
    // Accepting a level forgives the runs that had failed for it by then, and no later ones.
    const bool counts = run.result.verdict == Verdict::pass || (run.only_regressed && run.sequence <= accepted);
    if (const auto value = value_in(run, metric.name, metric.unit); value && counts) values.push_back(*value);
  }
  return values;
}

void judge_metric(const Metric& metric, const std::vector<double>& earlier, Measurement& measured, Result& result) {
  constexpr double least_tolerance = 0.01;
  const auto band = reference_band(earlier, metric.tolerance > 0 ? metric.tolerance : least_tolerance);
  if (!band) {
    result.notes.push_back(
        fmt::format("{} has too little history to be judged: {} of this case on this site, and it needs {}",
                    metric.name, counted(earlier.size(), "passing run"), fewest_reference_runs));
    return;
  }
  const double bound = metric.higher_is_better ? band->centre - band->margin : band->centre + band->margin;
  measured.reference = band->centre;
  if (metric.higher_is_better) {
    measured.lowest_allowed = std::max(bound, measured.lowest_allowed.value_or(bound));
  } else {
    measured.highest_allowed = std::min(bound, measured.highest_allowed.value_or(bound));
  }
  const double share = band->margin / std::abs(band->centre);
  if (constexpr double blunt = 0.25; band->centre != 0 && share > std::max(blunt, metric.tolerance * 1.001)) {
    result.notes.push_back(fmt::format("the history of {} is so uneven that only a change of over {:.0f}% fails",
                                       metric.name, 100 * share));
  }
  const double value = measured.value.value_or(band->centre);
  if ((metric.higher_is_better ? bound - value : value - bound) <= 1e-12 * std::abs(bound)) return;
  result.verdict = Verdict::fail;
  result.reasons.push_back(fmt::format("{} is {}{}{}, worse than its history allows (at {} {}; the median of {} is {})",
                                       metric.name, format_number(value), metric.unit.empty() ? "" : " ", metric.unit,
                                       metric.higher_is_better ? "least" : "most", format_number(bound),
                                       counted(band->runs, "passing run"), format_number(band->centre)));
}

void note_shifts(std::vector<RunRecord> runs, const std::vector<Metric>& metrics, RunRecord& run) {
  runs.erase(runs.begin(), runs.end() - static_cast<long>(std::min(runs.size(), runs_in_a_trend - 1)));
  runs.push_back(run);
  for (const auto& trend : trends_of(runs)) {
    const auto is_it = [&](const Metric& metric) { return metric.follows_history && metric.name == trend.name; };
    if (!trend.shift || std::none_of(metrics.begin(), metrics.end(), is_it)) continue;
    std::string note = describe_shift(trend);
    if (run.only_regressed && (trend.shift->after < trend.shift->before) == trend.higher_is_better) {
      note += fmt::format(
          "; 'shunter history diff {0} {1}' shows what changed, and 'shunter history accept {1}' "
          "makes the new level the reference",
          short_run_name(trend.points[trend.shift->first - 1].run),
          short_run_name(trend.points[trend.shift->first].run));
    }
    run.result.notes.push_back(std::move(note));
  }
}

}  // namespace

std::vector<MetricTrend> trends_of(const std::vector<RunRecord>& runs) {
  std::vector<MetricTrend> trends;
  if (runs.empty()) return trends;
  const Strings& lower = runs.back().lower_is_better;
  for (const auto& metric : runs.back().result.metrics) {
    MetricTrend trend{metric.name, metric.unit, std::find(lower.begin(), lower.end(), metric.name) == lower.end()};
    for (const auto& run : runs) {
      if (!had_same_hardware(run, runs.back())) continue;
      if (const auto value = value_in(run, metric.name, metric.unit); value && run.result.exit_code.value_or(0) == 0)
        trend.points.push_back({run.folder, run.started, run.result.verdict, *value, *run.metric(metric.name)});
    }
    const std::size_t skipped = trend.points.size() - std::min(trend.points.size(), runs_in_a_trend);
    std::vector<double> values;
    for (std::size_t i = skipped; i < trend.points.size(); ++i) values.push_back(trend.points[i].value);
    trend.shift = find_shift(values);
    if (trend.shift) trend.shift->first += skipped;
    trends.push_back(std::move(trend));
  }
  return trends;
}

std::string describe_shift(const MetricTrend& trend) {
  if (!trend.shift) return "";
  const LevelShift& shift = *trend.shift;
  const std::string size =
      shift.before == 0 ? "" : fmt::format(" by {:.1f}%", 100 * std::abs(shift.after / shift.before - 1));
  return fmt::format("{} {}{} at run {}, from {} to {}, and has stayed there for {}", trend.name,
                     shift.after < shift.before ? "fell" : "rose", size, trend.points[shift.first].run,
                     format_number(shift.before), format_number(shift.after),
                     counted(trend.points.size() - shift.first, "run"));
}

void judge_by_history(const std::string& root, const std::vector<Metric>& metrics, RunRecord& run) {
  if (std::none_of(metrics.begin(), metrics.end(), [](const Metric& metric) { return metric.follows_history; })) return;
  Result& result = run.result;
  if (run.is_compared()) {
    result.notes.emplace_back("a run of a comparison is not judged against history, and is no part of it");
    return;
  }
  RunIndex index(root);
  auto past = read_past(index, run);
  if (!past) {
    result.verdict = Verdict::fail;
    result.reasons.push_back("the history cannot be read: " + past.error().message);
    return;
  }
  result.notes.insert(result.notes.end(), index.notes().begin(), index.notes().end());
  if (const Errors& problems = index.problems(); !problems.empty()) {
    result.notes.push_back(fmt::format("history leaves out {}; {}", counted(problems.size(), "record"),
                                       trim(describe({problems.back().message, "", problems.back().place}))));
  }
  if (past->on_other_hardware > 0) {
    result.notes.push_back(fmt::format("history leaves out {} with another GPU or number of nodes",
                                       counted(past->on_other_hardware, "run")));
  }
  const bool had_passed = result.verdict == Verdict::pass;
  for (const auto& metric : metrics) {
    for (auto& measured : result.metrics) {
      if (metric.follows_history && measured.name == metric.name)
        judge_metric(metric, reference_values(*past, metric), measured, result);
    }
  }
  run.only_regressed = had_passed && result.verdict == Verdict::fail;
  note_shifts(std::move(past->runs), metrics, run);
}

Expected<void> accept_level(const RunRecord& run) {
  if (run.is_compared()) return fail("a run of a comparison is no part of any history", "name another run", run.dir());
  if (run.result.verdict != Verdict::pass && !run.only_regressed)
    return fail("this run failed for more than its history", "name a run whose level is right", run.dir());
  return write_file_durably(acceptance_file(run), fmt::format("{}\n", microseconds_now()));
}

}  // namespace shunter
