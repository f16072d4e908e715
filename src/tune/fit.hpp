#pragma once

#include "tune/curves.hpp"
#include "tune/requests.hpp"

namespace shunter {

inline constexpr double default_min_gain = 0.05;

/// What was decided at one measured size. Times are medians.
struct FittedSize {
  std::uint64_t bytes = 0;
  double default_us = 0;
  std::optional<CurveSetting> best{};  ///< the one chosen, or with no rule the fastest
  double best_us = 0;
  bool has_rule = false;
  std::string why_not{};
  std::uint64_t calls = 0;  ///< recorded at about this size

  [[nodiscard]] double gain() const { return best ? 1 - best_us / default_us : 0; }
};

struct FittedShape {
  CurveShape shape;
  SweepCurves::Settings curves;
  std::vector<FittedSize> sizes{};
};

struct TunerFit {
  std::vector<FittedShape> shapes;
  std::vector<TunerRule> rules;
  double min_gain = default_min_gain;
  std::optional<double> weighted_gain;     ///< of the time of the recorded calls that were measured
  std::optional<double> measured_traffic;  ///< their share of the recorded bytes
  Strings warnings;
};

/// It has no shapes if nothing can be compared with a default. `requests` may be empty.
TunerFit fit_table(const SweepCurves& curves, double min_gain, const std::vector<RecordedRequest>& requests);

/// The whole file, in the part of the format that NVIDIA's and RCCL's tuners read too.
std::string table_text(const TunerFit& fit);

}  // namespace shunter
