#include "run/compare.hpp"

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"

namespace shunter {
namespace {

using Kind = ComparisonOutcome::Kind;

std::vector<double> measured(const ArmRuns& arm) {
  std::vector<double> values;
  for (const auto& value : arm.values) {
    if (value) values.push_back(*value);
  }
  return values;
}

/// The interval lies between two of the values, and assumes nothing about their distribution.
std::optional<Estimate> median_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  const auto count = static_cast<double>(values.size());
  std::size_t left_out = 0;
  double term = std::pow(0.5, count);
  for (double tail = term;; ++left_out) {
    term *= (count - static_cast<double>(left_out)) / static_cast<double>(left_out + 1);
    tail += term;
    if (tail > 0.025 || term == 0) break;
  }
  return Estimate{median(values), values[left_out], values[values.size() - 1 - left_out]};
}

/// How two arms differ within rounds, on a scale where 0.01 is about 1%.
struct Contrast {
  std::size_t rounds = 0;
  double mean = 0;
  double deviation = 0;
  double margin = HUGE_VAL;
  bool is_logarithmic = true;

  [[nodiscard]] double as_fraction(double difference) const {
    return is_logarithmic ? std::expm1(difference) : difference;
  }
};

class Referee {
 public:
  Referee(const std::vector<ArmRuns>& arms, bool higher_is_better, double minimum_effect)
      : arms_(arms), sign_(higher_is_better ? 1 : -1), minimum_effect_(minimum_effect) {}

  [[nodiscard]] ComparisonOutcome decide() const {
    ComparisonOutcome outcome;
    std::vector<std::size_t> sound;
    std::vector<std::size_t> flawed;
    for (std::size_t arm = 0; arm < arms_.size(); ++arm) {
      ArmFigures& figures = outcome.arms.emplace_back(ArmFigures{median_of(measured(arms_[arm]))});
      if (!figures.median) continue;
      if (sound.empty() && flawed.empty()) outcome.baseline = arm;
      (arms_[arm].failed == 0 ? sound : flawed).push_back(arm);
      if (const Contrast with = contrast(arm, outcome.baseline); with.is_logarithmic && with.rounds > 0) {
        const double margin = arm == outcome.baseline ? 0 : with.margin;
        figures.ratio = {std::exp(with.mean), std::exp(with.mean - margin), std::exp(with.mean + margin)};
      }
    }
    if (sound.empty()) return outcome;
    outcome.leader = *std::max_element(sound.begin(), sound.end(),
                                       [&](std::size_t a, std::size_t b) { return level(a) < level(b); });
    std::erase(sound, outcome.leader);
    // The only arm that did not fail must still be shown to be better.
    const auto is_ahead = [&](std::size_t arm) { return sign_ * contrast(arm, outcome.leader).mean > 0; };
    if (sound.empty() && std::any_of(flawed.begin(), flawed.end(), is_ahead)) return outcome;
    for (const std::size_t rival : sound.empty() ? flawed : sound) weigh(rival, outcome);
    return outcome;
  }

 private:
  [[nodiscard]] bool is_positive(std::size_t arm) const {
    const std::vector<double> values = measured(arms_[arm]);
    return std::all_of(values.begin(), values.end(), [](double value) { return value > 0; });
  }

  [[nodiscard]] double level(std::size_t arm) const {
    std::vector<double> values = measured(arms_[arm]);
    if (!is_positive(arm)) return sign_ * mean(values);
    for (double& value : values) value = std::log(value);
    return sign_ * std::exp(mean(values));
  }

  /// What a difference from `other` is a fraction of, where there are no logarithms to turn ratios into differences.
  [[nodiscard]] double unit_of(std::size_t arm, std::size_t other) const {
    for (const std::size_t each : {other, arm}) {
      std::vector<double> sizes = measured(arms_[each]);
      for (double& size : sizes) size = std::abs(size);
      if (!sizes.empty() && mean(sizes) > 0) return mean(sizes);
    }
    return 1;
  }

