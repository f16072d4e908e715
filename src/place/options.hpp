#pragma once

#include <span>

#include "base/error.hpp"
#include "base/id_set.hpp"
#include "base/text.hpp"

namespace shunter {

enum class CpuMode { exclusive, numa, package, none, lists };
enum class MemMode { preferred, bind, local, interleave, host, none };
enum class VisibleMode { all, own };
enum class NumaFrom { gpu, rank, visible };
enum class NicMode { none, ucx, libfabric };

/// How the user wants ranks placed. The same options serve the wrapper, `plan` and a job's [bind] table.
struct Placement {
  CpuMode cpus = CpuMode::exclusive;
  std::vector<IdSet> cpu_lists{};
  MemMode mem = MemMode::preferred;
  VisibleMode visible = VisibleMode::all;
  int gpus_per_rank = 1;
  std::vector<int> gpu_order{};
  NumaFrom numa_from = NumaFrom::gpu;
  bool priority_cores = false;
  bool priority_list_is_demand = false;  ///< a list given to --priority-cores, not a fact about the site
  IdSet priority_cpus{};
  NicMode nic = NicMode::none;

  // An explicit choice outranks what a launcher left behind; a default does not.
  bool cpus_given = false;
  bool mem_given = false;
};

struct PlacementOption {
  std::string_view name;  ///< without the dashes
  std::string_view value_name;
  std::string_view default_value;
  std::string_view help;
  Expected<void> (*set)(Placement&, std::string_view value);
};

std::span<const PlacementOption> placement_options();
const PlacementOption* find_placement_option(std::string_view name);

/// The most ranks on one node.
inline constexpr int most_local_ranks = 4096;

std::string_view name_of(MemMode mode);

}  // namespace shunter
