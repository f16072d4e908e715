#pragma once

#include "judge/pattern.hpp"

namespace shunter {

enum class Reduce { median, mean, min, max, last, sum };
inline constexpr std::string_view reduce_names = "median mean min max last sum";  ///< in the order of the enum

/// A number to take from a log, and what it must be.
struct Metric {
  std::string name;
  Pattern pattern;
  std::string unit{};
  std::size_t skip = 0;  ///< warm-up samples
  Reduce reduce = Reduce::median;
  bool higher_is_better = true;
  std::optional<double> reference{};
  double tolerance = 0;  ///< a fraction of the reference, in the worse direction
  std::optional<double> min{};
  std::optional<double> max{};
  bool follows_history = false;  ///< its reference is drawn from earlier runs
  double scale = 1;              ///< every sample is multiplied by it
};

/// What a log must show for a case to pass.
struct Criteria {
  std::vector<Pattern> expect;
  std::vector<Pattern> forbid;
  std::vector<Metric> metrics;
};

}  // namespace shunter
