#include "rules/lua_values.hpp"

#include <lua.hpp>

namespace shunter {
namespace {

constexpr int deepest = 16;

std::optional<Json> convert(lua_State* lua, int index, int depth, long& budget);

std::optional<Json> convert_table(lua_State* lua, int index, int depth, long& budget) {
  if (depth == deepest || lua_checkstack(lua, 4) == 0) return std::nullopt;
  Json list = Json::array();
  for (lua_Integer i = 1; i <= static_cast<lua_Integer>(lua_rawlen(lua, index)); ++i) {
    lua_rawgeti(lua, index, i);
    auto item = convert(lua, lua_gettop(lua), depth + 1, budget);
    lua_pop(lua, 1);
    if (!item) return std::nullopt;
    list.push(std::move(*item));
  }
  if (!list.items().empty()) return list;
  Json object = Json::object();
  for (lua_pushnil(lua); lua_next(lua, index) != 0; lua_pop(lua, 1)) {
    budget -= static_cast<long>(object.keys().size());
    auto member = lua_type(lua, -2) == LUA_TSTRING ? convert(lua, lua_gettop(lua), depth + 1, budget) : std::nullopt;
    if (!member) {
      lua_pop(lua, 2);
      return std::nullopt;
    }
    object.set(lua_tostring(lua, -2), std::move(*member));
  }
  return object.keys().empty() ? list : object;
}

std::optional<Json> convert(lua_State* lua, int index, int depth, long& budget) {
  budget -= static_cast<long>(sizeof(Json));
  if (budget < 0) return std::nullopt;
  switch (lua_type(lua, index)) {
    case LUA_TNIL: return Json();
    case LUA_TBOOLEAN: return Json(lua_toboolean(lua, index) != 0);
    case LUA_TNUMBER:
      return lua_isinteger(lua, index) != 0 ? Json(lua_tointeger(lua, index)) : Json(lua_tonumber(lua, index));
    case LUA_TSTRING: {
      std::size_t length = 0;
      const char* text = lua_tolstring(lua, index, &length);
      budget -= static_cast<long>(length);
      return Json(std::string(text, length));
    }
    case LUA_TTABLE: return convert_table(lua, index, depth, budget);
    default: return std::nullopt;
  }
}

}  // namespace

void push_json(lua_State* lua, const Json& value) {
  switch (value.kind()) {
    case Json::Kind::null: return lua_pushnil(lua);
    case Json::Kind::boolean: return lua_pushboolean(lua, value.is_true() ? 1 : 0);
    case Json::Kind::integer: return lua_pushinteger(lua, value.integer());
    case Json::Kind::number: return lua_pushnumber(lua, value.number());
    case Json::Kind::text: lua_pushlstring(lua, value.text().data(), value.text().size()); return;
    default: break;
  }
  luaL_checkstack(lua, 3, "a value is nested too deeply");
  lua_newtable(lua);
  for (std::size_t i = 0; i < value.items().size(); ++i) {
    push_json(lua, value.items()[i]);
    if (value.kind() == Json::Kind::array) {
      lua_rawseti(lua, -2, static_cast<lua_Integer>(i) + 1);
    } else {
      lua_setfield(lua, -2, value.keys()[i].c_str());
    }
  }
}

std::optional<Json> json_at(lua_State* lua, int index) {
  long budget_bytes = 16 << 20;
  return convert(lua, lua_absindex(lua, index), 0, budget_bytes);
}

}  // namespace shunter
