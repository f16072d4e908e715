#pragma once

#include <unordered_map>
#include <unordered_set>

#include "stack/python_value.hpp"

namespace shunter {

/// The variables that an easyconfig's Python would leave behind, worked out without running it.
/// What is not modelled makes unknown its result and everything that it could have changed.
class PythonModule {
 public:
  /// Throws PythonFault. The text must outlive the module.
  PythonModule(std::string_view text, std::string_view arch);

  [[nodiscard]] const PyNode& statements() const { return *statements_; }

  /// None if the file never sets it.
  [[nodiscard]] std::optional<PyValue> variable(std::string_view name) const;

 private:
  using Kind = PyNode::Kind;
  using Sources = std::vector<PyItems*>;

  void run(const PyNode& statement);
  void run_loop(const PyNode& loop);
  void augment(const PyNode& statement);
  void assign(const PyNode& target, const PyValue& value);

  PyValue evaluate(const PyNode& node);
  PyValue compute(const PyNode& node);
  PyValue string(const PyNode& node);
  PyValue interpolated(const PyNode& node, std::string_view body, bool raw);
  PyValue display(const PyNode& node);
  PyValue unary(const PyNode& node);
  PyValue choice(const PyNode& node);
  PyValue operation(const PyNode& node);
  PyValue comprehension(const PyNode& node);
  bool collect(const PyNode& element, const PyNode* clause, const PyValue& into);

  PyValue call(const PyNode& node);
  PyValue builtin(std::string_view name, const PyNode& node);
  PyValue method(const PyNode& node);
  PyValue container_method(const PyValue& self, const PyNode& node, PyArguments arguments);

  /// A new list of what a loop would see. Ranges, dict views and generators are modelled only here, where they are
  /// used up at once. `sources` gets the containers that must not change meanwhile.
  PyValue elements(const PyNode& node, Sources* sources = nullptr);
  PyValue zipped(std::string_view name, const PyNode& node, Sources* sources);
  [[nodiscard]] std::string_view builtin_name(const PyNode& node) const;

  /// Allows for code that may or may not run, any number of times.
  PyValue forget(const PyNode& node, std::string_view cause);
  void forget_names(const PyNode& target, std::string_view cause);
  void forget_changes(const PyNode& node, std::string_view cause);

  /// Notes that an unknown value may now be, or hold, this container.
  void escape(const PyValue& value);

  /// A container was changed in an unknown way. If it is itself unknown, it may be any that has escaped.
  void lose(const PyValue& value, std::string_view cause);

  /// False, with the value lost, unless it is a container that can be changed exactly.
  bool may_change(const PyValue& value, std::string_view cause);

  PyHeap heap_;
  const PyNode* statements_ = nullptr;
  std::pmr::unordered_map<std::string_view, PyValue> variables_{&heap_};
  std::vector<PyItems*> escaped_;
  std::vector<std::string_view> captured_;        ///< names that the file's own functions use
  std::unordered_set<std::string_view> globals_;  ///< and those that they may set
  std::string_view all_lost_to_;
};

}  // namespace shunter
