#pragma once

#include "cli/subcommand.hpp"

namespace shunter {

inline constexpr std::string_view bind_summary = "Bind this rank and run a program (the same as shunter-bind)";

/// "shunter run JOB... [OPTIONS]"
std::string usage_of(const Subcommand& command);

/// "-q, --quiet" or "--site SITE"
std::string spelling_of(const Parameter& parameter);

/// What `shunter --help` prints.
std::string overview(const Subcommands& all);

/// For a word such as "tune" that only begins the names of commands.
std::string group_help(const std::string& name, const Subcommands& group);

/// `related` are the commands whose names begin with this one's.
std::string command_help(const Subcommand& command, const Subcommands& related);

}  // namespace shunter
