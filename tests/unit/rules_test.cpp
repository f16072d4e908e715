#include <gtest/gtest.h>

#include <set>

#include "base/statistics.hpp"
#include "rules/checking.hpp"

namespace shunter {
namespace {

class ToyFacts : public MutableFacts {
 public:
  Fact find(std::string_view key) override {
    if (key == "args") return {Fact::State::table};
    if (unknown_.contains(std::string(key))) return {Fact::State::unknown};
    const auto found = values_.find(std::string(key));
    return found == values_.end() ? Fact{} : Fact{Fact::State::value, &found->second};
  }
  Strings names_in(std::string_view) override { return {"layers", "stages"}; }
  bool set(std::string_view key, Json value) override {
    if (!values_.contains(std::string(key))) return false;
    values_[std::string(key)] = std::move(value);
    return true;
  }
  void forget(std::string_view key) override { unknown_.emplace(key); }

 private:
  std::map<std::string, Json> values_{{"args.layers", 10}, {"args.stages", 4},   {"args.zero", 0},
                                      {"args.each", {}},   {"args.name", "gpt"}, {"args.list", Strings{"a", "b"}}};
  std::set<std::string> unknown_;
};

class RulesTest : public testing::Test {
 protected:
  std::string value(const std::string& expression) {
    const auto answer = evaluator_.value(expression, facts_);
    return answer ? show_value(*answer) : "fault: " + answer.error().message;
  }
  Fault::Kind fault(const std::string& expression) {
    const auto answer = evaluator_.condition(expression, facts_);
    EXPECT_FALSE(answer) << expression;
    return answer ? Fault::Kind::unknown : answer.error().kind;
  }
  Expected<RuleOutcome> apply(std::string_view text, bool built_in = false) {
    rules_ = parse_rules(text, "r.toml").value();
    for (auto& rule : rules_) rule.is_built_in = built_in;
    return apply_rules(list_of(rules_), facts_, evaluator_);
  }

