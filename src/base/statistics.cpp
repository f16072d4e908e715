#include "base/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace shunter {
namespace {

/// With t = sqrt(freedom) * tan(angle), the density is proportional to cos(angle)^(freedom - 1).
double area_up_to(double angle, double freedom) {
  constexpr int steps = 400;
  const double width = angle / steps;
  double sum = 0;
  for (int i = 0; i <= steps; ++i) {
    const int simpson_weight = i == 0 || i == steps ? 1 : 2 + 2 * (i % 2);
    sum += simpson_weight * std::pow(std::cos(i * width), freedom - 1);
  }
  return sum * width / 3;
}

}  // namespace

double median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<long>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return values.size() % 2 == 1 ? *middle : std::midpoint(*std::max_element(values.begin(), middle), *middle);
}

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double standard_deviation(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

double student_quantile(double probability, double degrees_of_freedom) {
  if (probability < 0.5) return -student_quantile(1 - probability, degrees_of_freedom);
  const double freedom = std::clamp(degrees_of_freedom, 1.0, 1e4);
  const double whole =
      std::sqrt(std::numbers::pi) * std::exp(std::lgamma(freedom / 2) - std::lgamma((freedom + 1) / 2));
  const double wanted = (probability - 0.5) * whole;
  // The area is concave in the angle, so Newton's method climbs to the answer from below.
  double angle = 0;
  for (int i = 0; i < 100; ++i) {
    const double step = (wanted - area_up_to(angle, freedom)) / std::pow(std::cos(angle), freedom - 1);
    angle += step;
    if (step < 1e-12) break;
  }
  return std::sqrt(freedom) * std::tan(angle);
}

}  // namespace shunter
