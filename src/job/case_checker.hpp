#pragma once

#include "job/rule_book.hpp"
#include "megatron/bridge.hpp"

namespace shunter {

/// Checks the Megatron configuration of one case after another.
class CaseChecker {
 public:
  explicit CaseChecker(const ResolveContext& context);

  /// Fills in the case's check, with its warnings and rejections. `facts` are the case's settings.
  Expected<void> check(Case& resolved, const CaseRules& rules, Facts& facts);

 private:
  Expected<void> check_flags(Case& resolved, const CaseRules& rules, CheckRequest request);
  Expected<MegatronChecker*> checker_for(const Case& resolved, const CaseRules& rules);

  const ResolveContext& context_;
  Environment caller_;
  std::map<std::pair<const CaseRules*, std::string>, MegatronChecker> checkers_;
  std::map<const CaseRules*, BridgeChecker> bridge_checkers_;
  std::map<const MegatronChecker*, Strings> inherited_;  ///< the caller's variables that a checker's rules read
};

}  // namespace shunter
