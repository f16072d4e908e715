#pragma once

#include <memory>

#include "base/environment.hpp"
#include "megatron/args.hpp"
#include "megatron/check_report.hpp"
#include "megatron/flag_table.hpp"
#include "rules/evaluator.hpp"
#include "rules/rule.hpp"

namespace shunter {

class CommandSettings;

/// A command line of Megatron-LM, and what it would run on.
inline constexpr int most_ranks = 10'000'000;

struct CheckRequest {
  Strings flags;                             ///< the words after the script
  std::optional<std::int64_t> world_size{};  ///< without it, the smallest that the layout allows
  std::string gpu{};                         ///< empty: Hopper is assumed, and no hardware advice is given
  const Environment* env = nullptr;          ///< for env.NAME; with none, every variable is unset
  Facts* outer = nullptr;                    ///< for all other names; with none, labels.* and vars.* are nil
  Strings waived{};                          ///< ids of rules to leave out
  bool suggest = false;                      ///< also list the layouts that fit
};

/// Keep `report` and drop `args` where there are many cases: it holds every setting.
struct CheckedFlags {
  CheckReport report;
  MegatronArgs args;
  bool is_complete = true;  ///< no setting is unknown, as one is after a mistake in it
};

/// Tells what Megatron-LM would make of a command line. Keep one for many checks: it compiles each rule once.
class MegatronChecker {
 public:
  /// `extra` rules follow the built-in ones, or replace or disable them by id.
  explicit MegatronChecker(Rules extra = {}, std::shared_ptr<const FlagTable> table = FlagTable::built_in());

  /// A flag that Megatron would refuse is a problem in the report. An Error is bad input: a broken rule, or an
  /// unknown GPU or waived id.
  Expected<CheckedFlags> check(const CheckRequest& request);

  /// The rules in effect, in the order in which they apply.
  [[nodiscard]] const RuleList& rules() const { return rules_; }
  [[nodiscard]] const FlagTable& table() const { return *table_; }

 private:
  Expected<CheckedFlags> apply(const CheckRequest& request, const RuleList& rules, const GpuModel* gpu);
  Expected<void> validate_extra(Facts& facts);
  void add_suggestions(const CheckRequest& request, const RuleList& rules, CheckedFlags& checked);

  std::shared_ptr<const FlagTable> table_;
  std::shared_ptr<const CommandSettings> settings_;
  std::unique_ptr<const Rules> extra_;
  RuleList rules_;
  std::unique_ptr<Evaluator> evaluator_;
  bool are_extra_valid_ = false;
};

/// The built-in rules for a command line, in order.
RuleList megatron_rules();

/// The problems that are found by code and not by a rule, each with only an id and `because`. They can be waived too.
const Rules& coded_checks();

/// The ids under which code must not report: those waived, and those that `extra` rules replace or disable.
Strings silenced_ids(const CheckRequest& request, const Rules& extra);

/// The rules without those waived. An id that is neither among `rules` nor among `others` is an error.
Expected<RuleList> without_waived(const RuleList& rules, const Strings& waived, const RuleList& others);

/// Defines the functions that the rules of the folders model, optimizer and ddp call.
void define_megatron_functions(Evaluator& evaluator);

}  // namespace shunter
