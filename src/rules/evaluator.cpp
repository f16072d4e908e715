#include "rules/evaluator.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <lua.hpp>
#include <unordered_map>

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

Fault undeclared(std::string_view key, Facts& facts) {
  const auto dot = key.rfind('.');
  const std::string_view table = dot == std::string_view::npos ? "" : key.substr(0, dot);
  return {Fault::Kind::broken, fmt::format("there is no setting '{}'", excerpt(key, 80)),
          suggest(key.substr(dot + 1), facts.names_in(table),
                  "put text in quotes; 'shunter explain' lists a job's settings")};
}

bool overflows(int operation, lua_Integer a, lua_Integer b) {
  lua_Integer result = 0;
  if (operation == LUA_OPMUL) return __builtin_mul_overflow(a, b, &result);
  return operation == LUA_OPADD ? __builtin_add_overflow(a, b, &result) : __builtin_sub_overflow(a, b, &result);
}

}  // namespace

/// Lua leaves its C functions by longjmp, so those here hold nothing that has a destructor while they call Lua:
/// what they need lives in this object.
struct Evaluator::Sandbox {
  std::size_t bytes = 0;
  lua_State* lua = lua_newstate(allocate, this);
  int library = LUA_NOREF;
  int globals = LUA_NOREF;
  int operands = LUA_NOREF;
  std::unordered_map<std::string, int> compiled;
  std::unordered_map<std::string, int> tables;
  std::vector<Function> functions;

  // Of the evaluation under way.
  Facts* facts = nullptr;
  Reads* reads = nullptr;
  std::optional<Fault> fault;
  int ticks = 0;
  double pattern_steps = 0;
  std::clock_t first_tick = 0;
  lua_Integer operand_count = 0;
  std::string key;
  Json returned;

  static Sandbox& of(lua_State* state) { return **static_cast<Sandbox**>(lua_getextraspace(state)); }

  static void* allocate(void* owner, void* block, std::size_t old_size, std::size_t size) {
    std::size_t& used = static_cast<Sandbox*>(owner)->bytes;
    if (block == nullptr) old_size = 0;
    if (size > old_size && size - old_size > most_bytes - used) return nullptr;
    used += size - old_size;
    if (size > 0) return std::realloc(block, size);
    std::free(block);
    return nullptr;
  }

  /// Once `fault` is set.
  static int stop(lua_State* state) {
    lua_pushnil(state);
    return lua_error(state);
  }

  static void tick(lua_State* state, lua_Debug*) {
    Sandbox& self = of(state);
    if (self.ticks++ == 0) self.first_tick = std::clock();
    // Few instructions can still take long, on large texts.
    if (self.ticks * instructions_per_tick < most_instructions && std::clock() - self.first_tick < CLOCKS_PER_SEC)
      return;
    self.fault = {Fault::Kind::broken,
                  fmt::format("it did not end within the limit of {} instructions or one second", most_instructions),
                  "look for an endless loop"};
    stop(state);
  }

  /// A table of settings is a userdata that holds its key and a dot.
  void push_table(const std::string& prefix) {
    if (const auto known = tables.find(prefix); known != tables.end()) {
      lua_rawgeti(lua, LUA_REGISTRYINDEX, known->second);
      return;
    }
    std::copy(prefix.begin(), prefix.end(), static_cast<char*>(lua_newuserdatauv(lua, prefix.size(), 0)));
    luaL_setmetatable(lua, table_type);
    lua_pushvalue(lua, -1);
    const int reference = luaL_ref(lua, LUA_REGISTRYINDEX);
    tables.emplace(prefix, reference);
  }

  void note_read(const Json& value) const {
    if (reads != nullptr &&
        std::none_of(reads->begin(), reads->end(), [&](const Read& read) { return read.key == key; }))
      reads->push_back({key, value});
  }

  static int index(lua_State* state) {
    static const Json nil;
    Sandbox& self = of(state);
    std::size_t length = 0;
    const char* name = luaL_checklstring(state, 2, &length);
    const auto prefix_length = static_cast<std::size_t>(lua_rawlen(state, 1));
    if (prefix_length == 0) {
      lua_pushvalue(state, 2);
      if (lua_rawget(state, lua_upvalueindex(1)) != LUA_TNIL) return 1;
    }
    self.key.assign(static_cast<const char*>(lua_touserdata(state, 1)), prefix_length).append(name, length);
    const Fact fact = self.facts->find(self.key);
    if (fact.state == Fact::State::table) {
      self.push_table(self.key += '.');
      return 1;
    }
    if (fact.state == Fact::State::value) {
      self.note_read(fact.value != nullptr ? *fact.value : nil);
      push_json(state, fact.value != nullptr ? *fact.value : nil);
      return 1;
    }
    self.fault = fact.state == Fact::State::unknown ? Fault{Fault::Kind::unknown, self.key + " is not known"}
                                                    : undeclared(self.key, *self.facts);
    return stop(state);
  }

