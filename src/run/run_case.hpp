#pragma once

#include "judge/judge.hpp"
#include "launch/local.hpp"

namespace shunter {

/// Is told what happens during a run, in this order.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  virtual void on_start(const Case& resolved, const RunFolder& folder) = 0;

  /// What the ranks reported as they were bound.
  virtual void on_placement(const Json& ranks) = 0;

  /// Whole lines of the log.
  virtual void on_output(std::string_view lines) = 0;
  virtual void on_progress(double seconds, const std::vector<Series>& series) = 0;

  /// `last_lines` are those most likely to hold the cause; none unless the launch failed.
  virtual void on_result(const Result& result, double seconds, const Strings& last_lines) = 0;
};

/// The life of one run: a folder under `root`, the launch, the verdict and the record.
/// An error means that nothing was started.
Expected<Result> run_case(const Case& resolved, const std::string& root, LaunchContext context,
                          Interruptions& interruptions, RunObserver& observer);

}  // namespace shunter
