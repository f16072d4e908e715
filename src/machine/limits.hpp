#pragma once

#include <cstddef>

namespace shunter {

/// The most that Linux can be built for: NR_CPUS and MAX_NUMNODES.
inline constexpr int most_cpus = 8192;
inline constexpr int most_numa_nodes = 1024;

/// The most GPUs on one node, counting partitions and tiles, and the most NICs.
inline constexpr std::size_t most_devices = 1024;

}  // namespace shunter
