#pragma once

#include "base/id_set.hpp"

// The kernel's affinity and memory-policy calls, with no libnuma. Setters return 0 or an errno.
namespace shunter::kernel {

/// The numbers of linux/mempolicy.h.
enum class MemMode { system_default = 0, preferred = 1, bind = 2, interleave = 3, local = 4, preferred_many = 5 };

struct MemPolicy {
  MemMode mode = MemMode::system_default;
  IdSet nodes{};
};

/// Process 0 is the calling thread.
std::optional<IdSet> affinity(int pid = 0);
int set_affinity(const IdSet& cpus);

/// The most that the calling thread may widen its affinity to: its cpuset.
std::optional<IdSet> affinity_limit();

std::optional<MemPolicy> mem_policy();

/// The kernel silently drops nodes that have no memory or lie outside the cpuset, and refuses only if none is left.
int set_mem_policy(const MemPolicy& policy);

/// "preferred:0"
std::string describe(const MemPolicy& policy);

}  // namespace shunter::kernel
