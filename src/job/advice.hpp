#pragma once

#include "job/layers.hpp"
#include "job/names.hpp"

// Settings that are well formed but probably not what the user meant.
namespace shunter {

/// What to write in place of a command that starts with a launcher or a binder; nothing for any other.
std::optional<std::string> advice_for_command(const std::vector<LateText>& command);

Strings warnings_for(const Case& resolved, const Source& job, Names& names);

}  // namespace shunter
