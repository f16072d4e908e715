#pragma once

#include "history/regression.hpp"
#include "report/curves.hpp"

// Pictures for the HTML report, as SVG that takes its colours from data/report.css.
namespace shunter {

/// A metric's samples in one run, against the bounds that were applied.
std::string samples_chart(const SampleCurve& curve, const Measurement& metric);

/// A metric over its case's runs, each against the bounds that it had.
std::string history_chart(const MetricTrend& trend);

/// Each arm's runs, median and interval, from the document of `compare --json`.
std::string comparison_chart(const Json& comparison);

}  // namespace shunter
