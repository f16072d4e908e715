#pragma once

#include "base/environment.hpp"
#include "base/error.hpp"

namespace shunter {

enum class RankSource {
  option,
  torchrun,
  deepspeed,
  local,
  variables,
  horovod,
  openmpi,
  mvapich,
  mpich,
  mpi,
  pals,
  jsrun,
  flux,
  srun
};

/// Which rank this process is, according to one launcher.
struct Identity {
  RankSource source = RankSource::option;
  int local_rank = 0;
  std::optional<int> local_size{};  ///< some launchers do not say
  std::optional<int> rank{};
  std::optional<int> world_size{};
  std::string_view variable{};  ///< the one that gave the local rank
};

/// The word of the innermost launcher; nothing for a process that is no rank, such as a batch script.
Expected<std::optional<Identity>> identify(const Environment& env);

std::string_view name_of(RankSource source);

/// Removes what an outer launcher said of ranks, before a new launch. Slurm's variables stay: they
/// describe the allocation too, and never outrank another launcher's.
void forget_rank(Environment& env);

/// An item of a Slurm count list, in which "2(x3),1" means 2,2,2,1. Nothing at or after a damaged item.
std::optional<int> slurm_count_at(std::string_view list, int position);

}  // namespace shunter
