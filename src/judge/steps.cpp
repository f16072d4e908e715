#include "judge/steps.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace shunter {
namespace {

std::optional<StepCount> count_around(std::string_view text, std::size_t slash) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::size_t reach = 40;
  std::string_view before = text.substr(slash - std::min(slash, reach), std::min(slash, reach));
  std::string_view after = text.substr(slash + 1, reach);
  before = before.substr(0, before.find_last_not_of(' ') + 1);
  after.remove_prefix(std::min(after.find_first_not_of(' '), after.size()));
  const std::size_t number_at = before.find_last_not_of(digits) + 1;
  const auto done = parse_int64(before.substr(number_at));
  const auto total = parse_int64(after.substr(0, after.find_first_not_of(digits)));
  if (!done || !total || *done > *total) return std::nullopt;
  before = before.substr(0, number_at);
  const std::string word = lower(before.substr(0, before.find_last_not_of(" :=[") + 1));
  if (!word.ends_with("iteration") && !word.ends_with("iter") && !word.ends_with("step")) return std::nullopt;
  return StepCount{*done, *total};
}

}  // namespace

std::optional<StepCount> last_step_count(std::string_view text) {
  for (auto slash = text.rfind('/'); slash != std::string_view::npos && slash > 0; slash = text.rfind('/', slash - 1)) {
    if (const auto count = count_around(text, slash)) return count;
  }
  return std::nullopt;
}

void Pace::add(const StepCount& count, double seconds) {
  const bool is_same_count = latest_ && count.total == latest_->total;
  // Other ranks repeat a step, or lag behind it.
  if (is_same_count && count.done <= latest_->done && count.done >= first_done_ && latest_->done < count.total) return;
  // A log that is read from its start comes all at once, which says nothing of the pace.
  if (!is_same_count || count.done <= latest_->done) first_at_ = seconds;
  if (seconds - first_at_ < 0.03) {
    first_done_ = count.done;
    first_at_ = seconds;
  }
  latest_ = count;
  latest_at_ = seconds;
}

std::optional<double> Pace::seconds_left(double now) const {
  if (!latest_ || latest_->done == first_done_ || latest_->done == latest_->total) return std::nullopt;
  const double each = (latest_at_ - first_at_) / static_cast<double>(latest_->done - first_done_);
  return each * static_cast<double>(latest_->total - latest_->done) - std::min(now - latest_at_, each);
}

}  // namespace shunter
