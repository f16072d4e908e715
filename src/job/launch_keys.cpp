#include "job/schema.hpp"

namespace shunter {

std::vector<KeySpec> launch_keys() {
  using enum KeyType;
  constexpr auto either = KeyHome::either;
  constexpr bool takes_run_dir = true;
  return {
      {"launch.launcher", choice, either, "", "local torchrun mpirun none srun horovodrun"},
      {"launch.mpi", choice, either, "", "pmix pmi2 cray_shasta none"},
      {"launch.program", text},
      {"launch.args", texts},
      {"launch.grace", duration, either, "5s"},
      {"launch.modules", texts},
      {"launch.uenv", text},
      {"launch.view", text},
      {"launch.stall_limit", duration},
      {"launch.progress", text},
      {"launch.retries", natural},
      {"launch.signatures", texts},
      {"slurm.account", text},
      {"slurm.partition", text},
      {"slurm.qos", text},
      {"slurm.reservation", text},
      {"slurm.constraint", text},
      {"slurm.gres", text},
      {"slurm.segment", count},
      {"slurm.exclusive", flag},
      {"slurm.nodelist", text},
      {"slurm.cpus_per_node", count},
      {"slurm.options", texts},
      {"slurm.confirm_limit", duration},
      {"container.engine", choice, either, "", "none pyxis edf apptainer"},
      {"container.image", text},
      {"container.mounts", texts, either, "", "", takes_run_dir},
      {"container.workdir", text, either, "", "", takes_run_dir},
      {"container.args", texts},
      {"container.annotations.**", scalar},
      {"tuner.table", text},
      {"tuner.record", flag},
  };
}

}  // namespace shunter
