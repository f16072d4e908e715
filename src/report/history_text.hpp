#pragma once

#include "history/diff.hpp"
#include "history/regression.hpp"

// Runs for a terminal, and as JSON and CSV. Lists of runs are newest first.
namespace shunter {

/// One block for each value, from the lowest to the highest.
std::string sparkline(const std::vector<double>& values);

/// A table and sparklines for each case, the most recent case last.
std::string history_text(const std::vector<RunRecord>& runs);

/// {"runs", "shifts"}
Json history_json(const std::vector<RunRecord>& runs);

/// One row for each metric of each run.
std::string history_csv(const std::vector<RunRecord>& runs);

std::string diff_text(const RunDiff& diff);

}  // namespace shunter
