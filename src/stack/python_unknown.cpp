#include <algorithm>
#include <unordered_set>

#include "stack/python_module.hpp"

// What code that is not modelled may have done to the variables.
namespace shunter {
namespace {

using Type = PyValue::Kind;

constexpr std::string_view reading_functions =
    "abs all any bool dict enumerate float format frozenset int isinstance len list max min print range repr reversed "
    "round set sorted str sum tuple zip";
constexpr std::string_view reading_methods =
    "capitalize copy count endswith find format get index items join keys lower lstrip partition replace rpartition "
    "rsplit rstrip split startswith strip title upper values zfill";

}  // namespace

void PythonModule::escape(const PyValue& value) {
  if (value.items != nullptr && (escaped_.empty() || escaped_.back() != value.items)) escaped_.push_back(value.items);
}

void PythonModule::lose(const PyValue& value, std::string_view cause) {
  const auto mark = [&](PyItems& items) {
    if (items.lost_to.empty()) items.lost_to = cause;
    if (items.loops > 0) all_lost_to_ = cause;
  };
  if (value.is_known()) {
    if (value.items == nullptr) return;
    mark(*value.items);
    escape(value);  // for what it holds
    return;
  }
  std::unordered_set<const PyItems*> seen;
  while (!escaped_.empty()) {
    PyItems* items = escaped_.back();
    escaped_.pop_back();
    if (items->is_constant || !seen.insert(items).second) continue;
    heap_.spend(items->values.size());
    mark(*items);
    for (const PyValue& each : items->values) escape(each);
  }
}

bool PythonModule::may_change(const PyValue& value, std::string_view cause) {
  if (value.items != nullptr && value.kind != Type::tuple && value.items->loops == 0) return true;
  lose(value, cause);
  return false;
}

void PythonModule::forget_names(const PyNode& target, std::string_view cause) {
  if (target.kind == Kind::name || target.kind == Kind::binding) {
    escape(variable(target.source).value_or(PyValue{}));
    variables_[target.source] = {Type::unknown, 0, cause};
  } else if (target.kind == Kind::index || target.kind == Kind::attribute) {
    target.first->walk([&](const PyNode& node) {
      if (node.kind == Kind::name) escape(variable(node.source).value_or(PyValue{}));
    });
    lose(target.first->kind == Kind::name ? variable(target.first->source).value_or(PyValue{}) : PyValue{}, cause);
  } else {
    for (const PyNode& each : target) forget_names(each, cause);
  }
}

void PythonModule::forget_changes(const PyNode& node, std::string_view cause) {
  if (node.kind == Kind::function && node.word != "class") return;
  const auto value_of = [&](const PyNode& each) {
    if (each.kind == Kind::string) return PyValue::of("");
    return each.kind == Kind::name ? variable(each.source).value_or(PyValue{}) : PyValue{};
  };
  if (node.kind == Kind::augmented) {
    lose(value_of(*node.first), cause);
    forget_names(*node.first, cause);
  }
  if (node.kind == Kind::call || node.word == "@") {
    const PyNode& function = *node.first;
    const bool is_method = function.kind == Kind::attribute;
    const bool only_reads = is_method ? is_one_of(function.word, reading_methods)
                                      : is_one_of(function.source, reading_functions) && !variable(function.source);
    const PyValue self = is_method ? value_of(*function.first) : PyValue{};
    if (!self.is_known()) {
      // It may be, or call, one of the file's own functions.
      for (const auto name : captured_) escape(variable(name).value_or(PyValue{}));
      heap_.spend(captured_.size());
    }
    if (!only_reads || (!is_method && !captured_.empty())) lose(self, cause);
  }
  for (const PyNode& each : node) forget_changes(each, cause);
}

PyValue PythonModule::forget(const PyNode& node, std::string_view cause) {
  std::vector<const PyNode*> targets;
  const auto gather = [&](const auto& self, const PyNode& each, bool in_function) -> void {
    heap_.spend(1);
    in_function = in_function || each.kind == Kind::function;
    if (each.kind == Kind::name) {
      if (is_one_of(each.source, "exec eval globals locals vars setattr __import__") && !variable(each.source))
        all_lost_to_ = each.source;
      escape(variable(each.source).value_or(PyValue{}));
      if (in_function) captured_.push_back(each.source);
    }
    if (each.kind == Kind::binding && each.source == "*") all_lost_to_ = cause;
    if (each.kind == Kind::other && each.word == "global") {
      for (const PyNode& name : each) globals_.insert(name.source);
    }
    if (!in_function) {
      if (each.kind == Kind::binding) targets.push_back(&each);
      if (each.kind == Kind::for_statement || (each.kind == Kind::other && each.word == "del"))
        targets.push_back(each.first);
      for (const PyNode* target = each.first; each.kind == Kind::assignment && target != each.last;
           target = target->next)
        targets.push_back(target);
    }
    for (const PyNode& child : each) self(self, child, in_function);
  };
  gather(gather, node, false);

  // A comprehension's variable hides one of the same name only while the changes are worked out.
  std::vector<std::pair<std::string_view, PyValue>> hidden;
  node.walk([&](const PyNode& each) {
    if (each.kind != Kind::for_clause) return;
    each.first->walk([&](const PyNode& name) {
      const auto found = name.kind == Kind::name ? variables_.find(name.source) : variables_.end();
      if (found == variables_.end()) return;
      hidden.emplace_back(*found);
      variables_.erase(found);
    });
  });
  // Twice, since `a[0] = x` can change, in a loop's next round, what a later line gives to `a`.
  for (int round = 0; round < 2; ++round) {
    for (const PyNode* target : targets) forget_names(*target, cause);
  }
  forget_changes(node, cause);
  variables_.insert(hidden.begin(), hidden.end());
  return {Type::unknown, 0, cause};
}

}  // namespace shunter
