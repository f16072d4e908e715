#pragma once

#include "cli/subcommand.hpp"

// The subcommands that are about shunter itself.
namespace shunter {

Subcommand doctor_subcommand();
Subcommand schema_subcommand();
Subcommand completion_subcommand();
Subcommand manual_subcommand();

/// In the order of `shunter --help`, with those that are not listed. `bind` parses its own words and is not among them.
Subcommands all_subcommands();

}  // namespace shunter
