#include <algorithm>

#include "stack/python_module.hpp"

namespace shunter {
namespace {

using Type = PyValue::Kind;

bool has_plain_arguments(const PyNode& call) {
  for (const PyNode& each : call) {
    if (each.kind == PyNode::Kind::keyword || each.kind == PyNode::Kind::starred) return false;
  }
  return true;
}

PyValue pair_of(PyHeap& heap, const PyValue& a, const PyValue& b) {
  const PyValue pair = heap.container(Type::tuple);
  pair.items->values = {a, b};
  return pair;
}

PyValue range(PyHeap& heap, const std::vector<PyValue>& bounds) {
  const bool whole = std::all_of(bounds.begin(), bounds.end(), [](const PyValue& each) { return each.is_whole(); });
  if (!whole || bounds.empty() || bounds.size() > 2) return {};
  const PyValue all = heap.container(Type::list);
  for (std::int64_t i = bounds.size() == 2 ? bounds[0].integer : 0; i < bounds.back().integer; ++i)
    all.items->values.push_back(PyValue::number(i));
  return all;
}

PyValue view_of(PyHeap& heap, const PyValue& dict, std::string_view method) {
  const PyValue all = heap.container(Type::list, dict.size() / 2);
  for (std::size_t i = 0; i < dict.size(); i += 2)
    all.items->values.push_back(method == "items" ? pair_of(heap, dict[i], dict[i + 1])
                                                  : dict[method == "keys" ? i : i + 1]);
  return all;
}

}  // namespace

std::string_view PythonModule::builtin_name(const PyNode& node) const {
  const bool is_builtin = node.kind == Kind::call && node.first->kind == Kind::name && !variable(node.first->source);
  return is_builtin && has_plain_arguments(node) ? node.first->source : "";
}

PyValue PythonModule::elements(const PyNode& node, Sources* sources) {
  const std::string_view name = builtin_name(node);
  const std::string_view method_name = node.kind == Kind::call && node.first == node.last ? node.first->word : "";
  PyValue all;
  if (node.kind == Kind::comprehension && node.word == "(" && sources == nullptr) {
    all = comprehension(node);
  } else if (name == "range" || name == "zip" || name == "enumerate") {
    all = zipped(name, node, sources);
  } else {
    const bool is_view = method_name == "items" || method_name == "keys" || method_name == "values";
    const PyValue value = evaluate(is_view ? *node.first->first : node);
    if (sources != nullptr && value.items != nullptr) sources->push_back(value.items);
    all = !is_view ? py_elements(heap_, value) : value.kind == Type::dict ? view_of(heap_, value, method_name) : all;
    if (!value.is_known()) all = value;
  }
  if (!all.is_known() && all.text.empty()) all.text = node.source;
  return all;
}

PyValue PythonModule::zipped(std::string_view name, const PyNode& node, Sources* sources) {
  std::vector<PyValue> arguments;
  for (const PyNode* each = node.child(1); each != nullptr; each = each->next) {
    arguments.push_back(name == "range" ? evaluate(*each) : elements(*each, sources));
    if (!arguments.back().is_known()) return forget(node, arguments.back().text);
  }
  if (name == "range") return range(heap_, arguments);
  if (arguments.size() != (name == "zip" ? 2 : 1)) return forget(node, node.source);
  const PyValue all = heap_.container(Type::list);
  for (std::size_t i = 0; i < std::min(arguments.front().size(), arguments.back().size()); ++i) {
    const PyValue left = name == "zip" ? arguments[0][i] : PyValue::number(static_cast<std::int64_t>(i));
    all.items->values.push_back(pair_of(heap_, left, arguments.back()[i]));
  }
  return all;
}

PyValue PythonModule::comprehension(const PyNode& node) {
  // Its variables are its own.
  std::vector<std::pair<std::string_view, std::optional<PyValue>>> outer;
  for (const PyNode& clause : node) {
    if (clause.kind != Kind::for_clause) continue;
    clause.first->walk([&](const PyNode& name) {
      if (name.kind == Kind::name) outer.emplace_back(name.source, variable(name.source));
    });
  }
  const PyValue all = heap_.container(node.word != "{"                 ? Type::list
                                      : node.first->kind == Kind::pair ? Type::dict
                                                                       : Type::set);
  const bool complete = collect(*node.first, node.child(1), all);
  for (const auto& [name, value] : outer) {
    if (value) variables_[name] = *value;
    if (!value) variables_.erase(name);
  }
  return complete ? all : forget(node, node.source);
}

bool PythonModule::collect(const PyNode& element, const PyNode* clause, const PyValue& into) {
  heap_.spend(1);
  if (clause == nullptr) {
    const PyValue first = evaluate(into.kind == Type::dict ? *element.first : element);
    if (into.kind != Type::list)
      return py_insert(heap_, into, first, into.kind == Type::dict ? evaluate(*element.last) : PyValue{});
    into.items->values.push_back(first);
    return true;
  }
  if (clause->kind != Kind::for_clause) {
    const auto holds = py_truth(evaluate(*clause));
    return holds && (!*holds || collect(element, clause->next, into));
  }
  Sources sources;
  const PyValue all = elements(*clause->last, &sources);
  bool complete = all.is_known();
  for (PyItems* each : sources) ++each->loops;
  for (std::size_t i = 0; complete && i < all.size(); ++i) {
    assign(*clause->first, all[i]);
    complete = collect(element, clause->next, into);
  }
  for (PyItems* each : sources) --each->loops;
  return complete;
}

PyValue PythonModule::call(const PyNode& node) {
  if (node.first->kind == Kind::attribute) return method(node);
  const std::string_view name = builtin_name(node);
  const PyValue result = !name.empty() && node.child(1) == node.last ? builtin(name, *node.last) : PyValue{};
  return result.is_known() ? result : forget(node, result.text.empty() ? node.source : result.text);
}

PyValue PythonModule::builtin(std::string_view name, const PyNode& node) {
  if (name == "list" || name == "tuple" || name == "sorted") {
    PyValue all = elements(node);
    if (!all.is_known()) return all;
    if (name == "tuple") all.kind = Type::tuple;
    if (name != "sorted") return all;
    auto& values = all.items->values;
    if (!std::all_of(values.begin(), values.end(), [](const PyValue& each) { return each.is_text(); })) return {};
    std::sort(values.begin(), values.end(), [&](const PyValue& a, const PyValue& b) {
      heap_.spend(1 + a.text.size() / 256);
      return a.text < b.text;
    });
    return all;
  }
  if (name != "len" && name != "str" && name != "int") return {};
  const PyValue value = evaluate(node);
  if (!value.is_known()) return value;
  heap_.spend(value.text.size() / 16);
  if (name == "str") {
    const auto text = py_str(value);
    return text ? heap_.keep(*text) : PyValue{};
  }
  if (name == "int") {
    const auto parsed = value.is_text() && all_digits(value.text) ? parse_int64(value.text) : std::nullopt;
    return parsed ? PyValue::number(*parsed) : value.is_whole() ? PyValue::number(value.integer) : PyValue{};
  }
  if (value.is_text() && is_ascii(value.text)) return PyValue::number(std::ssize(value.text));
  if (value.items == nullptr) return {};
  return PyValue::number(static_cast<std::int64_t>(value.size() / (value.kind == Type::dict ? 2 : 1)));
}

PyValue PythonModule::method(const PyNode& node) {
  const std::string_view name = node.first->word;
  const PyValue self = evaluate(*node.first->first);
  if (!self.is_known()) return forget(node, self.text);
  std::vector<PyValue> arguments;
  PyValue named;
  for (const PyNode* each = node.child(1); each != nullptr; each = each->next) {
    if (each->kind == Kind::starred) return self.is_text() && name == "format" ? PyValue{} : forget(node, node.source);
    if (each->kind != Kind::keyword) {
      arguments.push_back(name == "join" || name == "extend" ? elements(*each) : evaluate(*each));
      continue;
    }
    if (!named.is_known()) named = heap_.container(Type::dict);
    py_insert(heap_, named, PyValue::of(each->word), evaluate(*each->first));
  }
  if (self.is_text()) return py_text_method(heap_, self.text, name, arguments, named);
  const PyValue result = named.is_known() ? PyValue{} : container_method(self.current(), node, arguments);
  return result.is_known() ? result : forget(node, node.source);
}

PyValue PythonModule::container_method(const PyValue& self, const PyNode& node, PyArguments arguments) {
  const std::string_view name = node.first->word;
  const PyValue done{Type::none};
  if (self.kind == Type::dict && name == "get" && !arguments.empty() && arguments.size() <= 2) {
    const auto position = py_find(heap_, self, arguments[0]);
    if (!position) return {};
    return *position < self.size() ? self[*position + 1] : arguments.size() == 2 ? arguments[1] : done;
  }
  if (self.kind == Type::dict && name == "update" && arguments.size() == 1 && arguments[0].kind == Type::dict) {
    if (!may_change(self, node.source)) return done;
    for (std::size_t i = 0; i < arguments[0].size(); i += 2)
      py_insert(heap_, self, arguments[0][i], arguments[0][i + 1]);
    return done;
  }
  if (self.kind != Type::list || arguments.empty()) return {};
  auto& values = self.items->values;
  const PyValue& last = arguments.back();
  if (name == "append" && arguments.size() == 1) {
    if (may_change(self, node.source)) values.push_back(last);
  } else if (name == "extend" && arguments.size() == 1 && last.is_known()) {
    if (may_change(self, node.source))
      values.insert(values.end(), last.items->values.begin(), last.items->values.end());
  } else if (name == "insert" && arguments.size() == 2 && arguments[0].is_whole() && arguments[0].integer >= 0) {
    heap_.spend(values.size() / 16);
    if (may_change(self, node.source))
      values.insert(values.begin() + std::min<std::int64_t>(arguments[0].integer, std::ssize(values)), last);
  } else {
    return {};
  }
  return done;
}

}  // namespace shunter
