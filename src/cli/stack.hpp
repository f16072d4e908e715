#pragma once

#include "cli/subcommand.hpp"

namespace shunter {

Subcommand stack_test_subcommand();
Subcommand stack_report_subcommand();

/// Runs on the node that builds: records what it is, and becomes `eb`.
Subcommand stack_step_subcommand();

}  // namespace shunter
