// Times are compared as logarithms, with Welch's test. A win must first be established at a level that
// is shared among all comparisons, and at more sizes in a row where stalls of the baseline could explain it. From there
// it spreads to neighbours that pass an ordinary test.
#include "tune/noise.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include "base/statistics.hpp"

namespace shunter {
namespace {

constexpr double chance_of_any_false_win = 0.001;
constexpr double chance_of_false_spread = 0.025;
constexpr std::size_t pooled_sizes = 5;
constexpr double least_noise = 0.002;            // times are printed with few digits
constexpr double least_noise_of_one_run = 0.03;  // a whole run can be off, and its curve does not show that
constexpr double assumed_noise = 0.1;            // of one run with too few sizes to tell
constexpr std::size_t fewest_sizes_to_tell = 6;
constexpr double least_stall_rate = 0.005;
constexpr double least_stall_rate_of_one_run = 0.03;  // a stall is harder to see there

/// A variance and its degrees of freedom.
struct Spread {
  double variance = 0;
  double freedom = 0;
};

/// Welch and Satterthwaite's.
Spread sum_of(const Spread& a, const Spread& b) {
  const double variance = a.variance + b.variance;
  return {variance, variance * variance / (a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom)};
}

/// `width` items around `centre`, moved inwards at the ends.
template <class T>
std::span<const T> window(const std::vector<T>& items, std::size_t centre, std::size_t width) {
  width = std::min(width, items.size());
  return std::span(items).subspan(std::min(centre - std::min(centre, width / 2), items.size() - width), width);
}

double count_above(const std::vector<double>& sorted, double least) {
  return static_cast<double>(sorted.end() - std::upper_bound(sorted.begin(), sorted.end(), least));
}

/// One setting's repeats at every size.
class Repeats {
 public:
  Repeats(const std::vector<ComparedSize>& sizes, const SizeTimes* ComparedSize::*setting) {
    std::vector<double> correlations;
    for (const auto& size : sizes) {
      std::vector<double> logs;
      for (const double time : (size.*setting)->us) logs.push_back(std::log(time));
      centres_.push_back(mean(logs));
      for (double& each : logs) each -= centres_.back();
      const double fastest = *std::min_element(logs.begin(), logs.end());
      for (const double each : logs) slowdowns_.push_back(each - fastest);
      if (!residuals_.empty() && residuals_.back().size() == logs.size()) {
        const double lengths = std::sqrt(dot(logs, logs) * dot(residuals_.back(), residuals_.back()));
        if (lengths > 0) correlations.push_back(dot(logs, residuals_.back()) / lengths);
      }
      residuals_.push_back(std::move(logs));
    }
    if (!correlations.empty()) correlation_ = std::max(mean(correlations), 0.0);
    std::sort(slowdowns_.begin(), slowdowns_.end());
  }

  [[nodiscard]] double centre(std::size_t i) const { return centres_[i]; }
  [[nodiscard]] bool is_repeated(std::size_t i) const { return residuals_[i].size() > 1; }

  /// Of the centre, from this size alone.
  [[nodiscard]] Spread own(std::size_t i) const {
    const auto count = static_cast<double>(residuals_[i].size());
    const double freedom = std::max(count - 1, 1.0);
    return {std::max(dot(residuals_[i], residuals_[i]) / freedom, least_noise * least_noise) / count, freedom};
  }

  /// A few repeats can agree by luck, so a size is held to be as noisy as those around it. Where whole runs are fast
  /// or slow together, the sizes around it add nothing to what is known.
  [[nodiscard]] Spread pooled(std::size_t i) const {
    const auto near = window(residuals_, i, pooled_sizes);
    double squares = 0;
    double freedom = 0;
    for (const auto& residuals : near) {
      squares += dot(residuals, residuals);
      freedom += static_cast<double>(residuals.size() - 1);
    }
    const Spread alone = own(i);
    return {std::max(alone.variance, squares / freedom / static_cast<double>(residuals_[i].size())),
            std::max(alone.freedom, freedom / (1 + static_cast<double>(near.size() - 1) * correlation_))};
  }

  /// The chance that every repeat at one size was slowed by this much, going by how often a single one was.
  [[nodiscard]] double chance_of_stalls(std::size_t i, double slowdown) const {
    const double rate = count_above(slowdowns_, slowdown) / static_cast<double>(slowdowns_.size());
    return std::pow(std::max(rate, least_stall_rate), static_cast<double>(residuals_[i].size()));
  }

 private:
  static double dot(const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }

  std::vector<double> centres_;
  std::vector<std::vector<double>> residuals_;
  std::vector<double> slowdowns_;  ///< of every repeat against the fastest at its size, sorted
  double correlation_ = 0;         ///< of a size's residuals with those of the next
};

/// With no repeats, noise shows as roughness: a real gain is level between a few steps, or bends slowly, as where one
/// setting's latency gives way to another's bandwidth.
class Roughness {
 public:
  explicit Roughness(const std::vector<double>& gains) {
    for (std::size_t i = 1; i < gains.size(); ++i) steps_.push_back(std::abs(gains[i] - gains[i - 1]));
    for (std::size_t i = 2; i < gains.size(); ++i)
      bends_.push_back(std::abs(gains[i] - 2 * gains[i - 1] + gains[i - 2]));
    overall_ = deviation(steps_, bends_);
  }

  [[nodiscard]] Spread at(std::size_t i) const {
    const double seen = std::max(
        {overall_, deviation(window(steps_, i, pooled_sizes + 2), window(bends_, i, pooled_sizes + 2)), least_noise});
    return {seen * seen, can_tell() ? static_cast<double>(steps_.size()) / 2 : freedom_of_assumption};
  }

