#pragma once

#include "history/run_folder.hpp"
#include "judge/series.hpp"

namespace shunter {

/// Is told what happens during a run, in this order.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  /// One line on a set-up step, a submission or the queue. It may come at any time.
  virtual void on_notice(std::string_view text) = 0;

  virtual void on_start(const Case& resolved, const RunFolder& folder) = 0;

  /// What the ranks reported as they were bound.
  virtual void on_placement(const Json& ranks) = 0;

  /// Whole lines of the log.
  virtual void on_output(std::string_view lines) = 0;
  virtual void on_progress(double seconds, const std::vector<Series>& series) = 0;

  /// `last_lines` are those most likely to hold the cause; none unless the launch failed.
  virtual void on_result(const Result& result, double seconds, const Strings& last_lines) = 0;
};

}  // namespace shunter
