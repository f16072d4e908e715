#pragma once

#include "bind/watch_plan.hpp"

namespace shunter {

/// Appends from several nodes to one file are not safe on NFS. So each of the other nodes appends to NODE.log and
/// NODE.exits of its own, and one process copies their whole lines to the run's log and exits.
class NodeLogs {
 public:
  /// Goes on where an earlier process stopped.
  explicit NodeLogs(RunFiles files);

  /// Copies what is new, or much of it. Returns whether there was any.
  Expected<bool> merge();

  /// Copies the rest, and removes the nodes' files.
  Expected<void> finish();

 private:
  Expected<bool> merge_files(std::string_view suffix, const std::string& target);

  RunFiles files_;
  std::map<std::string, long> merged_;
};

}  // namespace shunter
