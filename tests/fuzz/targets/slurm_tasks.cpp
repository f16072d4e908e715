#include "bind/identity.hpp"
#include "fuzz.hpp"

// Slurm's task lists, alone and among the rank variables of any launcher.
void shunter::fuzz(std::string_view text) {
  const Environment env = environment_in(text);
  const std::string_view list = env.text("SLURM_STEP_TASKS_PER_NODE");
  for (const int node : {0, 1, 5, 100'000}) {
    const auto count = slurm_count_at(list, node);
    if (!count) continue;
    require(*count >= 0, "no node has fewer than no tasks");
    require(slurm_count_at(fmt::format("7(x3),{}", list), node + 3) == count, "nodes in front only shift the rest");
  }

  const auto identity = identify(env);
  if (!identity || !*identity) return;
  const Identity& rank = **identity;
  require(rank.local_rank >= 0, "a local rank is not negative");
  require(!rank.local_size || rank.local_rank < *rank.local_size, "a local rank is below the local size");
}
