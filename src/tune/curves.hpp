#pragma once

#include <compare>
#include <map>
#include <set>

#include "plugin/pairs.hpp"
#include "tune/measurements.hpp"
#include "tune/noise.hpp"

namespace shunter {

/// The conditions of a rule, apart from sizes. -1 is "any".
struct CurveShape {
  int collective = 0;
  int nodes = -1;
  int ranks = -1;
  int pipe_ops = -1;
  int reg_buff = -1;

  bool operator==(const CurveShape&) const = default;

  /// "Any" comes last, since the first matching rule wins.
  bool operator<(const CurveShape& other) const;
  [[nodiscard]] std::string text() const;
};

/// What was forced for a measurement.
struct CurveSetting {
  PairSet pairs = 0;  ///< those that NCCL could have used; none stands for the default
  int channels = 0;

  auto operator<=>(const CurveSetting&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  [[nodiscard]] bool is_default() const { return pairs == 0; }

  /// A rule needs one algorithm and one protocol.
  [[nodiscard]] bool is_definite() const;
  [[nodiscard]] std::string text() const;
};

using Curve = std::map<std::uint64_t, SizeTimes>;

/// Measurements sorted by what they measured.
class SweepCurves {
 public:
  using Settings = std::map<CurveSetting, Curve>;

  /// `forced` is the pairs of the file's label, or none for the default. It fails if the file contradicts the label.
  Expected<void> add(const SweepFile& file, PairSet forced);

  [[nodiscard]] const std::map<CurveShape, Settings>& shapes() const { return shapes_; }
  [[nodiscard]] const Strings& warnings() const { return warnings_; }

  /// Whether something was measured with a pair that its collective cannot use. That is an answer too: no rule.
  [[nodiscard]] bool has_ruled_out_pairs() const { return has_ruled_out_pairs_; }

 private:
  Expected<void> add_row(const SweepTest& test, const SweepRow& row, PairSet forced);
  void warn_once(std::string warning);

  std::map<CurveShape, Settings> shapes_;
  std::map<CurveShape, std::string> data_;
  std::map<std::pair<CurveShape, std::uint64_t>, std::string> default_pairs_;  ///< by size, where rows name theirs
  std::set<std::string> warned_;
  Strings warnings_;
  bool has_ruled_out_pairs_ = false;
};

}  // namespace shunter
