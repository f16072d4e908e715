#pragma once

#include "bind/running_ranks.hpp"

namespace shunter {

/// Something that slows a running job, and its cure.
struct Finding {
  std::string kind;  ///< remote-cpus, remote-memory, shared-cores or one-cpu
  std::vector<int> pids;
  std::string message;
  std::string fix;
};

std::vector<Finding> audit(const Machine& machine, const std::vector<RunningRank>& ranks);

}  // namespace shunter
