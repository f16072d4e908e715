#include "job/policies.hpp"

#include "job/schema.hpp"
#include "rules/expression.hpp"
#include "rules/near_misses.hpp"

namespace shunter {
namespace {

struct Choice {
  const Rule* rule;
  Value value;
  std::string because;
};

using Choices = std::map<std::string, std::vector<Choice>>;

Value value_of(const Json& json) {
  switch (json.kind()) {
    case Json::Kind::text: return Value::of_text(json.text());
    case Json::Kind::boolean: return {Value::Kind::boolean, show_value(json)};
    case Json::Kind::integer: return {Value::Kind::integer, show_value(json)};
    case Json::Kind::number: return {Value::Kind::number, show_value(json)};
    case Json::Kind::array: break;
    default: return {Value::Kind::table};
  }
  Value list{Value::Kind::list};
  for (const auto& item : json.items()) list.items.push_back(value_of(item));
  return list;
}

Answer<Value> value_for(const std::string& key, const Json& json) {
  // These are settled before any policy is read.
  if (is_one_of(key, "rules require name secrets megatron.model bridge.metrics"))
    return tl::make_unexpected(
        Fault{Fault::Kind::broken, fmt::format("no rule can set {}", key), "set it in the job file"});
  return find_key(key)
      .and_then([&](const KeySpec* spec) { return conform(*spec, key, value_of(json), false); })
      .map_error([](const Error& error) {
        return Fault{Fault::Kind::broken, error.message, error.hint};
      });
}

Answer<void> evaluate(const Rule& rule, Facts& facts, Evaluator& evaluator, Choices& choices, PolicyOutcome& outcome) {
  Reads reads;
  const auto test = [&](const std::string& expression) -> Answer<bool> {
    reads.clear();
    if (expression.empty()) return true;
    auto answer = evaluator.condition(expression, facts, &reads);
    warn_of_near_misses(expression, rule.origin, reads, outcome.warnings);
    return answer;
  };
  SHUNTER_TRY(const bool applies, test(rule.when));
  if (!applies) return {};
  SHUNTER_TRY(const bool holds, test(rule.require));
  const std::string because = one_line(evaluator.fill(rule.because, facts));
  if (!holds) {
    CheckProblem& problem = outcome.problems.emplace_back(
        CheckProblem{rule.id, rule.is_warning, rule.blame, because, evaluator.fill(rule.fix, facts)});
    for (const auto& read : reads) problem.flags.push_back(read.key);
    if (!reads.empty()) problem.message += fmt::format(" ({})", show_reads(reads));
  }
  auto values = rule.set;
  for (const auto& [key, expression] : rule.derive) {
    SHUNTER_TRY(values.emplace_back(key, Json()).second, evaluator.value(expression, facts));
  }
  for (const auto& [key, json] : values) {
    SHUNTER_TRY(Value value, value_for(key, json));
    choices[key].push_back({&rule, std::move(value), because});
  }
  return {};
}

std::string name_losers(const std::vector<Choice>& losers) {
  std::string text;
  for (auto loser = losers.rbegin(); loser != losers.rend(); ++loser)
    text +=
        fmt::format("; over rule {} ({}), which says {}", loser->rule->id, loser->rule->origin, loser->value.toml());
  return text;
}

void settle(const std::string& key, std::vector<Choice> choices, PolicyOutcome& outcome) {
  Settings& settings = outcome.settings;
  if (settings.is_given(key) || !settings.names_under(key + ".").empty()) {
    const Setting* given = settings.find(key);
    if (given == nullptr) return;
    Setting kept = *given;
    kept.because += name_losers(choices);
    settings.erase(key);
    settings.set(key, std::move(kept));
    return;
  }
  Choice winner = std::move(choices.back());
  choices.pop_back();
  outcome.notices.push_back(
      fmt::format("{} = {}, by rule {}: {}", key, winner.value.toml(), winner.rule->id, winner.because));
  if (!choices.empty() && winner.because.ends_with('.')) winner.because.pop_back();
  constexpr int after_any_option = 1 << 25;
  settings.set(
      key, {std::move(winner.value), Layer::policy, fmt::format("rule {} ({})", winner.rule->id, winner.rule->origin),
            winner.because + name_losers(choices), after_any_option});
}

}  // namespace

Expected<PolicyOutcome> apply_policies(const RuleList& policies, Settings settings, Facts& facts,
                                       Evaluator& evaluator) {
  PolicyOutcome outcome{std::move(settings)};
  Choices choices;
  for (const Rule* rule : policies) {
    const auto done = evaluate(*rule, facts, evaluator, choices, outcome);
    // A setting that is unknown has an error of its own.
    if (!done && done.error().kind != Fault::Kind::unknown) return tl::make_unexpected(rule_error(*rule, done.error()));
  }
  for (auto& [key, each] : choices) settle(key, std::move(each), outcome);
  return outcome;
}

Expected<void> validate_policy(const Rule& rule, Facts& facts, Evaluator& evaluator) {
  for (const auto& [key, json] : rule.set) {
    if (const auto value = value_for(key, json); !value) return tl::make_unexpected(rule_error(rule, value.error()));
  }
  return validate_rule(rule, facts, evaluator);
}

}  // namespace shunter
