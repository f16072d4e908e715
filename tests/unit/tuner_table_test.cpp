#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "plugin/counter.hpp"
#include "plugin/digest.hpp"
#include "plugin/lookup.hpp"
#include "tune/lint.hpp"
#include "tune/pair_names.hpp"

namespace shunter {
namespace {

std::vector<TunerRule> rules_of(const std::string& text) { return parse_tuner_table(text, "t").value().rules; }

TEST(TunerTable, ReadsWhatPeopleType) {
  const auto rules = rules_of(
      "\xEF\xBB\xBF# a comment\r\n\r\n"
      " AllGather ,\t1k , 2MiB , Ring , LL128 , * , * , 16  # a, b, c\r\n"
      "  #allreduce,0,1,tree,ll,1,1,2\r"
      "REDUCE,*,*,ring,simple,127,2,8,4,1\n"
      "allreduce,3G,-1,nvls_tree,simple,-1,-1,-1,*");
  ASSERT_EQ(rules.size(), 3U);
  EXPECT_EQ(rule_text(rules[0]), "allgather,1024,2097152,ring,ll128,0,-1,16");
  EXPECT_EQ(rule_text(rules[1]), "reduce,0,18446744073709551615,ring,simple,127,2,8,4,1");
  EXPECT_EQ(rule_text(rules[2]), "allreduce,3221225472,18446744073709551615,nvls_tree,simple,0,-1,-1");
  EXPECT_EQ(rules[0].line, 3);
  EXPECT_EQ(rules[2].line, 6);
}

TEST(TunerTable, NeverGuessesAtABadLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"all_reduce,0,1,ring,ll,0,-1,-1", "did you mean 'allreduce'?"},
      {"allreduce,0,1,tere,ll,0,-1,-1", "did you mean 'tree'?"},
      {"allreduce,0,1,NVLSTree,simple,0,-1,-1", "did you mean 'nvls_tree'?"},
      {"allreduce,0,1,ring,ll182,0,-1,-1", "did you mean 'll128'?"},
      {"allreduce,0,1,*,ll,0,-1,-1", "choose one of tree, ring,"},
      {"allreduce;0;1;ring;ll;0;-1;-1", "divided by semicolons"},
      {"allreduce,-1,1,ring,ll,0,-1,-1", "min_bytes '-1' is not a size"},
      {"allreduce,0,1MB,ring,ll,0,-1,-1", "max_bytes '1MB' is not a size"},
      {"allreduce,0,1.5M,ring,ll,0,-1,-1", "is not a size"},
      {"allreduce,0,18446744073709551616,ring,ll,0,-1,-1", "is not a size"},
      {"allreduce,0,17179869184G,ring,ll,0,-1,-1", "is not a size"},
      {"allreduce,0,,ring,ll,0,-1,-1", "max_bytes is empty"},
      {"allreduce,0,1,ring,ll,128,-1,-1", "from 0 to 127"},
      {"allreduce,0,1,ring,ll,-2,-1,-1", "channels cannot be '-2'"},
      {"allreduce,0,1,ring,ll,0,0,-1", "nNodes cannot be '0'"},
      {"allreduce,0,1,ring,ll,0,1,4294967298", "nRanks cannot be"},
      {"allreduce,0,1,ring,ll,0,-1,-1,1,2", "regBuff cannot be '2'"},
      {"allreduce,0,1,ring,ll,0,-1", "has 7 comma-separated fields"},
      {"allreduce,0,1,ring,ll,0,-1,-1,1,1,1", "has 11"},
      {"collective,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks", "put # in front"},
      {std::string("a\0l\0", 4), "not text"},
      {std::string(5000, 'x') + ",0,1,ring,ll,0,-1,-1", "choose one of broadcast,"},
  };
  for (const auto& [line, said] : cases) {
    const auto table = parse_tuner_table(fmt::format("# first\n{}\n", line), "t");
    ASSERT_FALSE(table) << line;
    EXPECT_EQ(table.error()[0].place, "t:2");
    EXPECT_TRUE(contains(describe(table.error()[0]), said)) << describe(table.error()[0]);
  }
  EXPECT_TRUE(contains(parse_tuner_table("\xFF\xFEx", "t").error()[0].message, "UTF-16"));
}

TEST(TunerTable, HasTheDigestThatOtherPartsCompute) {
  EXPECT_STREQ(table_digest("a").data(), "af63dc4c8601ec8c");
  EXPECT_EQ(table_digest("rule\n").data(), stable_hash("rule\n"));
}

