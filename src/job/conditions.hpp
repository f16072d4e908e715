#pragma once

#include "job/case_facts.hpp"
#include "job/layers.hpp"
#include "rules/evaluator.hpp"

namespace shunter {

/// Decides the conditions that stand in a job file, for one case after another. Problems go to `errors`.
class JobConditions {
 public:
  JobConditions(const Source& job, const ResolveContext& context, const SourceFolders& folders, Evaluator& evaluator,
                Errors& errors);

  [[nodiscard]] bool excludes(LayeredCase& layered);

  /// In the order of the file, each seeing those before it. What an option set stays.
  void apply_variants(LayeredCase& layered);

  /// Why the case cannot run on this site; empty if it can.
  [[nodiscard]] std::string unmet_requirement(LayeredCase& layered);

  [[nodiscard]] bool has_broken_one() const { return broken_ > 0; }

 private:
  /// Nothing if it cannot be told.
  std::optional<bool> holds(const Condition& condition, CaseFacts& facts, Strings& warnings);

  const Source& job_;
  const ResolveContext& context_;
  const SourceFolders& folders_;
  Evaluator& evaluator_;
  Errors& errors_;
  std::set<std::string> validated_;
  Reads reads_;  ///< of the latest condition
  int broken_ = 0;
};

}  // namespace shunter
