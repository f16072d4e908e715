#include "stack/python_module.hpp"

#include <algorithm>

namespace shunter {
namespace {

using Type = PyValue::Kind;
constexpr auto npos = std::string_view::npos;

PyValue unknown(std::string_view cause) { return {Type::unknown, 0, cause}; }

/// The first of the values that is unknown, as it holds the cause.
PyValue first_unknown(std::initializer_list<PyValue> values) {
  const auto* found = std::find_if(values.begin(), values.end(), [](const PyValue& v) { return !v.is_known(); });
  return found != values.end() ? *found : PyValue{};
}

/// Only plain decimals: Python 2 reads 010 as 8, and Python 3 refuses it.
PyValue number(std::string_view text) {
  const auto value = all_digits(text) && (text.size() == 1 || text[0] != '0') ? parse_int64(text) : std::nullopt;
  return value ? PyValue::number(*value) : PyValue{};
}

/// Where an f-string's field stops being an expression.
std::size_t end_of_field(std::string_view body, std::size_t at) {
  for (int depth = 0; at < body.size(); ++at) {
    const char c = body[at];
    if (c == '\'' || c == '"') at = std::min(body.find(c, at + 1), body.size());
    if (depth == 0 && contains("}!:=", {&c, 1})) return at;
    depth += contains("([{", {&c, 1}) ? 1 : contains(")]}", {&c, 1}) ? -1 : 0;
  }
  return npos;
}

}  // namespace

PythonModule::PythonModule(std::string_view text, std::string_view arch)
    : statements_(&parse_python(text, heap_.unlimited())) {
  const PyValue system = heap_.container(Type::dict);
  for (const auto* key : {"name", "version"}) py_insert(heap_, system, PyValue::of(key), PyValue::of("system"));
  system.items->is_constant = true;
  variables_.reserve(48);
  variables_.insert({{"SYSTEM", system},
                     {"ARCH", heap_.keep(arch)},
                     {"EXTERNAL_MODULE", PyValue::of("EXTERNAL_MODULE")},
                     {"SHLIB_EXT", PyValue::of("so")},
                     {"OS_TYPE", PyValue::of("Linux")},
                     {"True", PyValue::truth(true)},
                     {"False", PyValue::truth(false)},
                     {"None", {Type::none}}});
  for (const PyNode& statement : *statements_) {
    try {
      run(statement);
    } catch (PythonFault& fault) {
      if (fault.where == nullptr) fault.where = statement.source.data();
      throw;
    }
  }
}

std::optional<PyValue> PythonModule::variable(std::string_view name) const {
  if (!all_lost_to_.empty()) return unknown(all_lost_to_);
  if (const auto global = globals_.find(name); global != globals_.end()) return unknown(*global);
  const auto found = variables_.find(name);
  return found != variables_.end() ? std::optional(found->second.current()) : std::nullopt;
}

void PythonModule::run(const PyNode& statement) {
  heap_.spend(1);
  if (statement.kind == Kind::block) {
    for (const PyNode& each : statement) run(each);
  } else if (statement.kind == Kind::assignment) {
    const PyValue value = evaluate(*statement.last);
    for (const PyNode* target = statement.first; target != statement.last; target = target->next)
      assign(*target, value);
  } else if (statement.kind == Kind::augmented) {
    augment(statement);
  } else if (statement.kind == Kind::if_statement) {
    const PyValue test = evaluate(*statement.first);
    const auto holds = py_truth(test);
    if (!holds) forget(statement, test.text);
    if (const PyNode* branch = holds ? statement.child(*holds ? 1 : 2) : nullptr) run(*branch);
  } else if (statement.kind == Kind::for_statement) {
    run_loop(statement);
  } else if (statement.kind == Kind::other && statement.word == "raise") {
    all_lost_to_ = statement.source;
  } else {
    evaluate(statement);
  }
}

void PythonModule::run_loop(const PyNode& loop) {
  bool jumps = loop.child(3) != nullptr;
  loop.walk([&](const PyNode& node) {
    heap_.spend(1);
    jumps = jumps || (node.kind == Kind::other && (node.word == "break" || node.word == "continue"));
  });
  Sources sources;
  const PyValue all = jumps ? unknown(loop.source) : elements(*loop.child(1), &sources);
  if (!all.is_known()) {
    forget(loop, all.text);
    return;
  }
  for (PyItems* each : sources) ++each->loops;
  for (std::size_t i = 0; i < all.size(); ++i) {
    assign(*loop.first, all[i]);
    run(*loop.child(2));
  }
  for (PyItems* each : sources) --each->loops;
}

void PythonModule::augment(const PyNode& statement) {
  const PyValue old = evaluate(*statement.first);
  if (old.kind == Type::list && statement.word == "+") {
    const PyValue more = elements(*statement.last);
    if (!more.is_known()) lose(old, more.text);
    if (more.is_known() && may_change(old, statement.source))
      old.items->values.insert(old.items->values.end(), more.items->values.begin(), more.items->values.end());
    return;
  }
  const PyValue right = evaluate(*statement.last);
  const bool in_place = old.items != nullptr && old.kind != Type::tuple;
  PyValue result = in_place ? PyValue{} : py_binary(heap_, statement.word, old, right);
  if (!result.is_known()) {
    result = first_unknown({old, right});
    if (result.text.empty()) result.text = statement.source;
    if (in_place || !old.is_known()) lose(old, result.text);
    escape(old);
    escape(right);
  }
  assign(*statement.first, result);
}

void PythonModule::assign(const PyNode& target, const PyValue& value) {
  if (target.kind == Kind::name) {
    variables_[target.source] = value;
    return;
  }
  if (target.kind == Kind::index && target.last->kind != Kind::slice) {
    const PyValue container = evaluate(*target.first);
    const PyValue key = evaluate(*target.last);
    if (may_change(container, target.source)) {
      const auto size = static_cast<std::int64_t>(container.size());
      if (container.kind == Type::dict && py_insert(heap_, container, key, value)) return;
      if (container.kind == Type::list && key.is_whole() && key.integer < size && key.integer >= -size) {
        container.items->values[static_cast<std::size_t>((key.integer + size) % size)] = value;
        return;
      }
      lose(container, target.source);
    }
    return escape(value);
  }
  std::size_t count = 0;
  bool fits = (target.kind == Kind::tuple || target.kind == Kind::list) && value.is_sequence();
  for (const PyNode& each : target) fits = fits && each.kind != Kind::starred && ++count <= value.size();
  if (fits && count == value.size()) {
    const PyValue all = py_elements(heap_, value);
    std::size_t i = 0;
    for (const PyNode& each : target) assign(each, all[i++]);
    return;
  }
  const std::string_view cause = value.is_known() ? target.source : value.text;
  escape(value);
  forget_names(target, cause);
}

PyValue PythonModule::evaluate(const PyNode& node) {
  heap_.spend(1);
  PyValue value = compute(node).current();
  if (!value.is_known() && value.text.empty()) value.text = node.source;
  return value;
}

PyValue PythonModule::compute(const PyNode& node) {
  switch (node.kind) {
    case Kind::absent: return {Type::none};
    case Kind::name: return variable(node.source).value_or(PyValue{});
    case Kind::number: return number(node.source);
    case Kind::string:
    case Kind::adjacent: return string(node);
    case Kind::tuple:
    case Kind::list:
    case Kind::set:
    case Kind::dict: return display(node);
    case Kind::unary: return unary(node);
    case Kind::logical:
    case Kind::conditional: return choice(node);
    case Kind::binary:
    case Kind::comparison:
    case Kind::index: return operation(node);
    case Kind::call: return call(node);
    case Kind::comprehension: return node.word == "(" ? forget(node, node.source) : comprehension(node);
    default: return forget(node, node.source);
  }
}

PyValue PythonModule::string(const PyNode& node) {
  if (node.kind == Kind::adjacent) {
    std::string text;
    for (const PyNode& each : node) {
      const PyValue piece = evaluate(each);
      if (!piece.is_known()) return piece;
      heap_.make_room(text.size() + piece.text.size());
      text += piece.text;
    }
    return heap_.keep(text);
  }
  std::string_view body = node.source;
  bool raw = false;
  bool has_fields = false;
  for (; body[0] != '\'' && body[0] != '"'; body.remove_prefix(1)) {
    if (body[0] == 'b' || body[0] == 'B') return {};
    raw = raw || body[0] == 'r' || body[0] == 'R';
    has_fields = has_fields || body[0] == 'f' || body[0] == 'F';
  }
  const std::size_t quotes = body.size() >= 6 && body[1] == body[0] ? 3 : 1;
  body = body.substr(quotes, body.size() - 2 * quotes);
  heap_.spend(body.size() / 256);
  return has_fields ? interpolated(node, body, raw) : raw ? PyValue::of(body) : py_unescape(heap_, body);
}

PyValue PythonModule::interpolated(const PyNode& node, std::string_view body, bool raw) {
  std::string text;
  while (true) {
    const std::size_t brace = body.find_first_of("{}");
    const PyValue literal = raw ? PyValue::of(body.substr(0, brace)) : py_unescape(heap_, body.substr(0, brace));
    if (!literal.is_known()) return {};
    text += literal.text;
    if (brace == npos) return heap_.keep(text);
    if (brace + 1 < body.size() && body[brace + 1] == body[brace]) {
      text += body[brace];
      body.remove_prefix(brace + 2);
      continue;
    }
    const std::size_t end = end_of_field(body, brace + 1);
    if (body[brace] == '}' || end == npos)
      throw PythonFault{"syntax error: a brace in the f-string has no partner", node.source.data()};
    if (body[end] != '}' || contains(body.substr(brace, end - brace), "\n")) return {};
    const PyValue field = evaluate(parse_python_expression(body.substr(brace + 1, end - brace - 1), heap_));
    const auto shown = py_str(field);
    if (!shown) return first_unknown({field});
    heap_.make_room(text.size() + shown->size());
    text += *shown;
    body.remove_prefix(end + 1);
  }
}

PyValue PythonModule::display(const PyNode& node) {
  std::size_t count = 0;
  for (const PyNode& each : node) count += each.kind == Kind::pair ? 2 : 1;
  const Type type = node.kind == Kind::tuple  ? Type::tuple
                    : node.kind == Kind::list ? Type::list
                    : node.kind == Kind::set  ? Type::set
                                              : Type::dict;
  const PyValue all = heap_.container(type, count);
  auto& values = all.items->values;
  for (const PyNode& each : node) {
    if (each.kind == Kind::starred) {
      const PyValue more = all.is_sequence() ? elements(*each.first) : unknown(each.source);
      if (!more.is_known()) return forget(node, more.text);
      values.insert(values.end(), more.items->values.begin(), more.items->values.end());
    } else if (all.is_sequence()) {
      values.push_back(evaluate(each));
    } else {
      const PyValue key = evaluate(type == Type::dict ? *each.first : each);
      if (!py_insert(heap_, all, key, type == Type::dict ? evaluate(*each.last) : PyValue{}))
        return forget(node, key.is_known() ? each.source : key.text);
    }
  }
  return all;
}

PyValue PythonModule::unary(const PyNode& node) {
  const PyValue value = evaluate(*node.first);
  if (node.word == "(" || !value.is_known()) return value;
  if (node.word == "not") return PyValue::truth(py_truth(value) == false);
  return node.word == "-" && value.is_whole() ? PyValue::number(-value.integer) : PyValue{};
}

PyValue PythonModule::choice(const PyNode& node) {
  const PyValue test = evaluate(*node.child(node.kind == Kind::logical ? 0 : 1));
  const auto holds = py_truth(test);
  if (!holds) return forget(node, test.text);
  if (node.kind == Kind::conditional) return evaluate(*holds ? *node.first : *node.last);
  return *holds == (node.word == "or") ? test : evaluate(*node.last);
}

PyValue PythonModule::operation(const PyNode& node) {
  const bool slices = node.last->kind == Kind::slice;
  if (node.child(2) != nullptr || (slices && node.last->last->kind != Kind::absent)) return forget(node, node.source);
  // Formatting only reads the variables; any other use of locals() could set them.
  if (node.word == "%" && (node.last->source == "locals()" || node.last->source == "globals()")) return {};
  const PyValue a = evaluate(*node.first);
  const PyValue b = evaluate(slices ? *node.last->first : *node.last);
  const PyValue result = slices                      ? py_slice(heap_, a, b, evaluate(*node.last->child(1)))
                         : node.kind == Kind::index  ? py_index(heap_, a.current(), b)
                         : node.kind == Kind::binary ? py_binary(heap_, node.word, a.current(), b)
                                                     : py_compare(heap_, node.word, a.current(), b);
  if (result.is_known() || !result.text.empty()) return result;
  if (node.kind != Kind::comparison && node.word != "%") {
    escape(a);
    escape(b);
  }
  return first_unknown({a, b});
}

}  // namespace shunter
