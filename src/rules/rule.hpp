#pragma once

#include "rules/settings.hpp"

namespace shunter {

/// A [[rule]] table. It requires something or sets something, where `when` holds, and says why.
/// `because` and `fix` may hold "{{ EXPRESSION }}".
struct Rule {
  std::string id;
  std::string origin{};  ///< "file:line"; for a built-in rule the file is "rules/FOLDER/NAME.toml"
  std::string when{};    ///< empty for always
  std::string because{};

  std::string require{};
  std::string fix{};
  bool is_warning = false;  ///< severity = "warning"
  Strings blame{};          ///< keys to name besides those that it reads
  Strings spoils{};         ///< keys that mean nothing once it has failed; rules that read them are passed over

  std::vector<std::pair<std::string, Json>> set{};
  std::vector<std::pair<std::string, std::string>> derive{};  ///< as `set`, with expressions; all see the old values
  bool is_routine = false;  ///< routine = true: it fills in a value and corrects nothing

  bool disable = false;  ///< removes the earlier rule with this id
  bool is_built_in = false;
};

using Rules = std::vector<Rule>;

Checked<Rules> parse_rules(std::string_view text, const std::string& path);
Checked<Rules> read_rules(const std::string& path);

/// The rules in data/rules/FOLDER, in the order of their files' names. They are parsed at build time.
const Rules& built_in_rules(std::string_view folder);

/// Whether a rule names a setting of Megatron or Megatron-Bridge. If not, it is about the job: a policy.
bool is_about_megatron(const Rule& rule);

using RuleList = std::vector<const Rule*>;

/// Puts `later` after `rules`. One with the id of an earlier rule takes that rule's place or disables it.
void merge_rules(RuleList& rules, const RuleList& later);
RuleList list_of(const Rules& rules);

}  // namespace shunter
