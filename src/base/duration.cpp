#include "base/duration.hpp"

#include <array>
#include <ctime>

#include "base/format.hpp"
#include "base/text.hpp"

namespace shunter {
namespace {

constexpr int minute = 60;
constexpr int hour = 60 * minute;
constexpr int day = 24 * hour;

std::optional<double> parse_clock_time(std::string_view text) {
  double seconds = 0;
  const auto dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  if (has_days) {
    if (!all_digits(text.substr(0, dash))) return std::nullopt;
    seconds = parse_double(text.substr(0, dash)).value_or(0) * day;
    text.remove_prefix(dash + 1);
  }
  const auto fields = split(text, ':');
  if (fields.empty() || fields.size() > 3) return std::nullopt;
  double unit = has_days || fields.size() == 3 ? hour : minute;
  for (const auto field : fields) {
    if (!all_digits(field)) return std::nullopt;
    seconds += parse_double(field).value_or(0) * unit;
    unit /= 60;
  }
  return seconds;
}

std::optional<double> seconds_in_unit(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 5> units{{{"ms", 0.001},
                                                                      {"s sec secs second seconds", 1},
                                                                      {"m min mins minute minutes", minute},
                                                                      {"h hr hrs hour hours", hour},
                                                                      {"d day days", day}}};
  for (const auto& [names, seconds] : units) {
    for (const auto name : words(names)) {
      if (name == unit) return seconds;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> parse_duration(std::string_view text) {
  const std::string lowered = lower(trim(text));
  if (lowered.empty()) return std::nullopt;
  if (lowered.find_first_of(":-") != std::string::npos) return parse_clock_time(lowered);
  constexpr std::string_view numeric = "0123456789.";
  double seconds = 0;
  for (std::string_view rest = lowered; !rest.empty();) {
    const auto number_end = rest.find_first_not_of(numeric);
    if (number_end == std::string_view::npos) return std::nullopt;
    const auto unit_end = std::min(rest.find_first_of(numeric, number_end), rest.size());
    const auto number = parse_double(rest.substr(0, number_end));
    const auto unit = seconds_in_unit(trim(rest.substr(number_end, unit_end - number_end)));
    if (!number || !unit) return std::nullopt;
    seconds += *number * *unit;
    rest.remove_prefix(unit_end);
  }
  return seconds;
}

std::string format_duration(double seconds) {
  if (seconds < minute) return fmt::format("{:.3g} s", seconds);
  const auto whole = static_cast<long long>(seconds);
  if (whole < hour) return fmt::format("{} min {} s", whole / minute, whole % minute);
  return fmt::format("{} h {} min", whole / hour, whole % hour / minute);
}

namespace {

std::string format_time(const char* format, const std::tm* parts) {
  std::array<char, 64> text{};
  return {text.data(), parts == nullptr ? 0 : std::strftime(text.data(), text.size(), format, parts)};
}

}  // namespace

std::string format_utc(std::time_t time) {
  std::tm parts{};
  return format_time("%Y-%m-%dT%H:%M:%SZ", gmtime_r(&time, &parts));
}

std::string format_local_time(const char* format, std::time_t time) {
  std::tm parts{};
  return format_time(format, localtime_r(&time, &parts));
}

double monotonic_seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

}  // namespace shunter
