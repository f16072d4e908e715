#pragma once

#include "bind/watch_plan.hpp"
#include "judge/judge.hpp"
#include "run/observer.hpp"
#include "run/stored_case.hpp"

namespace shunter {

/// Follows a run's files as they grow, for the judge and the observer, and in the end records the verdict.
class RunFollower {
 public:
  RunFollower(const RunFolder& folder, const StoredCase& stored, RunObserver& observer);

  /// The run has been going for this long. Until this is called, no progress is shown.
  void start_clock(double seconds_ago);

  /// Returns whether there may be more to read at once.
  bool follow(bool has_ended = false);

  /// Judges the whole log, and writes the record. The caller holds the folder's lock.
  Result finish(const Outcome& outcome);

 private:
  bool show_placement(bool has_ended);
  long read_log();
  void explain_failure(const Outcome& outcome, const Json& ranks, const Strings& last_lines, Result& result) const;

  const RunFolder& folder_;
  const StoredCase& stored_;
  RunObserver& observer_;
  Judge judge_;
  Fd log_;
  long offset_ = 0;
  std::string pending_;
  std::string failure_;
  bool placement_shown_ = false;
  std::optional<double> started_;
};

}  // namespace shunter
