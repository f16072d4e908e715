#pragma once

#include "rules/evaluator.hpp"

struct lua_State;

namespace shunter {

/// Leaves on the stack a table with all that expressions may use of Lua's own library. Nothing in it reaches outside
/// the state, can be changed, or runs for long where the instruction count cannot see it.
/// String patterns add their cost to `steps`, and fail once it is too much.
void push_safe_library(lua_State* lua, double* steps);

/// The start of the message of a library function that refuses to do so much work.
inline constexpr std::string_view too_much_work = "too much work";

/// has, one_of, count_true, truthy, nearest_multiples and nearest_divisors.
void define_helpers(Evaluator& evaluator);

}  // namespace shunter
