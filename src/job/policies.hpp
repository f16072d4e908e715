#pragma once

#include "job/case_facts.hpp"
#include "rules/checking.hpp"

namespace shunter {

/// What the rules about a job's own settings made of a case.
struct PolicyOutcome {
  Settings settings;
  Strings notices{};
  std::vector<CheckProblem> problems{};  ///< of rules that require something
  Strings warnings{};
};

/// Every condition sees `facts`, which are those of `settings`, and so no other policy's result. The last rule to set
/// a key wins, unless the key was given explicitly; the setting's reason names the losers.
Expected<PolicyOutcome> apply_policies(const RuleList& policies, Settings settings, Facts& facts, Evaluator& evaluator);

/// Finds bad syntax, undeclared names, and values that a key cannot take, whether or not the rule applies.
Expected<void> validate_policy(const Rule& rule, Facts& facts, Evaluator& evaluator);

}  // namespace shunter
