#pragma once

#include "rules/evaluator.hpp"
#include "rules/rule.hpp"

namespace shunter {

/// A `require` that does not hold, or arithmetic that overflowed.
struct RuleFailure {
  const Rule* rule = nullptr;
  std::string because;
  std::string fix;
  Reads required;  ///< what `require` read
  Reads guards;    ///< what `when` read
};

/// A value that `set` or `derive` changed.
struct RuleChange {
  const Rule* rule = nullptr;
  std::string key;
  Json before;
  Json after;
  std::string because;  ///< empty for a routine rule
  Reads reads;
};

struct RuleOutcome {
  std::vector<RuleFailure> failures;
  std::vector<RuleChange> changes;
  RuleList undecided;  ///< passed over for an unknown fact, or as the knock-on of a failure
  Strings doubts;      ///< about conditions that can hardly be meant as they are written
};

/// Applies rules in order, each seeing what those before it set. What an undecided rule would set becomes unknown.
/// A built-in rule that the values do not suit (nil in arithmetic, a division by zero) is a knock-on if an earlier
/// failure read one of them, and else a failure itself, as it would be in Megatron. For any other rule, that is an
/// error.
Expected<RuleOutcome> apply_rules(const RuleList& rules, MutableFacts& facts, Evaluator& evaluator);

Error rule_error(const Rule& rule, const Fault& fault);

/// Finds bad syntax and undeclared names in each of a rule's expressions.
Expected<void> validate_rule(const Rule& rule, Facts& facts, Evaluator& evaluator);

}  // namespace shunter
