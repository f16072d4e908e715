#pragma once

#include "history/run_record.hpp"

namespace shunter {

/// Something that two runs did not have in common.
struct RunDifference {
  std::string section;  ///< "run", "versions", "settings" or "placement"
  std::string key;
  Json a;  ///< null if the run has none
  Json b;
};

struct RunDiff {
  RunRecord a;
  RunRecord b;
  std::vector<RunDifference> differences{};
};

Expected<RunDiff> diff_runs(const std::string& dir_a, const std::string& dir_b);

/// {NAME: {"a", "b", "unit", "ratio"}} for the metrics of either run.
Json compared_metrics(const RunDiff& diff);
Json to_json(const RunDiff& diff);

}  // namespace shunter
