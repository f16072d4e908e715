#pragma once

#include "bind/watch.hpp"
#include "judge/steps.hpp"
#include "report/console.hpp"
#include "run/observer.hpp"

namespace shunter {

/// Shows a run as it happens: placement, the ranks' output, progress and the verdict.
class RunView : public RunObserver {
 public:
  /// `quiet` leaves out the ranks' output.
  RunView(Console console, bool quiet, Interruptions& interruptions)
      : console_(console), quiet_(quiet), interruptions_(interruptions) {}

  void on_notice(std::string_view text) override;
  void on_start(const Case& resolved, const RunFolder& folder) override;
  void on_placement(const Json& ranks) override;
  void on_output(std::string_view lines) override;
  void on_progress(double seconds, const std::vector<Series>& series) override;
  void on_result(const Result& result, double seconds, const Strings& last_lines) override;

 private:
  [[nodiscard]] std::string status_line(double seconds, const std::vector<Series>& series) const;
  void clear_status();

  /// A reader that has stalled, such as a pager, must not hold up the time limit or Ctrl-C. Text waits for it here.
  void show(std::string_view text, double patience = 0);
  void show_all(std::string_view text);

  Console console_;
  bool quiet_;
  Interruptions& interruptions_;
  std::string unshown_;
  bool has_skipped_ = false;
  bool status_shown_ = false;
  double next_progress_ = 0;
  std::optional<double> limit_;
  Pace pace_;
};

}  // namespace shunter
