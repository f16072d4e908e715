#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <functional>
#include <numbers>

#include "run/sweep.hpp"
#include "tune/pair_names.hpp"

namespace shunter {
namespace {

/// The same numbers with every C++ library.
class Dice {
 public:
  explicit Dice(int seed) : state_(static_cast<std::uint64_t>(seed)) {}

  double uniform() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (static_cast<double>((mixed ^ mixed >> 31) >> 11) + 0.5) / 0x1p53;
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::uint64_t state_;
};

/// Of the size 2^power.
using Factor = std::function<double(int power)>;

void add_run(SweepCurves& curves, const std::string& label, const Factor& factor,
             const char* collective = "allreduce") {
  SweepTest test{"log"};
  for (int power = 10; power <= 30; ++power)
    test.rows.push_back({.collective = collective,
                         .bytes = std::uint64_t{1} << power,
                         .time_us = (20 + std::ldexp(1e-5, power)) * factor(power),
                         .ranks = 16,
                         .nodes = 2});
  ASSERT_TRUE(curves.add({{test}, {}, {}}, label == "default" ? 0 : parse_pairs(label).value()));
}

SweepCurves measured(const std::map<std::string, Factor>& settings, double noise, int repeats, int seed = 1,
                     const char* collective = "allreduce") {
  Dice dice(seed);
  SweepCurves curves;
  for (int i = 0; i < repeats; ++i) {
    add_run(
        curves, "default", [&](int) { return std::exp(noise * dice.normal()); }, collective);
    for (const auto& setting : settings)
      add_run(
          curves, setting.first, [&](int power) { return setting.second(power) * std::exp(noise * dice.normal()); },
          collective);
  }
  return curves;
}

Strings rules_from(const SweepCurves& curves, double min_gain = default_min_gain) {
  Strings rules;
  for (const auto& rule : fit_table(curves, min_gain, {}).rules) rules.push_back(rule_text(rule));
  return rules;
}

Factor between(int first, int last, double factor) {
  return [=](int power) { return power >= first && power <= last ? factor : 1.1; };
}

TEST(TunerFit, PureNoiseYieldsAnEmptyTable) {
  using Noise = std::function<double(Dice&, int power, double of_run)>;
  const std::map<std::string, Noise> kinds{
      {"even", [](Dice& dice, int, double) { return 0.1 * dice.normal(); }},
      {"wild", [](Dice& dice, int, double) { return 0.5 * dice.normal(); }},
      {"worse in the middle",
       [](Dice& dice, int power, double) { return (power > 14 && power < 22 ? 0.6 : 0.02) * dice.normal(); }},
      {"stalls", [](Dice& dice, int, double) { return dice.uniform() < 0.1 ? 1.5 : 0.03 * dice.normal(); }},
      {"whole runs", [](Dice& dice, int, double of_run) { return 0.03 * of_run + 0.02 * dice.normal(); }},
  };
  const char* wanted = std::getenv("SHUNTER_NOISE_SEEDS");
  const int seeds = wanted == nullptr ? 40 : parse_int(wanted).value();
  for (const auto& kind : kinds) {
    int tables = 0;
    for (const int repeats : {1, 2, 3, 5}) {
      for (int seed = 0; seed < seeds; ++seed) {
        Dice dice(seed);
        SweepCurves curves;
        for (const char* label : {"default", "ring/ll", "ring/simple", "tree/ll"}) {
          for (int i = 0; i < repeats; ++i) {
            const double of_run = dice.normal();
            add_run(curves, label, [&](int power) { return std::exp(kind.second(dice, power, of_run)); });
          }
        }
        tables += rules_from(curves).empty() ? 0 : 1;
      }
    }
    if (wanted != nullptr) fmt::print("{}: {} of {} fits have a rule\n", kind.first, tables, 4 * seeds);
    EXPECT_LE(tables, 4 * seeds / 200) << kind.first;  // none of the usual 160
  }
}

TEST(TunerFit, FindsRealGainsAndMergesNeighbours) {
  const Strings wanted{"allreduce,1024,92681,tree,ll,0,2,16", "allreduce,11863284,189812531,ring,simple,0,2,16"};
  for (int seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(
        rules_from(measured({{"tree/ll", between(10, 16, 0.8)}, {"ring/simple", between(24, 27, 0.8)}}, 0.02, 3, seed)),
        wanted);
    EXPECT_EQ(
        rules_from(measured({{"tree/ll", between(10, 16, 0.5)}, {"ring/simple", between(24, 27, 0.5)}}, 0.02, 1, seed)),
        wanted);
  }
}

TEST(TunerFit, TheSlopeOfACrossoverIsNotNoise) {
  const Factor lower_latency = [](int power) { return (8 + std::ldexp(5e-5, power)) / (20 + std::ldexp(1e-5, power)); };
  EXPECT_EQ(rules_from(measured({{"tree/ll", lower_latency}}, 0, 1)).size(), 1U);
  const Factor early = [](int power) { return (8 + std::ldexp(5e-4, power)) / (20 + std::ldexp(1e-4, power)); };
  EXPECT_EQ(rules_from(measured({{"tree/ll", early}}, 0, 1)), Strings{"allreduce,1024,23170,tree,ll,0,2,16"});
}

TEST(TunerFit, DoesNotAlternateBetweenEqualWinners) {
  EXPECT_EQ(rules_from(measured({{"tree/ll", between(0, 30, 0.5)}, {"ring/ll", between(0, 30, 0.5)}}, 0.01, 5)).size(),
            1U);
}

TEST(TunerFit, WantsAMinimumGain) {
  const SweepCurves curves = measured({{"ring/ll", between(0, 30, 0.97)}}, 0.001, 3);
  EXPECT_EQ(rules_from(curves), Strings{});
  EXPECT_EQ(rules_from(curves, 0.02), Strings{"allreduce,1024,1073741824,ring,ll,0,2,16"});
}

TEST(TunerFit, WritesOnlyPairsThatAreKnownAndPossible) {
  const Factor fast = between(0, 30, 0.5);
  EXPECT_EQ(rules_from(measured({{"tree/ll", fast}}, 0.01, 3, 1, "broadcast")), Strings{});
  EXPECT_EQ(rules_from(measured({{"any/ll", fast}}, 0.01, 3, 1, "broadcast")),
            Strings{"broadcast,1024,1073741824,ring,ll,0,2,16"});
  EXPECT_EQ(rules_from(measured({{"nvls/any", fast}}, 0.01, 3)),
            Strings{"allreduce,1024,1073741824,nvls,simple,0,2,16"});
  const TunerFit unknown = fit_table(measured({{"any/ll", fast}}, 0.01, 3), default_min_gain, {});
  EXPECT_TRUE(unknown.rules.empty());
  EXPECT_TRUE(contains(unknown.warnings.at(0), "any/ll wins, but a rule needs both names"));
}

TEST(TunerFit, RefusesALabelThatTheLogContradicts) {
  SweepTest test{"log", {{.collective = "allreduce", .bytes = 8, .time_us = 1}}};
  test.protocols = "Simple";
  EXPECT_EQ(SweepCurves().add({{test}, {}, {}}, *parse_pairs("ring/ll")).error().hint, "correct the label");
}

TEST(TunerFit, WeighsGainsByTheTimeOfRecordedCalls) {
  const std::vector<RecordedRequest> requests{{"allreduce", 2, 16, 1000, 1, 0, -1, 500},
                                              {"allreduce", 2, 16, 1 << 30, 1, 0, -1, 1},
                                              {"allreduce", 1, 8, 1 << 30, 1, 0, -1, 1}};
  const TunerFit fit = fit_table(measured({{"tree/ll", between(10, 16, 0.5)}}, 0, 3), default_min_gain, requests);
  EXPECT_EQ(fit.rules.at(0).min_bytes, 1000U);
  EXPECT_NEAR(*fit.weighted_gain, 0.5 * 10005 / (10005 + 10757), 1e-4);
  EXPECT_NEAR(*fit.measured_traffic, 0.5, 1e-3);
}

TEST(TunerSweep, MeasuresTheHeaviestSizesAtTheirShapes) {
  const auto request = [](const char* collective, int nodes, int ranks, std::uint64_t bytes, std::uint64_t calls) {
    return RecordedRequest{collective, nodes, ranks, bytes, 1, 0, -1, calls};
  };
  const std::vector requests{request("allreduce", 2, 16, 1 << 20, 90), request("allreduce", 2, 16, (1 << 20) + 64, 80),
                             request("allreduce", 2, 16, 1 << 26, 50), request("allgather", 1, 8, 1000, 70),
                             request("reduce", 2, 3, 1 << 30, 1),      request("broadcast", 2, 16, 8, 1),
                             request("8", 2, 16, 1 << 30, 9)};
  const SweepPlan plan = plan_sweep(requests, {"", usual_sweep_pairs(), 2, 3}, Environment({"NCCL_PROTO=^LL128"}));
  Strings runs;
  for (const auto& run : plan.runs) {
    if (run.shape.collective == nccl::allgather || run.repeat == 1)
      runs.push_back(fmt::format("{} {}-{} {}", run.shape.ranks, run.least_bytes, run.most_bytes, run.setting.text()));
  }
  EXPECT_EQ(
      join(runs, ", "),
      "8 1024-1024 default, 8 1024-1024 ring/ll, 8 1024-1024 ring/simple, 8 1024-1024 ring/ll, 8 1024-1024 "
      "ring/simple, "
      "8 1024-1024 default, 16 1048576-67108864 default, 16 1048576-67108864 tree/ll, 16 1048576-67108864 tree/simple, "
      "16 1048576-67108864 ring/ll, 16 1048576-67108864 ring/simple");
  EXPECT_EQ(plan.warnings.size(), 2U);
}

}  // namespace
}  // namespace shunter
