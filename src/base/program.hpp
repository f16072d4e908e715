#pragma once

#include "base/environment.hpp"
#include "base/error.hpp"

namespace shunter {

/// The exit statuses that `env` and the shells use.
inline constexpr int exit_cannot_run = 126;
inline constexpr int exit_not_found = 127;

/// Where the environment's PATH has a program of this name; a name with a slash is taken as it is.
/// The error of a missing one suggests a near name.
Expected<std::string> find_program(const std::string& name, const Environment& env);

/// Becomes the command. Returns only if that fails, with the status to exit with, having said why.
int exec_program(const Strings& command, const Environment& env, std::string_view speaker);

/// The absolute path of the running executable.
std::string own_path();
std::string host_name();

}  // namespace shunter
