#pragma once

#include "job/case_facts.hpp"
#include "rules/rule.hpp"

namespace shunter {

/// The rules that hold for a case: the built-in ones and those of its rule files.
struct CaseRules {
  RuleList policies;  ///< about the job's own settings, the built-in ones first
  Rules checks;       ///< what the files add to, replace or disable among the checks of Megatron
};

/// Every built-in rule, in the order of application, and the checks that are made in code.
RuleList all_built_in_rules();

/// Reads the files, in order.
Checked<Rules> read_rule_files(const Strings& paths);

/// Reads each set of rule files once.
class RuleBook {
 public:
  /// The files of the `rules` key, then the context's.
  static Strings files_of(CaseFacts& facts, const ResolveContext& context);

  /// With a broken file, its problems are added to `errors` and only the built-in rules hold.
  const CaseRules& rules_for(const Strings& files, Errors& errors);

 private:
  struct Entry {
    Rules from_files;
    CaseRules rules;
  };

  std::map<Strings, Entry> entries_;
};

}  // namespace shunter
