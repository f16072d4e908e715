#pragma once

#include "megatron/check.hpp"

namespace shunter {

/// A Megatron-Bridge file with its corrections written in.
struct FixedBridgeFile {
  std::string text;
  Strings notes;  ///< what the user should know about the result
};

/// Tells what Megatron-Bridge would make of a run_config.yaml, or of a file that overrides part of a recipe.
/// Keep one for many checks: it compiles each rule once. It does not read a request's `flags` or `suggest`.
class BridgeChecker {
 public:
  /// `extra` rules follow the built-in ones, or replace or disable them by id.
  explicit BridgeChecker(Rules extra = {});

  /// What Bridge would refuse is a problem in the report. An Error is bad input: a file that cannot be read as YAML,
  /// a broken rule, or an unknown GPU or waived id.
  Expected<CheckReport> check(const std::string& path, const CheckRequest& request);

  /// The same for the text of a file; `path` names it in messages.
  Expected<CheckReport> check_yaml(std::string_view text, const std::string& path, const CheckRequest& request);

  /// The text, corrected until a check of it finds nothing more to correct.
  Expected<FixedBridgeFile> fix_yaml(std::string_view text, const std::string& path, const CheckRequest& request);

 private:
  struct Pass;
  Expected<Pass> run(std::string_view text, const std::string& path, const CheckRequest& request);

  std::unique_ptr<const Rules> extra_;
  RuleList rules_;
  std::unique_ptr<Evaluator> evaluator_;
};

/// The built-in rules for a Megatron-Bridge file, in order.
RuleList bridge_rules();

/// What is found or changed by code and not by a rule, each with only an id and `because`. They can be waived too.
const Rules& bridge_coded_checks();

}  // namespace shunter
