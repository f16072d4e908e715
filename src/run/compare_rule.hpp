#pragma once

#include "run/compare_arms.hpp"

// A comparison's winner as a policy.
namespace shunter {

/// Where a measured choice holds. The same job, scope and key always give the same id.
struct MeasuredScope {
  std::string id;
  std::string when;
};

/// This GPU, job, labels and values of `matrix_keys`, without whatever differs between the arms.
MeasuredScope scope_of(const Comparison& comparison, const Strings& matrix_keys);

/// The [[rule]] table for the winner in `conclusion`, with the figures and the date as its reason.
std::string measured_rule(const Comparison& comparison, const MeasuredScope& scope, const Json& conclusion);

/// A rule file's text with `rule` in place of the one with that id, or at its end. All else stays as it was.
Checked<std::string> with_rule(std::string_view text, const std::string& path, const std::string& id,
                               const std::string& rule);

/// Finds out before any run whether a rule could be put in this file, which need not exist.
Checked<void> check_rule_file(const std::string& path);

bool has_rule(const std::string& path, const std::string& id);
Checked<void> put_rule(const std::string& path, const std::string& id, const std::string& rule);

}  // namespace shunter
