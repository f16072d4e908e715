#pragma once

#include "bind/secrets.hpp"
#include "bind/watch.hpp"
#include "launch/context.hpp"

namespace shunter {

struct Command {
  Strings words;
  EnvChanges env{};           ///< over the launch's shared changes
  std::optional<int> rank{};  ///< none for a launcher, which starts the ranks itself
};

/// How a case is started. Each rank is a supervisor, which starts shunter-bind with `rank_arguments`; those travel
/// in a file, because launchers rewrite arguments.
struct Launch {
  Venue venue = Venue::here;
  EnvChanges env;
  std::vector<Command> commands;  ///< under Slurm there is one
  Strings rank_arguments;
  WatchPlan watch;
  std::map<std::string, std::string> files;  ///< to be written first, by path
  Strings directives;                        ///< the #SBATCH lines of the case's own script
  bool loses_path = false;                   ///< a script's --export keeps the caller's PATH from the job
};

Checked<Launch> plan_launch(const Case& resolved, const RunFolder& folder, const LaunchContext& context);

/// The caller's variables without those that would mislead the launch, and with the case's secrets.
Environment inherited_environment(const Case& resolved, const LaunchContext& context);

/// The case's own secrets, and those that it inherits from the caller.
SecretValues secrets_of(const Case& resolved, const Environment& caller);

/// The commands of a launch that shunter watches itself, each with its whole environment.
Expected<std::vector<Watched>> processes_of(const Case& resolved, const Launch& launch, const LaunchContext& context);

/// Shell lines that set up the launch's modules and variables. They name secrets but hold none.
std::string environment_lines(const Case& resolved, const Launch& launch, const LaunchContext& context);

/// A comment that shows what each supervisor runs.
std::string rank_comment(const Launch& launch);

/// The launch as shell lines, for --dry-run and the run folder.
std::string describe(const Case& resolved, const Launch& launch, const LaunchContext& context);

/// Everything that would keep the case from starting in a folder like this one.
Errors check_launch(const Case& resolved, const RunFolder& folder, const LaunchContext& context,
                    const Machine& machine);

/// What is likely to go wrong, but may be meant.
Strings launch_warnings(const Case& resolved, const LaunchContext& context);

}  // namespace shunter
