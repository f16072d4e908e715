#pragma once

#include "bind/watch.hpp"
#include "run/observer.hpp"

namespace shunter {

/// Runs a set-up step on this machine unless its output is there. The output appears whole or not at all, and of
/// several callers one makes it while the others wait.
Expected<void> ensure_made(const SetupStep& step, const Environment& env, Interruptions& interruptions,
                           RunObserver& observer);

/// The step's command, with this as its ${output}.
Strings setup_command(const SetupStep& step, const std::string& output);

}  // namespace shunter
