#pragma once

#include "history/index.hpp"
#include "history/trend.hpp"
#include "judge/criteria.hpp"

namespace shunter {

/// How many of a case's latest runs are searched for a shift, and drawn in a report.
inline constexpr std::size_t runs_in_a_trend = 60;

/// One metric over the runs of one case.
struct MetricTrend {
  struct Point {
    std::string run;
    std::time_t started = 0;
    Verdict verdict = Verdict::pass;
    double value = 0;
    Measurement judged{};
  };

  std::string name;
  std::string unit{};
  bool higher_is_better = true;
  std::vector<Point> points{};  ///< oldest first
  std::optional<LevelShift> shift{};
};

/// Each metric of the last run, over these runs, which are oldest first. Runs that crashed, or had other hardware than
/// the last, give no point.
std::vector<MetricTrend> trends_of(const std::vector<RunRecord>& runs);

/// "throughput fell by 8.1% at run X, from 500 to 459.5, and has stayed there for 4 runs"; empty with no shift.
std::string describe_shift(const MetricTrend& trend);

/// Judges those of the metrics that follow history against the earlier runs under `root`. `run` gets references,
/// reasons and notes.
void judge_by_history(const std::string& root, const std::vector<Metric>& metrics, RunRecord& run);

/// Makes a run the first of its case's history, so that its level becomes the reference.
Expected<void> accept_level(const RunRecord& run);

}  // namespace shunter
