#pragma once

#include "base/json.hpp"

struct lua_State;

namespace shunter {

void push_json(lua_State* lua, const Json& value);

/// Nothing for a function, a table of settings, or a table that is too deep or large. It raises no Lua error.
std::optional<Json> json_at(lua_State* lua, int index);

}  // namespace shunter
