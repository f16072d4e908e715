#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <tuple>

#include "history/trend.hpp"
#include "report/escape.hpp"
#include "report/layout.hpp"
#include "run/compare_rule.hpp"

namespace shunter {
namespace {

using Kind = ComparisonOutcome::Kind;

/// Seeded, and the same with every standard library.
class Noise {
 public:
  double uniform() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (static_cast<double>(state_ >> 12) + 0.5) / 0x1p52;
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  std::vector<double> around(double level, double deviation, std::size_t count, std::vector<double> earlier = {}) {
    for (std::size_t i = 0; i < count; ++i) earlier.push_back(level + deviation * normal());
    return earlier;
  }

 private:
  std::uint64_t state_ = 1;
};

/// What happens to every run of a comparison, whatever its arm. All are fractions.
struct Conditions {
  double noise = 0.01;
  double drift = 0;       ///< for each run
  double wander = 0;      ///< a random walk's step
  double cold_start = 0;  ///< fades within a few runs
  double stalls = 0;      ///< the share of runs that lose a fifth
};

std::vector<ArmRuns> simulate(const std::vector<double>& levels, std::size_t rounds, const Conditions& how,
                              Noise& noise) {
  std::vector<ArmRuns> arms(levels.size());
  double state = 1;
  double cold = how.cold_start;
  for (const std::size_t arm : balanced_order(levels.size(), rounds)) {
    state *= 1 + how.drift + how.wander * noise.normal();
    const double stall = noise.uniform() < how.stalls ? 0.8 : 1;
    arms[arm].values.emplace_back(levels[arm] * state * (1 - cold) * stall * (1 + how.noise * noise.normal()));
    cold /= 2;
  }
  return arms;
}

/// The share of 1000 comparisons that some arm wins, or that the last one wins.
double wins(const std::vector<double>& levels, std::size_t rounds, const Conditions& how, double minimum_effect) {
  constexpr int trials = 1000;
  Noise noise;
  int won = 0;
  for (int i = 0; i < trials; ++i) {
    const auto outcome = decide_comparison(simulate(levels, rounds, how, noise), true, minimum_effect);
    won += outcome.kind == Kind::winner && levels[outcome.leader] == levels.back() ? 1 : 0;
  }
  return static_cast<double>(won) / trials;
}

ArmRuns arm_of(const std::vector<double>& values, std::size_t failed = 0) {
  return {{values.begin(), values.end()}, failed};
}

TEST(Comparison, EqualArmsSeldomGetAWinnerEvenWithNoMinimumEffect) {
  for (const Conditions& how :
       {Conditions{}, Conditions{.noise = 0.1}, Conditions{.drift = 0.005}, Conditions{.drift = -0.03},
        Conditions{.wander = 0.02}, Conditions{.cold_start = 0.2}, Conditions{.stalls = 0.1}}) {
    EXPECT_LE(wins({100, 100}, 6, how, 0), 0.05);
  }
  EXPECT_LE(wins({100, 100}, 3, {.drift = 0.01}, 0), 0.05);
  EXPECT_LE(wins({100, 100, 100}, 5, {.drift = 0.01}, 0), 0.05);
}

TEST(Comparison, FivePercentUnderOnePercentOfNoiseIsFoundInSixRepeats) {
  EXPECT_GE(wins({100, 105}, 6, {}, 0.01), 0.95);
  EXPECT_GE(wins({100, 105}, 6, {.drift = -0.01}, 0.01), 0.95);
  EXPECT_GE(wins({100, 100, 105}, 6, {}, 0.01), 0.95);
}

TEST(Comparison, TheRepeatsThatItAsksForDoSettleIt) {
  // A difference of 2% between arms with 2% of noise each.
  const auto pilot =
      decide_comparison({arm_of({100, 100, 100, 100}), arm_of({99.55, 104.45, 99.55, 104.45})}, true, 0.01);
  ASSERT_EQ(pilot.kind, Kind::unsettled);
  EXPECT_NEAR(wins({100, 102}, pilot.repeats_needed, {.noise = 0.02}, 0.01), 0.8, 0.1);
}

TEST(Comparison, EachArmHasEachPlaceAndTheSameMeanTime) {
  EXPECT_EQ(balanced_order(2, 4), (std::vector<std::size_t>{0, 1, 1, 0, 1, 0, 0, 1}));
  EXPECT_EQ(balanced_order(3, 4), (std::vector<std::size_t>{0, 1, 2, 2, 1, 0, 1, 2, 0, 0, 2, 1}));
}

TEST(Comparison, FailedArmsCannotWinAndDoNotHandOverTheWin) {
  const ArmRuns slow = arm_of({100, 101, 100});
  const ArmRuns fast = arm_of({150, 151, 150});
  const ArmRuns crashed{{{}, {}, {}}, 3};
  EXPECT_EQ(decide_comparison({slow, arm_of({150, 151, 150}, 1)}, true, 0.01).kind, Kind::no_contest);
  EXPECT_EQ(decide_comparison({slow, crashed}, true, 0.01).kind, Kind::no_contest);
  EXPECT_EQ(decide_comparison({arm_of({100, 101, 100}, 3), fast}, true, 0.01).kind, Kind::winner);
  const auto three = decide_comparison({crashed, slow, fast}, true, 0.01);
  EXPECT_EQ(std::tuple(three.kind, three.leader, three.baseline), std::tuple(Kind::winner, 2U, 1U));
}

TEST(Comparison, OddCases) {
  EXPECT_EQ(decide_comparison({arm_of({1}), arm_of({9})}, true, 0.01).kind, Kind::unsettled);
  EXPECT_EQ(decide_comparison({arm_of({0, 0}), arm_of({0, 0})}, true, 0).kind, Kind::too_small);
  EXPECT_EQ(decide_comparison({arm_of({50, 50}), arm_of({100, 100}), arm_of({100.1, 100.1})}, true, 0.01).kind,
            Kind::too_small);
  const auto negative = decide_comparison({arm_of({-5, -5.01, -5}), arm_of({-3, -3, -3.01})}, false, 0.01);
  EXPECT_EQ(std::tuple(negative.kind, negative.leader), std::tuple(Kind::winner, 0U));
  EXPECT_FALSE(negative.arms[1].ratio);
  // Tables of the sign test give the second and the ninth of ten values.
  const auto ten = decide_comparison({arm_of({1, 2, 3, 4, 5, 6, 7, 8, 9, 10}), arm_of({1})}, true, 0).arms[0].median;
  EXPECT_EQ(std::pair(ten->low, ten->high), std::pair(2.0, 9.0));
}

TEST(MeasuredRule, IsReplacedInPlaceAndAllElseStays) {
  const std::string before = "# top\n[[rule]] # one\nid = 'a'\ndisable = true\n\n# about b\n";
  const std::string after = "\n# about c\n[[rule]]\nid = 'c'\ndisable = true";
  const std::string rule = "[[rule]]\nid = 'b'\ndisable = true\n";
  const std::string old = "[[rule]]\nid = 'b'\nbecause = '''\n[[rule]]\n'''\n[rule.set]\nx = 1\n";
  EXPECT_EQ(with_rule(before + old + after, "f", "b", rule).value(), before + rule + after);
  EXPECT_EQ(with_rule(after, "f", "b", rule).value(), after + "\n\n" + rule);
  EXPECT_FALSE(with_rule("rule = [{id = 'a', disable = true}]", "f", "b", rule));
}

TEST(ReferenceBand, SeldomFailsASteadySystemAndCatchesFivePercent) {
  Noise noise;
  for (const std::size_t runs : {5U, 10U, 20U}) {
    int false_alarms = 0;
    int caught = 0;
    for (int i = 0; i < 500; ++i) {
      const auto band = reference_band(noise.around(100, 1, runs), 0.01).value();
      false_alarms += 100 + noise.normal() < band.centre - band.margin ? 1 : 0;
      caught += (runs == 5 ? 88 : runs == 10 ? 93 : 94.5) + noise.normal() < band.centre - band.margin ? 1 : 0;
    }
    EXPECT_LE(false_alarms, 5) << runs;
    EXPECT_GE(caught, 475) << runs;
  }
}

TEST(ReferenceBand, IsNotWidenedByAFreakRunOrAnImprovement) {
  EXPECT_FALSE(reference_band({1, 1, 1, 1}, 0));
  EXPECT_EQ(reference_band({100, 100, 100, 900, 100, 100}, 0.01).value().margin, 1);
  Noise noise;
  const auto band = reference_band(noise.around(108, 0.3, 6, noise.around(100, 0.3, 14)), 0.01).value();
  EXPECT_GT(band.centre - band.margin, 105);
}

TEST(LevelShift, IsSeldomSeenInNoiseAndIsDatedRight) {
  Noise noise;
  int imagined = 0;
  int dated = 0;
  for (std::size_t i = 0; i < 300; ++i) {
    imagined += find_shift(noise.around(100, 2, 6 + i % 40)) ? 1 : 0;
    const auto shift = find_shift(noise.around(92, 1, 5, noise.around(100, 1, 15)));
    dated += shift && shift->first == 15 ? 1 : 0;
  }
  EXPECT_LE(imagined, 6);
  EXPECT_GE(dated, 285);
}

TEST(LevelShift, MustLastAndTheLatestIsNamed) {
  EXPECT_FALSE(find_shift({9, 9, 9, 9, 9, 9, 5, 5}));
  EXPECT_FALSE(find_shift({9, 9, 9, 9, 5, 9, 9, 9, 9}));
  EXPECT_FALSE(find_shift({1000, 1000, 1000, 999, 999, 999}));
  EXPECT_EQ(find_shift({9, 9, 1, 9, 9, 9, 9, 9, 9, 9, 9, 9, 5, 5, 5}).value().first, 12U);
  EXPECT_EQ(find_shift({9, 9, 9, 9, 9, 9, 5, 5, 5, 5, 5, 7, 7, 7}).value().first, 11U);
}

TEST(RecordedPlacement, NodesPlacedAlikeShareAPicture) {
  const Json ranks = Json::parse(R"([
    {"host": "a", "local_rank": 0, "cpus": "0-1,8-9", "mems": "0", "gpus": [{"pci": "0000:01:00.0", "index": 0}]},
    {"host": "b", "local_rank": 0, "cpus": "0-1,8-9", "mems": "0", "gpus": [{"pci": "0000:01:00.0", "index": 0}]},
    {"host": "c", "local_rank": 0, "cpus": "0", "mems": "0"}, {"host": "c", "local_rank": 1, "cpus": "4", "mems": "1"}
  ])")
                         .value();
  const auto layouts = lay_out_reports(ranks);
  ASSERT_EQ(layouts.size(), 2U);
  EXPECT_EQ(layouts[0].title, "a and 1 other node placed alike");
  EXPECT_EQ(layouts[0].sockets[0].nodes[0].l3_groups.size(), 2U);
  EXPECT_EQ(layouts[0].sockets[0].nodes[0].gpus[0].label, "GPU 0");
  EXPECT_EQ(layouts[1].sockets[0].nodes.size(), 2U);
}

TEST(Escape, FormulasAndMarkupStayText) {
  EXPECT_EQ(csv_text("\t=1+1"), "' =1+1");
  EXPECT_EQ(csv_text("a;=1"), "\"a;=1\"");
  EXPECT_EQ(markdown_text("a_b _c_ <i>"), "a_b \\_c\\_ &lt;i&gt;");
  EXPECT_EQ(xml_text(std::string_view("\0<\xff", 3)), "?&lt;?");
}

}  // namespace
}  // namespace shunter
