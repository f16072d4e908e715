#pragma once

#include "rules/evaluator.hpp"

namespace shunter {

/// Lua tells "B300" from "b300", and "8" from 8, so such a comparison would be false in silence. Adds a warning for
/// each. `reads` are what the expression read.
void warn_of_near_misses(const std::string& expression, const std::string& origin, const Reads& reads,
                         Strings& warnings);

}  // namespace shunter
