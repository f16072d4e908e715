#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace shunter {

/// Seconds in "90s", "10 min", "1h30m", or Slurm's "MM:SS", "HH:MM:SS" and "D-HH:MM:SS".
/// A bare number is refused: Slurm would read minutes, most other tools seconds.
std::optional<double> parse_duration(std::string_view text);

std::string format_duration(double seconds);

/// "2026-01-31T12:00:00Z"
std::string format_utc(std::time_t time);

/// `format` is strftime's.
std::string format_local_time(const char* format, std::time_t time);

/// Seconds on a clock that never jumps.
double monotonic_seconds();

}  // namespace shunter
