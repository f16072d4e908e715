#pragma once

#include "base/process.hpp"
#include "bind/run_files.hpp"

namespace shunter {

/// A line of a run folder's exits.jsonl.
struct RankExit {
  int rank = 0;
  Exit exit;
  bool lost_peer = false;    ///< its last errors say that another rank had gone
  bool told_to_end = false;  ///< it got TERM
  std::string node{};
  double time = 0;
};

std::optional<RankExit> parse_rank_exit(std::string_view line);

/// An image's variable beats the host's, so a secret enters a container under this prefix too.
inline constexpr std::string_view secret_prefix = "SHUNTER_SECRET_";

/// `shunter rank` and `shunter-bind --supervise`: runs one rank through the wrapper, appends its output to the run's
/// log, and notes how it ended. Launchers mix their ranks' output and hide their exit statuses, each in its own way;
/// this works under all of them. `once` is for a command that is not a rank. Returns the status to exit with.
Expected<int> supervise_rank(const RunFiles& files, const std::string& wrapper_path, bool once, Environment env);

}  // namespace shunter
