#include "job/schema.hpp"

namespace shunter {

std::vector<KeySpec> launch_keys() {
  using enum KeyType;
  constexpr auto either = KeyHome::either;
  return {
      {"launch.launcher", choice, either, "", "local torchrun mpirun none srun horovodrun"},
      {"launch.mpi", choice, either, "", "pmix pmi2"},
      {"launch.program", text},
      {"launch.args", texts},
      {"launch.grace", duration, either, "5s"},
      {"slurm.partition", text},
  };
}

}  // namespace shunter