TEST(TunerPairs, FollowTheSyntaxOfNcclsVariables) {
  const auto allowed = [](const char* algorithms, const char* protocols, int collective) {
    return pairs_text(pairs_allowed(algorithms, protocols, collective) & possible_pairs(collective, 2));
  };
  EXPECT_EQ(allowed("", "^LL128", nccl::reduce), "ring/ll, ring/simple");
  EXPECT_EQ(allowed("nvlstree,TREE", "simple", nccl::allreduce), "tree/simple, nvls_tree/simple");
  EXPECT_EQ(allowed("ring;allreduce:tree", "^LL128;AllReduce:LL128", nccl::allreduce), "tree/ll128");
  EXPECT_EQ(allowed("ring;allreduce:tree", "^LL128;AllReduce:LL128", nccl::allgather), "ring/ll, ring/simple");
  EXPECT_EQ(allowed("allreduce:tree", "ll", nccl::broadcast), "ring/ll");
  EXPECT_FALSE(algorithm_filter("rnig").is_understood);
}

int pick(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

/// Often near the edges of the lookup's buckets, and often near one another.
std::uint64_t any_size() {
  if (pick(0, 9) == 0) return pick(0, 1) == 0 ? 0 : largest_size;
  const int shift = pick(0, 1) == 0 ? 12 : pick(0, 59);
  return (static_cast<std::uint64_t>(pick(0, 31)) << shift) + static_cast<std::uint64_t>(pick(-2, 2));
}

TEST(TunerLookup, EqualsAPlainFirstMatchScan) {
  EXPECT_TRUE(rc::check([] {
    std::vector<TunerRule> rules(static_cast<std::size_t>(pick(0, 60)));
    const auto condition = [](int least) { return pick(0, 4) == 0 ? pick(least, least + 1) : -1; };
    std::vector<std::uint64_t> sizes{any_size(), any_size()};
    for (int line = 0; auto& rule : rules) {
      rule = {any_size(),   any_size(),   pick(3, 4),   pick(0, 6),   pick(0, 2), pick(0, 127),
              condition(1), condition(8), condition(1), condition(0), ++line};
      sizes.insert(sizes.end(), {rule.min_bytes - 1, rule.min_bytes, rule.max_bytes, rule.max_bytes + 1});
    }
    const auto lookup = std::make_unique<RuleLookup>();
    RC_ASSERT(lookup->build(rules, 2, 8));
    const auto usable = static_cast<PairSet>(pick(0, 1 << 21) & pick(0, 1 << 21));
    const int pipe_ops = pick(1, 2);
    const int reg_buff = pick(0, 1);
    const auto accepts = [&](const TunerRule& rule) {
      return rule.fits_call(pipe_ops, reg_buff) && (usable & pair_bit(rule.algorithm, rule.protocol)) != 0;
    };
    const auto scan = [&](int collective, std::uint64_t bytes, const auto& wanted) -> const TunerRule* {
      for (const auto& rule : rules) {
        if (rule.collective == collective && rule.min_bytes <= bytes && bytes <= rule.max_bytes && rule.nodes != 1 &&
            rule.ranks != 9 && wanted(rule))
          return &rule;
      }
      return nullptr;
    };
    bool is_equal = true;
    for (const std::uint64_t bytes : sizes) {
      for (const int collective : {2, 3, 4}) {
        is_equal &= lookup->find(collective, bytes, accepts) == scan(collective, bytes, accepts);
        const QuickPick quick = lookup->quick_pick(collective, bytes);
        const TunerRule* first = scan(collective, bytes, [](const TunerRule&) { return true; });
        if (quick.kind == QuickPick::no_rule) is_equal &= first == nullptr;
        if (quick.kind == QuickPick::rule) {
          is_equal &= first != nullptr && first->line == quick.line && first->algorithm == quick.algorithm &&
                      first->protocol == quick.protocol && first->channels == quick.channels && first->pipe_ops == -1 &&
                      first->reg_buff == -1;
        }
      }
    }
    RC_ASSERT(is_equal);
  }));
}

TEST(TunerLookup, ReachesTheLastOfManyNestedRules) {
  std::vector<TunerRule> rules;
  for (int i = 1; i <= 20000; ++i) rules.push_back({.max_bytes = static_cast<std::uint64_t>(i), .line = i});
  const auto lookup = std::make_unique<RuleLookup>();
  ASSERT_TRUE(lookup->build(rules, 1, 2));
  EXPECT_EQ(lookup->find(0, 12345, [](const TunerRule&) { return true; })->line, 12345);
  EXPECT_EQ(lookup->find(0, 1, [](const TunerRule& rule) { return rule.line == 20000; }), &rules.back());
}

TEST(TunerCounter, LosesNoCallWhenItIsFull) {
  const auto counter = std::make_unique<RequestCounter>();
  constexpr int calls = 100000;
  for (int i = 0; i < calls; ++i) counter->add({1000001, 1, 2, i, 0, 4, 0});
  std::uint64_t counted = 0;
  for (const auto& row : counter->rows()) counted += row.count;
  EXPECT_EQ(counted, RequestCounter::most_rows);
  EXPECT_EQ(counted + counter->dropped(), std::uint64_t{calls});
  EXPECT_EQ(counter->rows().front().request.bytes, 1000001U);
  EXPECT_EQ(counter->rows().back().request.bytes, 7U << 17);
}

std::string findings_of(const std::string& table, const Strings& env = {}) {
  Strings found;
  for (const auto& finding : lint_table(rules_of(table), Environment(env)))
    found.push_back(fmt::format("{} {}", finding.line, finding.kind));
  return join(found, ", ");
}

TEST(TunerLint, FindsRulesThatOthersShadow) {
  const std::string halves = "allreduce,0,1K,ring,ll,0,*,*\nallreduce,1025,1M,tree,simple,0,*,16\n";
  EXPECT_EQ(findings_of(halves + "allreduce,512,4K,tree,ll,0,2,16"), "3 shadowed");
  EXPECT_EQ(lint_table(rules_of(halves + "allreduce,512,4K,tree,ll,0,2,16"), {})[0].message,
            "the rule is shadowed by lines 1, 2");
  EXPECT_EQ(findings_of(halves + "allreduce,512,4K,tree,ll,0,2,*"), "");
  EXPECT_EQ(findings_of(halves + "allreduce,512,1025K,tree,ll,0,2,16"), "");
  EXPECT_EQ(findings_of(halves + "allgather,512,1K,ring,ll,0,2,16"), "");
  EXPECT_EQ(findings_of("reduce,0,9,ring,ll,0,*,*\nreduce,11,*,ring,ll,0,*,*\nreduce,*,*,ring,ll,0,*,*"), "");
}

TEST(TunerLint, ARuleIsShadowedExactlyIfItNeverComesFirst) {
  EXPECT_TRUE(rc::check([] {
    constexpr int sizes = 12;
    std::vector<TunerRule> rules(static_cast<std::size_t>(*rc::gen::inRange(1, 25)));
    std::vector<int> never_first;
    for (auto rule = rules.begin(); rule != rules.end(); ++rule) {
      const auto least = *rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(0, sizes));
      *rule = {.min_bytes = least,
               .max_bytes = *rc::gen::element(least, least + 1, least + 3, largest_size),
               .algorithm = nccl::ring,
               .protocol = *rc::gen::element<int>(nccl::ll, nccl::simple),
               .ranks = *rc::gen::element(-1, 8),
               .line = static_cast<int>(rule - rules.begin()) + 1};
      bool comes_first = false;
      for (std::uint64_t bytes = least; bytes <= std::min<std::uint64_t>(rule->max_bytes, 2 * sizes); ++bytes) {
        comes_first = comes_first || std::none_of(rules.begin(), rule, [&](const TunerRule& earlier) {
                        return earlier.fits_size(bytes) && earlier.fits_shape(-1, rule->ranks);
                      });
      }
      if (!comes_first) never_first.push_back(rule->line);
    }
    std::vector<int> shadowed;
    for (const auto& finding : lint_table(rules, {})) shadowed.push_back(finding.line);
    RC_ASSERT(shadowed == never_first);
  }));
}

