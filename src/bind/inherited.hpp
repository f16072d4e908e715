#pragma once

#include "base/id_set.hpp"
#include "bind/identity.hpp"
#include "machine/sysroot.hpp"

// What a launcher has already done to a rank: bound it to CPUs, or given it GPUs of its own.
namespace shunter {

struct Masks {
  IdSet online;
  IdSet inherited;
  std::optional<IdSet> limit{};     ///< the cpuset; unknown under --sysroot, where nothing is widened
  std::optional<IdSet> launcher{};  ///< the affinity of the process that started the ranks
};

/// Asks the live kernel for the limit and the launcher's mask, where they could matter.
Masks read_masks(const Sysroot& root, const Identity& identity, IdSet online, IdSet inherited);

struct CpuGrant {
  IdSet cpus;
  bool is_per_rank = false;  ///< else the node's ranks all have it, and divide it
  std::string note{};
  std::vector<int> sharers{};  ///< if only some of the ranks have it
};

/// How firmly the user chose CPUs: a mode outranks srun's own masks, and named CPUs or nodes outrank any mask.
enum class Insistence { none, mode, named };

/// The CPUs to plan within.
CpuGrant grant_cpus(const Identity& identity, const Environment& env, const Masks& masks, Insistence insistence);

/// Whether the launcher gave each rank different GPUs, so that what this one sees says nothing of the others.
/// Under a scheduler that can do so, as many GPUs as the ranks see together are taken as proof.
bool has_private_gpus(const Identity& identity, const Environment& env, std::size_t visible, std::size_t on_node);

}  // namespace shunter
