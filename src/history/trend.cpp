#include "history/trend.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/statistics.hpp"

namespace shunter {
namespace {

using Values = std::span<const double>;

constexpr std::size_t shortest_level = 3;
constexpr double smallest_shift = 0.01;

double median_of(Values values) { return median({values.begin(), values.end()}); }

std::vector<double> distances_from_median(Values values) {
  const double centre = median_of(values);
  std::vector<double> distances;
  for (const double value : values) distances.push_back(std::abs(value - centre));
  return distances;
}

/// The cut that leaves the values nearest to the medians of their sides. One wild value cannot move it.
std::size_t best_cut(Values values) {
  const auto cost = [](Values side) { return mean(distances_from_median(side)) * static_cast<double>(side.size()); };
  std::size_t best = shortest_level;
  double least = HUGE_VAL;
  for (std::size_t cut = shortest_level; cut < values.size(); ++cut) {
    if (const double total = cost(values.first(cut)) + cost(values.subspan(cut)); total < least) {
      least = total;
      best = cut;
    }
  }
  return best;
}

/// A standard deviation from the steps between neighbours. The largest fifth is left out, and with it the shifts.
double noise_of(Values values) {
  constexpr double kept_mean_in_deviations = 0.79;  // for normal noise
  std::vector<double> steps;
  for (std::size_t i = 1; i < values.size(); ++i) steps.push_back(std::abs(values[i] - values[i - 1]));
  std::sort(steps.begin(), steps.end());
  steps.resize(steps.size() - steps.size() / 5);
  return mean(steps) / kept_mean_in_deviations;
}

std::optional<LevelShift> shift_in(Values values, double least_step) {
  if (values.size() < 2 * shortest_level) return std::nullopt;
  const std::size_t cut = best_cut(values);
  const Values later = values.subspan(cut);
  if (auto more_recent = shift_in(later, least_step)) {
    more_recent->first += cut;
    return more_recent;
  }
  if (later.size() < shortest_level) return std::nullopt;
  const LevelShift shift{cut, median_of(values.first(cut)), median_of(later)};
  const auto is_at_new_level = [&](double value) {
    return std::abs(value - shift.after) < std::abs(value - shift.before);
  };
  const bool has_lasted = std::all_of(later.begin(), later.begin() + shortest_level, is_at_new_level) &&
                          is_at_new_level(median_of(later.last(shortest_level)));
  const double step = std::abs(shift.after - shift.before);
  const double error = std::sqrt(1 / static_cast<double>(cut) + 1 / static_cast<double>(later.size()));
  if (!has_lasted || step <= least_step * error || step < smallest_shift * std::abs(shift.before)) return std::nullopt;
  return shift;
}

}  // namespace

std::optional<LevelShift> find_shift(const std::vector<double>& values) {
  if (values.size() < 2 * shortest_level) return std::nullopt;
  // The best of all cuts is tested, against a noise that is itself an estimate. A median errs 1.25 times as much as
  // a mean.
  const auto count = static_cast<double>(values.size());
  return shift_in(values, 1.25 * student_quantile(1 - 0.005 / count, 0.7 * count) * noise_of(values));
}

std::optional<ReferenceBand> reference_band(std::vector<double> values, double tolerance) {
  if (values.size() < fewest_reference_runs) return std::nullopt;
  values.erase(values.begin(), values.end() - static_cast<long>(std::min(values.size(), most_reference_runs)));
  // Runs from before an improvement would widen the band until it let the old level pass.
  if (const auto shift = find_shift(values); shift && values.size() - shift->first >= fewest_reference_runs)
    values.erase(values.begin(), values.begin() + static_cast<long>(shift->first));
  const double centre = median(values);
  const std::size_t runs = values.size();
  // So would one freak run.
  const double freakish = std::max(10 * median(distances_from_median(values)), 0.1 * std::abs(centre));
  if (freakish > 0) std::erase_if(values, [&](double value) { return std::abs(value - centre) > freakish; });

  constexpr double confidence = 0.998;
  const auto count = static_cast<double>(values.size());
  const double predicted =
      student_quantile(confidence, count - 1) * standard_deviation(values) * std::sqrt(1 + 1 / count);
  return ReferenceBand{centre, std::max(predicted, tolerance * std::abs(centre)), runs};
}

}  // namespace shunter
