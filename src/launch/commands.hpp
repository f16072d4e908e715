#pragma once

#include "history/run_folder.hpp"

namespace shunter {

/// The programs and numbers that a launch needs besides its case.
struct LaunchContext {
  Environment env;
  std::string shunter_path;
  std::string wrapper_path;
  int port = 0;
  bool is_root = false;
};

struct Command {
  Strings words;
  EnvChanges env;             ///< over the launch's shared changes
  std::optional<int> rank{};  ///< none for a launcher, which starts the ranks itself
};

/// The processes that run a case on this machine. Each rank is `shunter rank`, which starts shunter-bind
/// with `rank_arguments`; those travel in a file, because launchers rewrite arguments.
struct Launch {
  EnvChanges env;
  std::vector<Command> commands;
  Strings rank_arguments;
  int ranks = 1;
};

Launch plan_launch(const Case& resolved, const RunFolder& folder, const LaunchContext& context);

/// The full environment of one of a launch's commands, secrets included.
Environment environment_for(const Case& resolved, const Launch& launch, const Command& command,
                            const LaunchContext& context);

/// The launch as shell lines, for --dry-run and the run folder. It names secrets but holds none.
std::string describe(const Case& resolved, const Launch& launch, const LaunchContext& context);

/// Everything that would keep the case from starting on this machine.
Errors check_launch(const Case& resolved, const LaunchContext& context, const Machine& machine);

}  // namespace shunter
