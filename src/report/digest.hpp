#pragma once

#include "history/regression.hpp"

namespace shunter {

/// A run, with its case's history up to it.
struct ReportedRun {
  RunRecord run;
  std::vector<MetricTrend> trends{};
};

/// What a report is about.
struct RunDigest {
  std::vector<ReportedRun> runs;    ///< failures first
  std::vector<Json> comparisons{};  ///< documents of `compare --json`, newest first
  Strings notes{};                  ///< what the report leaves out
};

/// "3 of 4 cases passed"
std::string headline(const RunDigest& digest);

/// "+1.2%" against the reference; empty without one.
std::string deviation_text(const Measurement& metric);

/// A failure's diagnosed cause in one line; empty if it has none.
std::string cause_summary(const Json& cause);

/// The run's notes, and the shifts that those do not already name.
Strings remarks_on(const ReportedRun& reported);

/// One page that needs no network and runs no script. It reads the runs' logs and placements.
std::string html_report(const RunDigest& digest);

/// For a pull request.
std::string markdown_report(const RunDigest& digest);

/// The columns of ReFrame's performance log, with one line for each run.
std::string perflog_text(const std::vector<RunRecord>& runs);

/// Bencher's metric format: {CASE: {METRIC: {"value"}}}.
Json bencher_json(const std::vector<RunRecord>& runs);

}  // namespace shunter
