#include "rules/checking.hpp"

#include <algorithm>
#include <set>

#include "rules/near_misses.hpp"

namespace shunter {
namespace {

class Application {
 public:
  Application(MutableFacts& facts, Evaluator& evaluator) : facts_(facts), evaluator_(evaluator) {}

  Expected<void> apply(const Rule& rule) {
    const Answer<void> done = evaluate(rule);
    if (done) return {};
    const Fault& fault = done.error();
    if (fault.kind == Fault::Kind::unknown) {
      pass_over(rule);
      return {};
    }
    if (fault.kind == Fault::Kind::broken) return fail(rule_error(rule, fault));
    RuleFailure failure = trace(rule);
    if (is_suspect(failure.required) || is_suspect(failure.guards)) {
      pass_over(rule);
      return {};
    }
    if (fault.kind == Fault::Kind::values && !rule.is_built_in) return fail(rule_error(rule, fault));
    failure.because = fmt::format("these values cannot be worked with: {}", fault.message);
    failure.fix =
        fault.kind == Fault::Kind::overflow ? fault.hint : "give each of them a usable value; sizes must be positive";
    if (failure.required.empty()) std::swap(failure.required, failure.guards);
    record(std::move(failure));
    forget_targets(rule);
    return {};
  }

  RuleOutcome outcome() && { return std::move(outcome_); }

 private:
  static tl::unexpected<Error> fail(Error error) { return tl::make_unexpected(std::move(error)); }

  Answer<void> evaluate(const Rule& rule) {
    Reads reads;
    SHUNTER_TRY(const bool applies, rule.when.empty()
                                        ? true
                                        : evaluator_.condition(rule.when, facts_, rule.is_built_in ? nullptr : &reads));
    warn_of_near_misses(rule.when, rule.origin, reads, outcome_.doubts);
    if (!applies) return {};
    if (rule.require.empty()) return change(rule);
    SHUNTER_TRY(const bool holds, evaluator_.condition(rule.require, facts_));
    if (holds) return {};
    RuleFailure failure = trace(rule);
    failure.because = evaluator_.fill(rule.because, facts_);
    failure.fix = evaluator_.fill(rule.fix, facts_);
    record(std::move(failure));
    return {};
  }

  Answer<void> change(const Rule& rule) {
    auto values = rule.set;
    for (const auto& [key, expression] : rule.derive) {
      SHUNTER_TRY(values.emplace_back(key, Json()).second, evaluator_.value(expression, facts_));
    }
    std::optional<RuleChange> common;
    for (auto& [key, value] : values) {
      const Fact fact = facts_.find(key);
      const Json before = fact.value != nullptr ? *fact.value : Json();
      const bool is_known = fact.state == Fact::State::value;
      if (is_known && before == value) continue;
      if (!common) {
        RuleFailure traced = trace(rule);
        traced.guards.insert(traced.guards.end(), traced.required.begin(), traced.required.end());
        common = {
            &rule, "", {}, {}, rule.is_routine ? "" : evaluator_.fill(rule.because, facts_), std::move(traced.guards)};
      }
      RuleChange& change = outcome_.changes.emplace_back(*common);
      change.key = key;
      change.before = before;
      change.after = value;
      if (!facts_.set(key, std::move(value)))
        return tl::make_unexpected(Fault{Fault::Kind::broken, fmt::format("it cannot set '{}'", excerpt(key, 80)),
                                         "a rule that names Megatron's settings can set only those"});
    }
    return {};
  }

  /// Evaluates the rule again to learn what it reads, which would slow the many rules that have nothing to say.
  RuleFailure trace(const Rule& rule) {
    RuleFailure failure{&rule, "", "", {}, {}};
    if (!rule.when.empty() && !evaluator_.condition(rule.when, facts_, &failure.guards)) return failure;
    if (!rule.require.empty()) std::ignore = evaluator_.value(rule.require, facts_, &failure.required);
    for (const auto& entry : rule.derive) std::ignore = evaluator_.value(entry.second, facts_, &failure.required);
    return failure;
  }

  void record(RuleFailure failure) {
    if (!failure.rule->is_warning) {
      for (const auto& read : failure.required) suspects_.insert(read.key);
      for (const auto& key : failure.rule->spoils) facts_.forget(key);
    }
    outcome_.failures.push_back(std::move(failure));
  }

  [[nodiscard]] bool is_suspect(const Reads& reads) const {
    return std::any_of(reads.begin(), reads.end(), [&](const Read& read) { return suspects_.contains(read.key); });
  }

  void forget_targets(const Rule& rule) {
    for (const auto& [key, value] : rule.set) {
      const Fact fact = facts_.find(key);
      if (fact.value == nullptr || !(*fact.value == value)) facts_.forget(key);
    }
    for (const auto& entry : rule.derive) facts_.forget(entry.first);
  }

  void pass_over(const Rule& rule) {
    forget_targets(rule);
    outcome_.undecided.push_back(&rule);
  }

  MutableFacts& facts_;
  Evaluator& evaluator_;
  RuleOutcome outcome_;
  std::set<std::string> suspects_;
};

}  // namespace

Error rule_error(const Rule& rule, const Fault& fault) {
  return {fmt::format("rule {} is broken: {}", excerpt(rule.id, 80), fault.message), fault.hint, rule.origin};
}

Expected<RuleOutcome> apply_rules(const RuleList& rules, MutableFacts& facts, Evaluator& evaluator) {
  Application application(facts, evaluator);
  for (const Rule* rule : rules) SHUNTER_CHECK(application.apply(*rule));
  return std::move(application).outcome();
}

Expected<void> validate_rule(const Rule& rule, Facts& facts, Evaluator& evaluator) {
  Strings expressions{rule.when, rule.require};
  for (const auto& entry : rule.derive) expressions.push_back(entry.second);
  for (const auto& entry : rule.set) {
    if (entry.first.starts_with("args.")) expressions.push_back(entry.first);
  }
  for (const auto& expression : expressions) {
    if (expression.empty()) continue;
    if (const auto valid = evaluator.validate(expression, facts); !valid)
      return tl::make_unexpected(rule_error(rule, valid.error()));
  }
  return {};
}

}  // namespace shunter
