#pragma once

#include <functional>
#include <memory>

#include "rules/facts.hpp"

namespace shunter {

/// A name that an expression read, and its value then.
struct Read {
  std::string key;
  Json value;
};

using Reads = std::vector<Read>;

/// Why an expression has no value.
struct Fault {
  enum class Kind {
    unknown,   ///< it read a fact that is unknown
    overflow,  ///< whole-number arithmetic left 64 bits
    values,    ///< the values did not suit it: nil in arithmetic, division by zero
    broken,    ///< bad syntax, an undeclared name, or a limit passed
  };

  Kind kind = Kind::broken;
  std::string message{};
  std::string hint{};
};

template <class T>
using Answer = tl::expected<T, Fault>;

/// Evaluates Lua expressions in a sandbox: no input, output or loading of code, and caps on instructions and memory.
/// Each expression is compiled once, so keep one Evaluator for many cases.
class Evaluator {
 public:
  using Function = std::function<Expected<Json>(const std::vector<Json>&)>;

  Evaluator();
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator();

  /// Lets expressions call a function by this name. Its error is a fault of the values.
  void define(const std::string& name, Function function);

  /// What it reads is added to `reads`, if that is given, each key once.
  Answer<Json> value(const std::string& expression, Facts& facts, Reads* reads = nullptr);

  /// Anything but true or false is a fault of the values.
  Answer<bool> condition(const std::string& expression, Facts& facts, Reads* reads = nullptr);

  /// The text with each "{{ EXPRESSION }}" replaced by its value; "?" where it has none. A broken one stays as it is.
  std::string fill(std::string_view text, Facts& facts);

  /// Finds bad syntax and undeclared names without running anything, so in every branch.
  Answer<void> validate(const std::string& expression, Facts& facts);

 private:
  struct Sandbox;
  std::unique_ptr<Sandbox> sandbox_;
};

/// A value in a message: text bare, nil as "unset", a list with commas.
std::string show_value(const Json& value);

/// "a = 1, b = unset"
std::string show_reads(const Reads& reads);

}  // namespace shunter
