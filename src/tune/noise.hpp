#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace shunter {

/// The times of one setting at one size, in the order of the runs.
struct SizeTimes {
  std::vector<double> us;
  std::optional<double> in_place_us{};  ///< of the last run
};

struct ComparedSize {
  std::uint64_t bytes;
  const SizeTimes* baseline;
  const SizeTimes* candidate;
};

struct SizeVerdict {
  double standard_error = 0;  ///< of the logarithm of the ratio of times
  bool wins = false;
};

/// Sizes further apart than this factor say nothing of each other, or of those between them.
inline constexpr std::uint64_t neighbourhood = 16;

inline bool are_neighbours(std::uint64_t smaller, std::uint64_t larger) { return larger / neighbourhood <= smaller; }

/// Where a candidate saves at least `min_gain` of the baseline's time, beyond the noise. The sizes ascend.
/// `comparisons` counts those of the whole fit, all of which could win by luck.
std::vector<SizeVerdict> find_wins(const std::vector<ComparedSize>& sizes, std::size_t comparisons, double min_gain);

}  // namespace shunter