  ToyFacts facts_;
  Evaluator evaluator_;
  Rules rules_;
};

TEST_F(RulesTest, CheckedArithmeticKeepsLuasPrecedenceAndLiterals) {
  EXPECT_EQ(value("2 + 3 * (4 - -1) * 2 - 8 // 2 * 3"), "20");
  EXPECT_EQ(value("10 - 3 - 2"), "5");
  EXPECT_EQ(value("-2 ^ 2 * 1e-1"), "-0.4");
  EXPECT_EQ(value("'a-b*' .. [[+]] .. 1 + 2 -- a - comment"), "a-b*+3");
  EXPECT_EQ(value("#args.list * '2'"), "4");
}

TEST_F(RulesTest, OverflowIsReported) {
  for (const auto* expression :
       {"9223372036854775807 + 1 > 0", "args.stages * (1 << 62) == 0", "math.mininteger - 1 < 0"})
    EXPECT_EQ(fault(expression), Fault::Kind::overflow) << expression;
  EXPECT_EQ(value("4611686018427387903 * 2"), "9223372036854775806");
}

TEST_F(RulesTest, NothingLeavesTheSandboxOrRunsForLong) {
  for (const auto* expression :
       {"io.open('x')", "os.exit()", "load('return true')()", "require('os')", "dofile('x')", "pcall(print)",
        "(function() while true do end end)()", "(function() local s = 'x' while true do s = s .. s end end)()",
        "(function() local function f() return 1 + f() end return f() end)()", "(''):rep(1 << 60) == ''",
        "('a'):rep(5000):find('.-.-.-.-.-b') == nil",
        "(function() local s = ('a'):rep(6000) while true do s:find('.-b') end end)()", "args", "1 +"}) {
    EXPECT_EQ(fault(expression), Fault::Kind::broken) << expression;
  }
  EXPECT_EQ(fault("(function() math.floor = nil return true end)()"), Fault::Kind::values);
  EXPECT_EQ(value("math.floor(2.5) .. args.name:upper() .. args.name:match('^%a+$')"), "2GPTgpt");
}

TEST_F(RulesTest, AConditionMustGiveABoolean) {
  EXPECT_EQ(fault("args.zero"), Fault::Kind::values);
  EXPECT_EQ(fault("args.each"), Fault::Kind::values);
  EXPECT_EQ(value("args.each == nil"), "true");
}

TEST_F(RulesTest, AMisspeltNameIsFoundInABranchThatNeverRuns) {
  const auto valid = evaluator_.validate("false and args.layer > 1", facts_);
  ASSERT_FALSE(valid);
  EXPECT_EQ(valid.error().hint, "did you mean 'layers'?");
  EXPECT_TRUE(evaluator_.validate("(function(n) return n > math.abs(args.layers) end)(#{x = 1})", facts_));
}

TEST_F(RulesTest, HelpersFindTheNearestValues) {
  EXPECT_EQ(evaluator_.fill("use {{ nearest_multiples(512, 48) }}; {{nearest_divisors(5, 12)}}; {{ x }}", facts_),
            "use 480 or 528; 4 or 6; {{ x }}");
  EXPECT_EQ(value("nearest_multiples(3, 8) .. nearest_divisors(20, 12)"), "812");
  EXPECT_EQ(value("count_true(0, '', {}, nil, 1, has(args.list, 'b'), one_of(args.each, 1, nil))"), "3");
}

TEST_F(RulesTest, AFailureSuppressesItsKnockOnsAndNoOthers) {
  const auto outcome = apply(R"toml(rule = [
    { id = "even", require = "args.layers % args.stages == 0", spoils = ["args.stages"], because = "{{args.layers}}" },
    { id = "each", derive = { args.each = "args.layers // args.stages" }, routine = true },
    { id = "knock-on", require = "args.each > 2", because = "x" },
    { id = "positive", require = "args.zero > 0", because = "x" },
    { id = "divides", require = "args.layers % args.zero == 0", because = "x" },
    { id = "other", require = "args.layers > 10", because = "x" }])toml")
                           .value();
  Strings failed;
  for (const auto& failure : outcome.failures) failed.push_back(failure.rule->id);
  EXPECT_EQ(failed, (Strings{"even", "positive", "other"}));
  EXPECT_EQ(outcome.failures[0].because, "10");
  EXPECT_EQ(show_reads(outcome.failures[0].required), "args.layers = 10, args.stages = 4");
  EXPECT_EQ(outcome.undecided.size(), 3U);
}

TEST_F(RulesTest, ValuesThatARuleCannotUseRejectOnlyForABuiltInRule) {
  constexpr std::string_view text = R"(rule = [{ id = "a", require = "args.each > 1", because = "x" }])";
  EXPECT_EQ(apply(text, true).value().failures.size(), 1U);
  EXPECT_EQ(apply(text).error().place, "r.toml:1");
}

TEST_F(RulesTest, OnlyRealChangesAreListed) {
  const auto outcome =
      apply(R"(rule = [{ id = "a", set = { args.layers = 10, args.stages = 2 }, because = "x" }])").value();
  ASSERT_EQ(outcome.changes.size(), 1U);
  EXPECT_EQ(outcome.changes[0].before, Json(4));
  EXPECT_EQ(value("args.stages"), "2");
}

TEST(RuleFiles, EveryProblemHasItsLine) {
  const auto errors =
      parse_rules("[[rule]]\nid = 'a'\nwen = 'true'\n[[rule]]\nid = 'b'\nrequire = 'true'\n", "r").error();
  ASSERT_EQ(errors.size(), 2U);
  EXPECT_EQ(errors[0].place + errors[0].hint, "r:3did you mean 'when'?");
  EXPECT_EQ(errors[1].place + errors[1].message, "r:4rule b does not say why");
}

TEST(RuleFiles, LaterRulesReplaceInPlaceOrDisable) {
  const Rules first{{"a"}, {"b"}, {"c"}};
  Rules second{{"d"}, {"a", "new"}, {"b"}};
  second.back().disable = true;
  RuleList rules = list_of(first);
  merge_rules(rules, list_of(second));
  EXPECT_EQ(rules, (RuleList{&second[1], &first[2], second.data()}));
}

TEST(Statistics, StudentQuantilesMatchTheTables) {
  EXPECT_NEAR(student_quantile(0.975, 1), 12.706, 0.001);
  EXPECT_NEAR(student_quantile(0.975, 5), 2.571, 0.001);
  EXPECT_NEAR(student_quantile(0.0005, 30), -3.646, 0.001);
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
}

}  // namespace
}  // namespace shunter
