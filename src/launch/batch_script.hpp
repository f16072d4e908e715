#pragma once

#include "launch/commands.hpp"

namespace shunter {

/// A case, its folder and its launch.
struct PlannedRun {
  const Case* resolved;
  RunFolder folder;
  Launch launch;
};

struct BatchScript {
  std::string name;  ///< of the Slurm job
  std::string text;
  Strings options;  ///< those that shunter put into it
};

/// One Slurm job that runs the cases in order. It is as large as the largest, and as long as all together.
BatchScript batch_script(const std::vector<PlannedRun>& runs, const LaunchContext& context);

/// Fails if the cases ask for different things, so that no one job can hold them.
Expected<void> check_shared_job(const std::vector<PlannedRun>& runs);

}  // namespace shunter