  /// A winner must beat every rival, and any arm might do so by chance; so each gets its share of the risk.
  [[nodiscard]] double critical_value(std::size_t rounds) const {
    return student_quantile(1 - false_winner_rate / static_cast<double>(arms_.size()), static_cast<double>(rounds - 1));
  }

  [[nodiscard]] Contrast contrast(std::size_t arm, std::size_t other) const {
    const bool is_logarithmic = is_positive(arm) && is_positive(other);
    const double unit = unit_of(arm, other);
    std::vector<double> differences;
    for (std::size_t round = 0; round < std::min(arms_[arm].values.size(), arms_[other].values.size()); ++round) {
      const auto& own = arms_[arm].values[round];
      const auto& theirs = arms_[other].values[round];
      if (own && theirs)
        differences.push_back(is_logarithmic ? std::log(*own) - std::log(*theirs) : (*own - *theirs) / unit);
    }
    if (differences.empty()) return {};
    Contrast found{differences.size(), mean(differences), standard_deviation(differences), HUGE_VAL, is_logarithmic};
    if (found.rounds > 1)
      found.margin = critical_value(found.rounds) * found.deviation / std::sqrt(static_cast<double>(found.rounds));
    return found;
  }

  /// The even number of rounds that would show the difference seen, or else the minimum effect, four times in five.
  [[nodiscard]] std::size_t repeats_to_settle(const Contrast& with) const {
    constexpr double four_in_five = 0.84;
    constexpr std::size_t most = 100000;
    const double effect = std::max(std::abs(with.mean), minimum_effect_);
    if (with.rounds < 2) return 0;
    for (std::size_t rounds = with.rounds / 2 * 2 + 2; rounds < most; rounds += 2 + rounds / 20 * 2) {
      const double error = with.deviation / std::sqrt(static_cast<double>(rounds));
      // The factor is never below 3, which saves working it out.
      if (3 * error <= effect && (critical_value(rounds) + four_in_five) * error <= effect) return rounds;
    }
    return 0;
  }

  /// Keeps the rival that stands most in the leader's way.
  void weigh(std::size_t rival, ComparisonOutcome& outcome) const {
    const Contrast with = contrast(outcome.leader, rival);
    const Estimate change{with.as_fraction(with.mean), with.as_fraction(with.mean - with.margin),
                          with.as_fraction(with.mean + with.margin)};
    const double gain = sign_ * change.value;
    const bool is_beyond_noise = sign_ * with.mean > with.margin;
    const bool is_negligible = std::max(-change.low, change.high) <= minimum_effect_;
    const Kind kind = is_beyond_noise && gain >= minimum_effect_ * (1 - 1e-9) ? Kind::winner
                      : is_beyond_noise || is_negligible                      ? Kind::too_small
                                                                              : Kind::unsettled;
    const bool is_first = outcome.kind == Kind::no_contest;
    if (!is_first && (kind < outcome.kind || (kind == outcome.kind && gain >= sign_ * outcome.change.value))) return;
    outcome.kind = kind;
    outcome.rival = rival;
    outcome.change = change;
    outcome.repeats_needed = kind == Kind::unsettled ? repeats_to_settle(with) : 0;
  }

  const std::vector<ArmRuns>& arms_;
  double sign_;
  double minimum_effect_;
};

}  // namespace

std::vector<std::size_t> balanced_order(std::size_t arms, std::size_t rounds) {
  std::vector<std::size_t> order;
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < arms; ++i) order.push_back((round / 2 + (round % 2 == 0 ? i : arms - 1 - i)) % arms);
  }
  return order;
}

ComparisonOutcome decide_comparison(const std::vector<ArmRuns>& arms, bool higher_is_better, double minimum_effect) {
  return Referee(arms, higher_is_better, minimum_effect).decide();
}

}  // namespace shunter