  /// "a * marker" keeps a, and "marker * b" multiplies it by b.
  static int arithmetic(lua_State* state) {
    Sandbox& self = of(state);
    const bool is_first_half = lua_rawequal(state, 2, lua_upvalueindex(2)) != 0;
    lua_rawgeti(state, LUA_REGISTRYINDEX, self.operands);
    lua_pushvalue(state, is_first_half ? 1 : 2);
    if (lua_type(state, -1) == LUA_TSTRING) lua_stringtonumber(state, lua_tostring(state, -1));
    if (lua_type(state, -1) != LUA_TNUMBER)
      return luaL_error(state, "attempt to do arithmetic on a %s value", luaL_typename(state, -1));
    if (is_first_half) {
      lua_rawseti(state, 3, ++self.operand_count);
      lua_pushvalue(state, 2);
      return 1;
    }
    lua_rawgeti(state, 3, self.operand_count--);
    lua_insert(state, -2);
    const auto operation = static_cast<int>(lua_tointeger(state, lua_upvalueindex(1)));
    if (lua_isinteger(state, -2) != 0 && lua_isinteger(state, -1) != 0 &&
        overflows(operation, lua_tointeger(state, -2), lua_tointeger(state, -1))) {
      self.fault = {Fault::Kind::overflow, "a whole number overflows 64 bits", "look for a size that is far too large"};
      return stop(state);
    }
    lua_arith(state, operation);
    return 1;
  }

  void call(const Function& function) {
    std::vector<Json> values;
    for (int i = 1; i <= lua_gettop(lua); ++i) {
      auto value = json_at(lua, i);
      if (!value) {
        fault = {Fault::Kind::broken, "a function was given something that is not a plain value"};
        return;
      }
      values.push_back(std::move(*value));
    }
    if (auto result = function(values)) {
      returned = std::move(*result);
    } else {
      fault = {Fault::Kind::values, result.error().message, result.error().hint};
    }
  }

  static int call_defined(lua_State* state) {
    Sandbox& self = of(state);
    self.call(self.functions[static_cast<std::size_t>(lua_tointeger(state, lua_upvalueindex(1)))]);
    if (self.fault) return stop(state);
    push_json(state, self.returned);
    return 1;
  }

  void add_marker() const {
    lua_newuserdatauv(lua, 0, 0);
    lua_newtable(lua);
    for (const auto& [event, operation] : {std::pair("__add", LUA_OPADD), {"__sub", LUA_OPSUB}, {"__mul", LUA_OPMUL}}) {
      lua_pushinteger(lua, operation);
      lua_pushvalue(lua, -3);
      lua_pushcclosure(lua, arithmetic, 2);
      lua_setfield(lua, -2, event);
    }
    lua_setmetatable(lua, -2);
    lua_setfield(lua, -2, marker_name);
  }

  Sandbox() {
    *static_cast<Sandbox**>(lua_getextraspace(lua)) = this;
    push_safe_library(lua, &pattern_steps);
    add_marker();
    luaL_newmetatable(lua, table_type);
    lua_pushvalue(lua, -2);
    lua_pushcclosure(lua, index, 1);
    lua_setfield(lua, -2, "__index");
    lua_pop(lua, 1);
    library = luaL_ref(lua, LUA_REGISTRYINDEX);
    push_table("");
    globals = luaL_ref(lua, LUA_REGISTRYINDEX);
    lua_newtable(lua);
    operands = luaL_ref(lua, LUA_REGISTRYINDEX);
  }
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox() { lua_close(lua); }

  [[nodiscard]] bool is_in_library(const std::string& name) const {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, library);
    const bool found = lua_getfield(lua, -1, name.c_str()) != LUA_TNIL;
    lua_pop(lua, 2);
    return found;
  }

  /// From the error on top of the stack, which it removes.
  tl::unexpected<Fault> take_error(int status, Fault::Kind kind, std::string hint) {
    std::string_view text = lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "";
    if (text.starts_with(':')) text.remove_prefix(std::min(text.find(": ") + 2, text.size()));
    Fault found{kind, excerpt(text, 200), std::move(hint)};
    if (text.starts_with(too_much_work) || contains(text, "stack overflow")) found.kind = Fault::Kind::broken;
    if (status == LUA_ERRMEM)
      found = {Fault::Kind::broken, fmt::format("it needs more than the limit of {} MiB of memory", most_bytes >> 20)};
    lua_pop(lua, 1);
    return tl::make_unexpected(fault.value_or(std::move(found)));
  }

  /// So that a full memory cannot end the program.
  static int keep_function(lua_State* state) {
    lua_pushinteger(state, luaL_ref(state, LUA_REGISTRYINDEX));
    return 1;
  }

  Answer<int> compile(const std::string& expression) {
    fault.reset();
    if (const auto known = compiled.find(expression); known != compiled.end()) return known->second;
    const std::string source = fmt::format("return ({}\n)", with_marked_arithmetic(expression, marker_name));
    int status = luaL_loadbufferx(lua, source.data(), source.size(), "=", "t");
    if (status == LUA_OK) {
      lua_rawgeti(lua, LUA_REGISTRYINDEX, globals);
      lua_setupvalue(lua, -2, 1);
      lua_pushcfunction(lua, keep_function);
      lua_insert(lua, -2);
      status = lua_pcall(lua, 1, 1, 0);
    }
    if (status != LUA_OK)
      return take_error(status, Fault::Kind::broken,
                        R"(it must be one Lua expression: == and ~= compare; and, or and not combine)");
    const auto reference = static_cast<int>(lua_tointeger(lua, -1));
    lua_pop(lua, 1);
    return compiled[expression] = reference;
  }

  /// Leaves the value on the stack.
  Answer<void> run(const std::string& expression, Facts& given_facts, Reads* given_reads) {
    SHUNTER_TRY(const int function, compile(expression));
    facts = &given_facts;
    reads = given_reads;
    ticks = 0;
    pattern_steps = 0;
    operand_count = 0;
    lua_sethook(lua, tick, LUA_MASKCOUNT, instructions_per_tick);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, function);
    const int status = lua_pcall(lua, 0, 1, 0);
    if (status == LUA_OK) return {};
    return take_error(status, Fault::Kind::values, "test for nil first, as in: vars.n ~= nil and vars.n > 1");
  }
};

