#pragma once

#include "bind/identity.hpp"
#include "machine/machine.hpp"
#include "machine/sysroot.hpp"

namespace shunter {

/// A rank of a running job, as /proc shows it.
struct RunningRank {
  int pid = 0;
  std::string name{};
  std::optional<Identity> identity{};
  IdSet cpus{};
  std::optional<std::map<int, std::uint64_t>> bytes_by_node{};  ///< of its own (anonymous) memory
  std::vector<std::size_t> gpus{};                              ///< in Machine::gpus
  bool gpu_is_open = false;                                     ///< else it is inferred from the environment
  bool xnack = false;
};

/// The ranks at or below these processes; a process with none below it counts as one.
/// With no ids, every rank on the node whose environment can be read, apart from this process's ancestors.
Expected<std::vector<RunningRank>> find_running_ranks(const Sysroot& root, const Machine& machine,
                                                      const std::vector<int>& pids);

/// Anonymous memory on each node, from the text of /proc/PID/numa_maps.
std::map<int, std::uint64_t> anonymous_bytes(std::string_view numa_maps);

}  // namespace shunter
