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

/// Its seconds still fit an int.
constexpr double longest = 10000.0 * day;

std::optional<double> whole_number(std::string_view text) {
  return all_digits(text) ? parse_double(text) : std::nullopt;
}

std::optional<double> parse_clock_time(std::string_view text) {
  double seconds = 0;
  const auto dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  if (has_days) {
    const auto days = whole_number(text.substr(0, dash));
    if (!days) return std::nullopt;
    seconds = *days * day;
    text.remove_prefix(dash + 1);
  }
  const auto fields = split(text, ':');
  if (fields.empty() || fields.size() > 3) return std::nullopt;
  double unit = has_days || fields.size() == 3 ? hour : minute;
  for (const auto field : fields) {
    const auto number = whole_number(field);
    if (!number) return std::nullopt;
    seconds += *number * unit;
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
    if (is_one_of(unit, names)) return seconds;
  }
  return std::nullopt;
}

std::optional<double> parse_with_units(std::string_view text) {
  constexpr std::string_view numeric = "0123456789.";
  double seconds = 0;
  for (std::string_view rest = text; !rest.empty();) {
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

std::string format_time(const char* format, const std::tm* parts) {
  std::array<char, 64> text{};
  return {text.data(), parts == nullptr ? 0 : std::strftime(text.data(), text.size(), format, parts)};
}

}  // namespace

std::optional<double> parse_duration(std::string_view text) {
  const std::string lowered = lower(trim(text));
  if (lowered.empty()) return std::nullopt;
  const bool is_clock_time = lowered.find_first_of(":-") != std::string::npos;
  const auto seconds = is_clock_time ? parse_clock_time(lowered) : parse_with_units(lowered);
  return seconds > longest ? std::nullopt : seconds;
}

std::string format_duration(double seconds) {
  if (seconds < minute) return fmt::format("{:.3g} s", seconds);
  const auto whole = static_cast<long long>(seconds);
  if (whole < hour) return fmt::format("{} min {} s", whole / minute, whole % minute);
  return fmt::format("{} h {} min", whole / hour, whole % hour / minute);
}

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
