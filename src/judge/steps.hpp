#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace shunter {

struct StepCount {
  std::int64_t done = 0;
  std::int64_t total = 0;
};

/// The last "iteration 5/ 100", "step 5/100" or "Step: 5 / 100" in the text.
std::optional<StepCount> last_step_count(std::string_view text);

/// How far a run is, and how long it will take at the pace seen so far.
class Pace {
 public:
  void add(const StepCount& count, double seconds);

  [[nodiscard]] const std::optional<StepCount>& latest() const { return latest_; }
  [[nodiscard]] std::optional<double> seconds_left(double now) const;

 private:
  std::optional<StepCount> latest_;
  std::int64_t first_done_ = 0;
  double first_at_ = 0;
  double latest_at_ = 0;
};

}  // namespace shunter
