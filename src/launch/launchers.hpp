#pragma once

#include "launch/commands.hpp"
#include "launch/container.hpp"

// The command lines of srun, torchrun, mpirun and horovodrun.
namespace shunter {

/// The launcher's program: launch.program, or its own name.
std::string launcher_program(const Case& resolved, Venue venue);

/// Gives a launch that has its variables and limits the commands that start its preflight and its supervisors.
void add_commands(const Case& resolved, const RunFolder& folder, const LaunchContext& context,
                  const std::map<std::string, LateText>& variables, const ContainerEntry& container, Launch& launch);

}  // namespace shunter
