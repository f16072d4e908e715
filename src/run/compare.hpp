#pragma once

#include <optional>
#include <vector>

// The statistics of a comparison. A round is one run of each arm; the unit of evidence is a run.
namespace shunter {

/// The share of comparisons of equal arms that name a winner, at most.
inline constexpr double false_winner_rate = 0.02;

/// The arm of each run. Every second round mirrors the one before, so that a steady drift favours no arm, and each
/// such pair starts with another arm.
std::vector<std::size_t> balanced_order(std::size_t arms, std::size_t rounds);

struct ArmRuns {
  std::vector<std::optional<double>> values{};  ///< by round; none for a run that measured nothing
  std::size_t failed = 0;
};

struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

struct ArmFigures {
  std::optional<Estimate> median{};  ///< with a 95% interval; below six runs, their range
  std::optional<Estimate> ratio{};   ///< to the baseline, within rounds; the bounds are infinite after one round
};

struct ComparisonOutcome {
  enum class Kind {
    winner,
    too_small,  ///< the difference is known well enough, and is below the minimum effect
    unsettled,
    no_contest,  ///< failed runs leave no arm that could be shown to be the best
  };

  Kind kind = Kind::no_contest;
  std::vector<ArmFigures> arms{};
  std::size_t baseline = 0;  ///< the first arm that measured anything
  std::size_t leader = 0;
  std::size_t rival = 0;           ///< the arm that is hardest to tell from the leader
  Estimate change{};               ///< of the metric from the rival to the leader, as a fraction
  std::size_t repeats_needed = 0;  ///< in all, if it is unsettled; 0 if that cannot be told
};

ComparisonOutcome decide_comparison(const std::vector<ArmRuns>& arms, bool higher_is_better, double minimum_effect);

}  // namespace shunter
