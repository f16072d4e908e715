#include "rules/lua_library.hpp"

#include <lua.hpp>

namespace shunter {
namespace {

constexpr const char* steps_key = "pattern steps";

int call_original(lua_State* lua) {
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_insert(lua, 1);
  lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
  return lua_gettop(lua);
}

/// Lua's matcher backtracks. At worst it tries every way to deal the text among the pattern's repetitions.
int guarded_match(lua_State* lua) {
  constexpr double most_steps = 2e8;
  std::size_t length = 0;
  std::size_t pattern_length = 0;
  luaL_checklstring(lua, 1, &length);
  const char* start = luaL_checklstring(lua, 2, &pattern_length);
  const std::string_view pattern(start, pattern_length);
  double steps = static_cast<double>(pattern.size()) * (pattern.starts_with('^') ? 1 : static_cast<double>(length));
  double repetitions = 1;
  bool in_set = false;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    const bool is_balance = c == '%' && pattern.substr(++i).starts_with('b');
    in_set = c == '[' || (in_set && c != ']');
    if (in_set) continue;
    if (c == '?') steps *= 2;
    if (c == '*' || c == '+' || c == '-' || is_balance) steps *= 1 + static_cast<double>(length) / ++repetitions;
  }
  lua_getfield(lua, LUA_REGISTRYINDEX, steps_key);
  double& total = *static_cast<double*>(lua_touserdata(lua, -1));
  lua_pop(lua, 1);
  total += steps;
  if (total > most_steps) return luaL_error(lua, "%s: its patterns could backtrack for too long", too_much_work.data());
  return call_original(lua);
}

int guarded_repeat(lua_State* lua) {
  constexpr lua_Integer most = 1 << 20;
  if (luaL_checkinteger(lua, 2) > most) return luaL_error(lua, "%s: too many copies of a text", too_much_work.data());
  return call_original(lua);
}

/// Copies the named members of the table at `from` to the one on top of the stack.
void copy(lua_State* lua, int from, std::initializer_list<const char*> names, lua_CFunction guard = nullptr) {
  for (const char* name : names) {
    lua_getfield(lua, from, name);
    if (guard != nullptr) lua_pushcclosure(lua, guard, 1);
    lua_setfield(lua, -2, name);
  }
}

int open_module(lua_State* lua, const char* name, lua_CFunction open) {
  luaL_requiref(lua, name, open, 0);
  lua_newtable(lua);
  return lua_absindex(lua, -2);
}

/// Puts the table on top of the stack into the library, behind a value that nothing can be assigned to.
void close_module(lua_State* lua, int library, const char* name) {
  lua_newuserdatauv(lua, 0, 0);
  lua_newtable(lua);
  lua_pushvalue(lua, -3);
  lua_setfield(lua, -2, "__index");
  lua_setmetatable(lua, -2);
  lua_setfield(lua, library, name);
  lua_settop(lua, library);
}

}  // namespace

void push_safe_library(lua_State* lua, double* steps) {
  lua_pushlightuserdata(lua, steps);
  lua_setfield(lua, LUA_REGISTRYINDEX, steps_key);
  const int base = open_module(lua, "_G", luaopen_base);
  copy(lua, base, {"tonumber", "tostring", "type", "ipairs", "pairs", "select"});
  lua_remove(lua, base);
  const int library = lua_gettop(lua);

  copy(lua, open_module(lua, "math", luaopen_math),
       {"abs", "ceil", "exp", "floor", "fmod", "huge", "log", "max", "maxinteger", "min", "mininteger", "pi", "sqrt",
        "tointeger", "type"});
  close_module(lua, library, "math");

  copy(lua, open_module(lua, "table", luaopen_table), {"concat", "insert", "sort", "unpack"});
  close_module(lua, library, "table");

  const int string = open_module(lua, "string", luaopen_string);
  copy(lua, string, {"byte", "char", "format", "len", "lower", "reverse", "sub", "upper"});
  copy(lua, string, {"find", "gmatch", "gsub", "match"}, guarded_match);
  copy(lua, string, {"rep"}, guarded_repeat);
  lua_pushliteral(lua, "");  // methods, as in name:lower(), come from the same table
  lua_getmetatable(lua, -1);
  lua_pushvalue(lua, -3);
  lua_setfield(lua, -2, "__index");
  lua_pop(lua, 2);
  close_module(lua, library, "string");
}

}  // namespace shunter
