#include "rules/sandbox.hpp"

#include <algorithm>
#include <cstdlib>

#include "rules/expression.hpp"
#include "rules/lua_library.hpp"
#include "rules/lua_values.hpp"

namespace shunter {
namespace {

constexpr std::size_t most_bytes = 32 << 20;
constexpr int most_instructions = 1'000'000;
constexpr int instructions_per_tick = 100;
constexpr const char* marker_name = "_checked";
constexpr const char* table_type = "settings";

bool overflows(int operation, lua_Integer a, lua_Integer b) {
  lua_Integer result = 0;
  if (operation == LUA_OPMUL) return __builtin_mul_overflow(a, b, &result);
  return operation == LUA_OPADD ? __builtin_add_overflow(a, b, &result) : __builtin_sub_overflow(a, b, &result);
}

}  // namespace

Fault undeclared(std::string_view key, Facts& facts) {
  const auto dot = key.rfind('.');
  const std::string_view table = dot == std::string_view::npos ? "" : key.substr(0, dot);
  return {Fault::Kind::broken, fmt::format("there is no setting '{}'", excerpt(key, 80)),
          suggest(key.substr(dot + 1), facts.names_in(table),
                  "put text in quotes; 'shunter explain' lists a job's settings")};
}

Evaluator::Sandbox& Evaluator::Sandbox::of(lua_State* state) {
  return **static_cast<Sandbox**>(lua_getextraspace(state));
}

void* Evaluator::Sandbox::allocate(void* owner, void* block, std::size_t old_size, std::size_t size) {
  std::size_t& used = static_cast<Sandbox*>(owner)->bytes_;
  if (block == nullptr) old_size = 0;
  if (size > old_size && size - old_size > most_bytes - used) return nullptr;
  used += size - old_size;
  if (size > 0) return std::realloc(block, size);
  std::free(block);
  return nullptr;
}

/// Once `fault_` is set.
int Evaluator::Sandbox::stop(lua_State* state) {
  lua_pushnil(state);
  return lua_error(state);
}

void Evaluator::Sandbox::tick(lua_State* state, lua_Debug*) {
  Sandbox& self = of(state);
  if (self.ticks_++ == 0) self.first_tick_ = std::clock();
  // Few instructions can still take long, on large texts.
  if (self.ticks_ * instructions_per_tick < most_instructions && std::clock() - self.first_tick_ < CLOCKS_PER_SEC)
    return;
  self.fault_ = {Fault::Kind::broken,
                 fmt::format("it did not end within the limit of {} instructions or one second", most_instructions),
                 "look for an endless loop"};
  stop(state);
}

/// A table of settings is a userdata that holds its key and a dot.
void Evaluator::Sandbox::push_table(const std::string& prefix) {
  if (const auto known = tables_.find(prefix); known != tables_.end()) {
    lua_rawgeti(lua_, LUA_REGISTRYINDEX, known->second);
    return;
  }
  std::copy(prefix.begin(), prefix.end(), static_cast<char*>(lua_newuserdatauv(lua_, prefix.size(), 0)));
  luaL_setmetatable(lua_, table_type);
  lua_pushvalue(lua_, -1);
  const int reference = luaL_ref(lua_, LUA_REGISTRYINDEX);
  tables_.emplace(prefix, reference);
}

void Evaluator::Sandbox::note_read(const Json& value) const {
  if (reads_ != nullptr &&
      std::none_of(reads_->begin(), reads_->end(), [&](const Read& read) { return read.key == key_; }))
    reads_->push_back({key_, value});
}

int Evaluator::Sandbox::index(lua_State* state) {
  static const Json nil;
  Sandbox& self = of(state);
  std::size_t length = 0;
  const char* name = luaL_checklstring(state, 2, &length);
  const auto prefix_length = static_cast<std::size_t>(lua_rawlen(state, 1));
  if (prefix_length == 0) {
    lua_pushvalue(state, 2);
    if (lua_rawget(state, lua_upvalueindex(1)) != LUA_TNIL) return 1;
  }
  self.key_.assign(static_cast<const char*>(lua_touserdata(state, 1)), prefix_length).append(name, length);
  const Fact fact = self.facts_->find(self.key_);
  if (fact.state == Fact::State::table) {
    self.push_table(self.key_ += '.');
    return 1;
  }
  if (fact.state == Fact::State::value) {
    self.note_read(fact.value != nullptr ? *fact.value : nil);
    push_json(state, fact.value != nullptr ? *fact.value : nil);
    return 1;
  }
  self.fault_ = fact.state == Fact::State::unknown ? Fault{Fault::Kind::unknown, self.key_ + " is not known"}
                                                   : undeclared(self.key_, *self.facts_);
  return stop(state);
}

/// "a * marker" keeps a, and "marker * b" multiplies it by b.
int Evaluator::Sandbox::arithmetic(lua_State* state) {
  Sandbox& self = of(state);
  const bool is_first_half = lua_rawequal(state, 2, lua_upvalueindex(2)) != 0;
  lua_rawgeti(state, LUA_REGISTRYINDEX, self.operands_);
  lua_pushvalue(state, is_first_half ? 1 : 2);
  if (lua_type(state, -1) == LUA_TSTRING) lua_stringtonumber(state, lua_tostring(state, -1));
  if (lua_type(state, -1) != LUA_TNUMBER)
    return luaL_error(state, "attempt to do arithmetic on a %s value", luaL_typename(state, -1));
  if (is_first_half) {
    lua_rawseti(state, 3, ++self.operand_count_);
    lua_pushvalue(state, 2);
    return 1;
  }
  lua_rawgeti(state, 3, self.operand_count_--);
  lua_insert(state, -2);
  const auto operation = static_cast<int>(lua_tointeger(state, lua_upvalueindex(1)));
  if (lua_isinteger(state, -2) != 0 && lua_isinteger(state, -1) != 0 &&
      overflows(operation, lua_tointeger(state, -2), lua_tointeger(state, -1))) {
    self.fault_ = {Fault::Kind::overflow, "a whole number overflows 64 bits", "look for a size that is far too large"};
    return stop(state);
  }
  lua_arith(state, operation);
  return 1;
}

void Evaluator::Sandbox::call(const Function& function) {
  std::vector<Json> values;
  for (int i = 1; i <= lua_gettop(lua_); ++i) {
    auto value = json_at(lua_, i);
    if (!value) {
      fault_ = {Fault::Kind::broken, "a function was given something that is not a plain value"};
      return;
    }
    values.push_back(std::move(*value));
  }
  if (auto result = function(values)) {
    returned_ = std::move(*result);
  } else {
    fault_ = {Fault::Kind::values, result.error().message, result.error().hint};
  }
}

int Evaluator::Sandbox::call_defined(lua_State* state) {
  Sandbox& self = of(state);
  self.call(self.functions_[static_cast<std::size_t>(lua_tointeger(state, lua_upvalueindex(1)))]);
  if (self.fault_) return stop(state);
  push_json(state, self.returned_);
  return 1;
}

void Evaluator::Sandbox::add_marker() const {
  lua_newuserdatauv(lua_, 0, 0);
  lua_newtable(lua_);
  for (const auto& [event, operation] : {std::pair("__add", LUA_OPADD), {"__sub", LUA_OPSUB}, {"__mul", LUA_OPMUL}}) {
    lua_pushinteger(lua_, operation);
    lua_pushvalue(lua_, -3);
    lua_pushcclosure(lua_, arithmetic, 2);
    lua_setfield(lua_, -2, event);
  }
  lua_setmetatable(lua_, -2);
  lua_setfield(lua_, -2, marker_name);
}

Evaluator::Sandbox::Sandbox() {
  *static_cast<Sandbox**>(lua_getextraspace(lua_)) = this;
  push_safe_library(lua_, &pattern_steps_);
  add_marker();
  luaL_newmetatable(lua_, table_type);
  lua_pushvalue(lua_, -2);
  lua_pushcclosure(lua_, index, 1);
  lua_setfield(lua_, -2, "__index");
  lua_pop(lua_, 1);
  library_ = luaL_ref(lua_, LUA_REGISTRYINDEX);
  push_table("");
  globals_ = luaL_ref(lua_, LUA_REGISTRYINDEX);
  lua_newtable(lua_);
  operands_ = luaL_ref(lua_, LUA_REGISTRYINDEX);
}

Evaluator::Sandbox::~Sandbox() { lua_close(lua_); }

bool Evaluator::Sandbox::is_in_library(const std::string& name) const {
  lua_rawgeti(lua_, LUA_REGISTRYINDEX, library_);
  const bool found = lua_getfield(lua_, -1, name.c_str()) != LUA_TNIL;
  lua_pop(lua_, 2);
  return found;
}

/// From the error on top of the stack, which it removes.
tl::unexpected<Fault> Evaluator::Sandbox::take_error(int status, Fault::Kind kind, std::string hint) {
  std::string_view text = lua_type(lua_, -1) == LUA_TSTRING ? lua_tostring(lua_, -1) : "";
  if (text.starts_with(':')) text.remove_prefix(std::min(text.find(": ") + 2, text.size()));
  Fault found{kind, excerpt(text, 200), std::move(hint)};
  if (text.starts_with(too_much_work) || contains(text, "stack overflow")) found.kind = Fault::Kind::broken;
  if (status == LUA_ERRMEM)
    found = {Fault::Kind::broken, fmt::format("it needs more than the limit of {} MiB of memory", most_bytes >> 20),
             "look for a text or table that grows without end"};
  lua_pop(lua_, 1);
  return tl::make_unexpected(fault_.value_or(std::move(found)));
}

/// So that a full memory cannot end the program.
int Evaluator::Sandbox::keep_function(lua_State* state) {
  lua_pushinteger(state, luaL_ref(state, LUA_REGISTRYINDEX));
  return 1;
}

Answer<int> Evaluator::Sandbox::compile(const std::string& expression) {
  fault_.reset();
  if (const auto known = compiled_.find(expression); known != compiled_.end()) return known->second;
  const std::string source = fmt::format("return ({}\n)", with_marked_arithmetic(expression, marker_name));
  int status = luaL_loadbufferx(lua_, source.data(), source.size(), "=", "t");
  if (status == LUA_OK) {
    lua_rawgeti(lua_, LUA_REGISTRYINDEX, globals_);
    lua_setupvalue(lua_, -2, 1);
    lua_pushcfunction(lua_, keep_function);
    lua_insert(lua_, -2);
    status = lua_pcall(lua_, 1, 1, 0);
  }
  if (status != LUA_OK)
    return take_error(status, Fault::Kind::broken,
                      R"(it must be one Lua expression: == and ~= compare; and, or and not combine)");
  const auto reference = static_cast<int>(lua_tointeger(lua_, -1));
  lua_pop(lua_, 1);
  return compiled_[expression] = reference;
}

Answer<Json> Evaluator::Sandbox::value(const std::string& expression, Facts& facts, Reads* reads) {
  SHUNTER_TRY(const int function, compile(expression));
  facts_ = &facts;
  reads_ = reads;
  ticks_ = 0;
  pattern_steps_ = 0;
  operand_count_ = 0;
  lua_sethook(lua_, tick, LUA_MASKCOUNT, instructions_per_tick);
  lua_rawgeti(lua_, LUA_REGISTRYINDEX, function);
  const int status = lua_pcall(lua_, 0, 1, 0);
  if (status != LUA_OK)
    return take_error(status, Fault::Kind::values, "test for nil first, as in: vars.n ~= nil and vars.n > 1");
  auto result = json_at(lua_, -1);
  lua_pop(lua_, 1);
  if (result) return std::move(*result);
  return tl::make_unexpected(
      Fault{Fault::Kind::broken, "it gives no plain value", "name one setting, not a table of them"});
}

void Evaluator::Sandbox::define(const std::string& name, Function function) {
  lua_rawgeti(lua_, LUA_REGISTRYINDEX, library_);
  lua_pushinteger(lua_, static_cast<lua_Integer>(functions_.size()));
  lua_pushcclosure(lua_, call_defined, 1);
  lua_setfield(lua_, -2, name.c_str());
  lua_pop(lua_, 1);
  functions_.push_back(std::move(function));
}

}  // namespace shunter
