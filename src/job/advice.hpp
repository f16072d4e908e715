#pragma once

#include "job/layers.hpp"
#include "job/names.hpp"
#include "rules/evaluator.hpp"

// Settings that are well formed but probably not what the user meant.
namespace shunter {

/// What to write in place of a command that starts with a launcher or a binder; nothing for any other.
std::optional<std::string> advice_for_command(const std::vector<LateText>& command);

Strings warnings_for(const Case& resolved, const Source& job, Names& names);

/// Lua tells "B300" from "b300", so such a comparison would be false in silence. `reads` are the condition's.
void warn_of_letter_case(const Condition& condition, const Reads& reads, Strings& warnings);

}  // namespace shunter
