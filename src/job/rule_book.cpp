#include "job/rule_book.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "job/layers.hpp"
#include "megatron/bridge.hpp"
#include "rules/checking.hpp"

namespace shunter {

namespace {

/// Lets a rule's syntax be checked where its settings are not at hand.
struct AnyFacts : Facts {
  Fact find(std::string_view) override { return {Fact::State::unknown}; }
  Strings names_in(std::string_view) override { return {}; }
};

Errors syntax_errors(const Rules& rules) {
  Errors errors;
  if (rules.empty()) return errors;
  AnyFacts facts;
  Evaluator evaluator;
  for (const auto& rule : rules) {
    if (auto valid = validate_rule(rule, facts, evaluator); !valid) errors.push_back(std::move(valid.error()));
  }
  return errors;
}

}  // namespace

RuleList all_built_in_rules() {
  RuleList rules = list_of(built_in_rules("policy"));
  merge_rules(rules, list_of(coded_checks()));
  merge_rules(rules, megatron_rules());
  merge_rules(rules, list_of(bridge_coded_checks()));
  merge_rules(rules, bridge_rules());
  return rules;
}

Checked<Rules> read_rule_files(const Strings& paths) {
  Rules rules;
  for (const auto& path : paths) {
    auto more = read_rules(path);
    if (!more) {
      cut_to_most_errors(more.error());
      return more;
    }
    rules.insert(rules.end(), more->begin(), more->end());
  }
  Errors errors = syntax_errors(rules);
  if (errors.empty() && std::none_of(rules.begin(), rules.end(), [](const Rule& rule) { return rule.disable; }))
    return rules;
  Strings ids;
  for (const Rule* rule : all_built_in_rules()) ids.push_back(rule->id);
  for (const auto& rule : rules) {
    if (!rule.disable) {
      ids.push_back(rule.id);
    } else if (!is_among(rule.id, ids)) {
      errors.push_back({fmt::format("there is no rule {} to disable", excerpt(rule.id, 80)),
                        suggest(rule.id, ids, "'shunter rules' lists them"), rule.origin});
    }
  }
  if (errors.empty()) return rules;
  cut_to_most_errors(errors);
  return tl::make_unexpected(std::move(errors));
}

Strings RuleBook::files_of(CaseFacts& facts, const ResolveContext& context) {
  Strings files;
  if (const auto* listed = facts.names().resolve("rules")) {
    for (const auto& path : listed->texts) {
      if (path.is_literal()) files.push_back(path.str());
    }
  }
  files.insert(files.end(), context.rule_files.begin(), context.rule_files.end());
  const auto full_path = [](const std::string& path) {
    return fmt::format("{}/{}", absolute_path(parent_path(path)), base_name(path));
  };
  std::erase_if(files, [&](const std::string& path) {
    return !context.future_rule_file.empty() && !path_exists(path) &&
           full_path(path) == full_path(context.future_rule_file);
  });
  return files;
}

const CaseRules& RuleBook::rules_for(const Strings& files, Errors& errors) {
  const auto [found, is_new] = entries_.try_emplace(files);
  Entry& entry = found->second;
  if (!is_new) return entry.rules;
  if (auto read = read_rule_files(files)) {
    entry.from_files = std::move(*read);
  } else {
    errors.insert(errors.end(), read.error().begin(), read.error().end());
  }
  RuleList policies;
  for (const auto& rule : entry.from_files) {
    const bool is_check = is_about_megatron(rule);
    if (!is_check) policies.push_back(&rule);
    // One that is no check still takes the place of a check with its id.
    entry.rules.checks.emplace_back(rule).disable = rule.disable || !is_check;
  }
  entry.rules.policies = list_of(built_in_rules("policy"));
  merge_rules(entry.rules.policies, policies);
  return entry.rules;
}

}  // namespace shunter