TEST(TunerLint, KnowsThatADeadRuleShadowsNothing) {
  const std::string table = "allreduce,*,*,tree,ll128,0,*,*\nallreduce,*,*,ring,simple,0,*,*\n";
  EXPECT_EQ(findings_of(table), "2 fallback");
  EXPECT_EQ(findings_of(table, {"NCCL_PROTO=^LL128"}), "1 excluded");
  EXPECT_EQ(findings_of(table, {"NCCL_ALGO=ring;allreduce:tree"}), "2 excluded");
  EXPECT_EQ(findings_of("broadcast,*,*,tree,ll,0,*,*\nbroadcast,*,*,ring,ll,0,*,*"), "1 impossible");
}

TEST(TunerLint, FindsRulesThatAreWrongByThemselves) {
  EXPECT_EQ(
      findings_of("allreduce,*,*,pat,simple,0,*,*\nallreduce,*,*,nvls,ll,0,*,*\nallreduce,*,*,nvls_tree,simple,0,1,*\n"
                  "reduce,2,1,ring,ll,0,*,*\nreduce,*,*,ring,ll,0,16,2\nreduce,*,*,ring,ll,65,*,*,*,1"),
      "1 impossible, 2 impossible, 3 impossible, 4 empty, 5 shape, 6 registration, 6 channels");
}

}  // namespace
}  // namespace shunter
