#pragma once

#include "history/diff.hpp"
#include "history/regression.hpp"

// Runs and comparisons for a terminal, and as JSON and CSV. Lists of runs are newest first.
namespace shunter {

/// One block for each value, from the lowest to the highest.
std::string sparkline(const std::vector<double>& values);

/// "52265.5 tokens/s", or "no value".
std::string measurement_text(const Measurement& metric);

/// A table and sparklines for each case, the most recent case last.
std::string history_text(const std::vector<RunRecord>& runs);

/// {"runs", "shifts"}
Json history_json(const std::vector<RunRecord>& runs);

/// One row for each metric of each run.
std::string history_csv(const std::vector<RunRecord>& runs);

std::string diff_text(const RunDiff& diff);

/// These take the document of `compare --json`. The first row is the heading.
std::vector<Strings> comparison_rows(const Json& comparison);
std::string comparison_title(const Json& comparison);
Strings comparison_caveats(const Json& comparison);
std::string comparison_text(const Json& comparison);

}  // namespace shunter
