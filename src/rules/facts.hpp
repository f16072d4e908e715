#pragma once

#include "base/json.hpp"

namespace shunter {

/// What a dotted name in an expression stands for.
struct Fact {
  enum class State {
    value,       ///< null is Lua's nil
    table,       ///< has names below it
    unknown,     ///< exists, but its value cannot be told; an expression that reads it has no answer
    undeclared,  ///< a mistake in the expression
  };

  State state = State::undeclared;
  const Json* value = nullptr;  ///< valid until the next call of the Facts; null stands for nil too
};

/// The settings that rules read, and that checks correct.
class Facts {
 public:
  virtual ~Facts() = default;

  virtual Fact find(std::string_view key) = 0;

  /// The names directly below a table ("" is the top), to suggest for one that is misspelt.
  virtual Strings names_in(std::string_view table) = 0;
};

class MutableFacts : public Facts {
 public:
  /// False if there can be no such key.
  virtual bool set(std::string_view key, Json value) = 0;

  /// Makes the key unknown from now on.
  virtual void forget(std::string_view key) = 0;
};

}  // namespace shunter