  /// The noise to assume, however smooth the curve is.
  [[nodiscard]] Spread least() const {
    return {std::pow(can_tell() ? least_noise_of_one_run : assumed_noise, 2), freedom_of_assumption};
  }

 private:
  static constexpr double freedom_of_assumption = 30;

  [[nodiscard]] bool can_tell() const { return steps_.size() + 1 >= fewest_sizes_to_tell; }

  static double deviation(std::span<const double> steps, std::span<const double> bends) {
    constexpr double median_step_of_unit_noise = 0.954;
    constexpr double median_bend_of_unit_noise = 1.652;
    constexpr double clearly_smoother = 1.5;  // the smaller of two estimates of pure noise would be too small
    if (steps.empty()) return 0;
    const double by_steps = median({steps.begin(), steps.end()}) / median_step_of_unit_noise;
    if (bends.size() + 2 < fewest_sizes_to_tell) return by_steps;
    return std::min(by_steps, clearly_smoother * median({bends.begin(), bends.end()}) / median_bend_of_unit_noise);
  }

  std::vector<double> steps_;
  std::vector<double> bends_;
  double overall_ = 0;
};

class Threshold {
 public:
  explicit Threshold(double chance) : chance_(chance) {}

  bool is_passed(double gain, const Spread& spread) {
    if (gain * gain <= spread.variance || gain < 0) return false;
    const double freedom = std::floor(std::max(spread.freedom, 1.0) + 1e-9);
    const auto [known, is_new] = quantiles_.try_emplace(freedom);
    if (is_new) known->second = student_quantile(1 - chance_, freedom);
    return gain > known->second * std::sqrt(spread.variance);
  }

 private:
  double chance_;
  std::map<double, double> quantiles_;
};

/// The in-place half is a second look at a lone run. Where it disagrees, that much is noise.
double variance_between_halves(const ComparedSize& size, double gain) {
  const double baseline = size.baseline->in_place_us.value_or(0);
  const double candidate = size.candidate->in_place_us.value_or(0);
  return baseline > 0 && candidate > 0 ? std::pow(std::max(gain - std::log(baseline / candidate), 0.0), 2) / 2 : 0;
}

/// With no repeats, a stall shows as a size that stands out from both of its neighbours. These are by how much, sorted.
std::vector<double> spike_heights(const std::vector<double>& gains) {
  std::vector<double> heights;
  for (std::size_t i = 1; i + 1 < gains.size(); ++i) {
    const auto [lower, upper] = std::minmax(gains[i - 1], gains[i + 1]);
    heights.push_back(std::max(gains[i] - upper, lower - gains[i]));
  }
  std::sort(heights.begin(), heights.end());
  return heights;
}

struct Evidence {
  bool is_ordinary = false;
  std::optional<double> chance_of_stalls;  ///< only where the strict test is passed
};

bool is_established(std::span<const Evidence> stretch, std::size_t sizes) {
  double chance = 1;
  for (const auto& each : stretch) {
    chance = each.chance_of_stalls ? chance * *each.chance_of_stalls : 1;
    if (chance * static_cast<double>(sizes) <= chance_of_any_false_win) return true;
  }
  return false;
}

}  // namespace

std::vector<SizeVerdict> find_wins(const std::vector<ComparedSize>& sizes, std::size_t comparisons, double min_gain) {
  const Repeats baseline(sizes, &ComparedSize::baseline);
  const Repeats candidate(sizes, &ComparedSize::candidate);
  std::vector<double> gains(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) gains[i] = baseline.centre(i) - candidate.centre(i);
  const std::vector<double> spikes = spike_heights(gains);
  const Roughness roughness(gains);
  Threshold strict(chance_of_any_false_win / static_cast<double>(std::max<std::size_t>(comparisons, 1)));
  Threshold ordinary(chance_of_false_spread);

  std::vector<SizeVerdict> verdicts(sizes.size());
  std::vector<Evidence> evidence(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const bool is_repeated = baseline.is_repeated(i) && candidate.is_repeated(i);
    Spread own = sum_of(baseline.own(i), candidate.own(i));
    const Spread cautious = is_repeated ? sum_of(baseline.pooled(i), candidate.pooled(i)) : roughness.at(i);
    Spread least = cautious;
    if (!is_repeated) {
      least = roughness.least();
      least.variance = std::max({least.variance, own.variance, variance_between_halves(sizes[i], gains[i])});
      own = cautious;
    }
    verdicts[i].standard_error = std::sqrt(std::max(cautious.variance, least.variance));
    if (1 - median(sizes[i].candidate->us) / median(sizes[i].baseline->us) < min_gain) continue;
    if (!is_repeated && !ordinary.is_passed(gains[i], least)) continue;
    evidence[i].is_ordinary = ordinary.is_passed(gains[i], own) || ordinary.is_passed(gains[i], cautious);
    if (!strict.is_passed(gains[i], cautious) || !strict.is_passed(gains[i], least)) continue;
    const double slowdown = gains[i] * 2 / 3;
    const double spike_rate = count_above(spikes, slowdown) / static_cast<double>(gains.size());
    evidence[i].chance_of_stalls = baseline.is_repeated(i) ? baseline.chance_of_stalls(i, slowdown)
                                                           : std::max(spike_rate, least_stall_rate_of_one_run);
  }

  for (std::size_t begin = 0, end = 1; begin < sizes.size(); begin = end++) {
    if (!evidence[begin].is_ordinary) continue;
    while (end < sizes.size() && evidence[end].is_ordinary && are_neighbours(sizes[end - 1].bytes, sizes[end].bytes))
      ++end;
    const bool wins = is_established(std::span(evidence).subspan(begin, end - begin), sizes.size());
    for (std::size_t i = begin; i < end; ++i) verdicts[i].wins = wins;
  }
  return verdicts;
}

}  // namespace shunter
