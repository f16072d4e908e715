#pragma once

#include "base/process.hpp"
#include "history/run_folder.hpp"

namespace shunter {

/// A line of a run folder's exits.jsonl.
struct RankExit {
  int rank = 0;
  Exit exit;
  bool lost_peer = false;  ///< its last errors say that another rank had gone
};

std::optional<RankExit> parse_rank_exit(std::string_view line);

/// `shunter rank`: runs one rank through the wrapper, appends its output to the run's log, and notes how it
/// ended. Launchers mix their ranks' output and hide their exit statuses, each in its own way; this works
/// under all of them. `once` is for a command that is not a rank. Returns the status to exit with.
Expected<int> supervise_rank(const RunFolder& folder, const std::string& wrapper_path, bool once,
                             const Environment& env);

}  // namespace shunter
