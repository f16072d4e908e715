#pragma once

#include "base/environment.hpp"

namespace shunter {

/// As with `env`, so that it is not taken for the program's own status.
inline constexpr int exit_wrapper_error = 125;

/// All of shunter-bind. Unless it only prints, it returns only on failure.
int run_wrapper(Strings words, bool called_as_gpurun, Environment env);

}  // namespace shunter
