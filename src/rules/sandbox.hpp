#pragma once

#include <ctime>
#include <lua.hpp>
#include <unordered_map>

#include "rules/evaluator.hpp"

namespace shunter {

/// The Lua state behind an Evaluator, with its limits and its view of the facts.
/// Lua leaves its C functions by longjmp, so those here hold nothing that has a destructor while they call Lua:
/// what they need lives in this object.
struct Evaluator::Sandbox {
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  void define(const std::string& name, Function function);
  [[nodiscard]] bool is_in_library(const std::string& name) const;

  /// Gives the function's place in Lua's registry.
  Answer<int> compile(const std::string& expression);
  Answer<Json> value(const std::string& expression, Facts& facts, Reads* reads);

 private:
  // What Lua calls.
  static void* allocate(void* owner, void* block, std::size_t old_size, std::size_t size);
  static void tick(lua_State* state, lua_Debug*);
  static int index(lua_State* state);
  static int arithmetic(lua_State* state);
  static int call_defined(lua_State* state);
  static int keep_function(lua_State* state);

  static Sandbox& of(lua_State* state);
  static int stop(lua_State* state);
  void push_table(const std::string& prefix);
  void note_read(const Json& value) const;
  void call(const Function& function);
  void add_marker() const;
  tl::unexpected<Fault> take_error(int status, Fault::Kind kind, std::string hint);

  std::size_t bytes_ = 0;
  lua_State* lua_ = lua_newstate(allocate, this);
  int library_ = LUA_NOREF;
  int globals_ = LUA_NOREF;
  int operands_ = LUA_NOREF;
  std::unordered_map<std::string, int> compiled_;
  std::unordered_map<std::string, int> tables_;
  std::vector<Function> functions_;

  // Of the evaluation under way.
  Facts* facts_ = nullptr;
  Reads* reads_ = nullptr;
  std::optional<Fault> fault_;
  int ticks_ = 0;
  double pattern_steps_ = 0;
  std::clock_t first_tick_ = 0;
  lua_Integer operand_count_ = 0;
  std::string key_;
  Json returned_;
};

/// The fault of a name that is no setting, with a near one that is.
Fault undeclared(std::string_view key, Facts& facts);

}  // namespace shunter
