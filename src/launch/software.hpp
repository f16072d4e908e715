#pragma once

#include "launch/context.hpp"

// Environment modules and uenv.
namespace shunter {

/// Lines for bash that load the case's modules, or exit; empty if it has none.
std::string module_lines(const Case& resolved);

/// The environment as those lines leave it.
Expected<Environment> load_modules(const Case& resolved, const Environment& env);

/// The options of srun and sbatch that mount the case's uenv.
Strings uenv_options(const Case& resolved);

/// What goes before a command that Slurm does not start, to the same end.
Strings uenv_prefix(const Case& resolved);

void check_software(const Case& resolved, Errors& errors);

}  // namespace shunter