Evaluator::Evaluator() : sandbox_(std::make_unique<Sandbox>()) { define_helpers(*this); }

Evaluator::~Evaluator() = default;

void Evaluator::define(const std::string& name, Function function) {
  lua_State* lua = sandbox_->lua;
  lua_rawgeti(lua, LUA_REGISTRYINDEX, sandbox_->library);
  lua_pushinteger(lua, static_cast<lua_Integer>(sandbox_->functions.size()));
  lua_pushcclosure(lua, Sandbox::call_defined, 1);
  lua_setfield(lua, -2, name.c_str());
  lua_pop(lua, 1);
  sandbox_->functions.push_back(std::move(function));
}

Answer<Json> Evaluator::value(const std::string& expression, Facts& facts, Reads* reads) {
  SHUNTER_CHECK(sandbox_->run(expression, facts, reads));
  auto result = json_at(sandbox_->lua, -1);
  lua_pop(sandbox_->lua, 1);
  if (result) return std::move(*result);
  return tl::make_unexpected(
      Fault{Fault::Kind::broken, "it gives no plain value", "name one setting, not a table of them"});
}

Answer<bool> Evaluator::condition(const std::string& expression, Facts& facts, Reads* reads) {
  SHUNTER_TRY(const Json result, value(expression, facts, reads));
  if (result.kind() == Json::Kind::boolean) return result.is_true();
  return tl::make_unexpected(Fault{Fault::Kind::values,
                                   fmt::format("it gives {}, not a boolean (true or false)",
                                               result.is_null() ? "nil" : excerpt(trim(result.line()), 60)),
                                   "compare the value, as in: vars.fsdp == true"});
}

std::string Evaluator::fill(std::string_view text, Facts& facts) {
  std::string filled;
  bool is_expression = false;
  for (const auto piece : template_pieces(text)) {
    if (!is_expression) {
      filled += piece;
    } else if (const auto answer = value(std::string(piece), facts)) {
      filled += show_value(*answer);
    } else {
      filled += answer.error().kind == Fault::Kind::broken ? fmt::format("{{{{{}}}}}", piece) : "?";
    }
    is_expression = !is_expression;
  }
  return filled;
}

Answer<void> Evaluator::validate(const std::string& expression, Facts& facts) {
  SHUNTER_CHECK(sandbox_->compile(expression));
  const bool has_locals = has_function(expression);
  for (const auto& name : names_in_expression(expression)) {
    if (sandbox_->is_in_library(name.substr(0, name.find('.')))) continue;
    for (auto dot = name.find('.');; dot = name.find('.', dot + 1)) {
      const std::string key = name.substr(0, dot);
      const Fact::State state = facts.find(key).state;
      if (state == Fact::State::undeclared && (!has_locals || contains(key, ".")))
        return tl::make_unexpected(undeclared(key, facts));
      if (state != Fact::State::table || dot == std::string::npos) break;
    }
  }
  return {};
}

std::string show_value(const Json& value) {
  if (value.is_null()) return "unset";
  if (value.kind() == Json::Kind::text) return value.text().empty() ? "''" : excerpt(value.text(), 400);
  if (value.kind() == Json::Kind::number) return fmt::format("{}", value.number());
  if (value.kind() != Json::Kind::array) return excerpt(trim(value.line()), 400);
  Strings items;
  for (const auto& item : value.items()) items.push_back(show_value(item));
  return items.empty() ? "none" : excerpt(join(items, ", "), 400);
}

std::string show_reads(const Reads& reads) {
  Strings parts;
  for (const auto& read : reads) parts.push_back(fmt::format("{} = {}", read.key, show_value(read.value)));
  return join(parts, ", ");
}

}  // namespace shunter
