#pragma once

#include <optional>
#include <vector>

// What a metric's values, oldest first, say about the next one and about themselves.
namespace shunter {

inline constexpr std::size_t fewest_reference_runs = 5;
inline constexpr std::size_t most_reference_runs = 20;

/// Where the next value of an unchanged system is expected.
struct ReferenceBand {
  double centre = 0;
  double margin = 0;  ///< to either side
  std::size_t runs = 0;
};

/// From the latest values. `tolerance` is the least margin, as a fraction. Nothing if there are too few values.
std::optional<ReferenceBand> reference_band(std::vector<double> values, double tolerance);

/// A change of level that has held up to the last value.
struct LevelShift {
  std::size_t first = 0;  ///< the first value at the new level
  double before = 0;
  double after = 0;
};

/// The latest shift of at least 1% that is beyond noise and has lasted for three values.
std::optional<LevelShift> find_shift(const std::vector<double>& values);

}  // namespace shunter
