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

inline constexpr std::string_view bind_summary = "Bind this rank and run a program (the same as shunter-bind)";

/// "shunter run JOB... [OPTIONS]"
std::string usage_of(const Subcommand& command);

/// "-q, --quiet" or "--site SITE"
std::string spelling_of(const Parameter& parameter);

}  // namespace shunter
