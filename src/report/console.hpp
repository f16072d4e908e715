#pragma once

#include "base/environment.hpp"
#include "bind/watch.hpp"
#include "judge/steps.hpp"
#include "run/observer.hpp"

namespace shunter {

/// Where text for people goes: standard output, or standard error when the output is JSON.
struct Console {
  int fd = 1;
  bool is_terminal = false;
  bool colour = false;

  static Console open(bool json, const Environment& env);
  void write(std::string_view text) const;
};

/// Relative to the working directory where it lies below that.
std::string short_path(const std::string& path);

/// A verdict with its metrics and reasons.
std::string result_text(const Result& result, bool colour);

/// "2 passed, 1 failed", with the names of those that did not pass.
std::string summary_text(const std::vector<Result>& results);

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
