#pragma once

#include "tune/measurements.hpp"

// The readers of each layout, and what they share.
namespace shunter {

/// A "Rank" line of the banner.
struct SweepDevice {
  std::string group;
  std::string host;
  std::string process;
  std::string gpu;
};

/// Sets the rows' ranks and nodes, from the group of the first device. A listed process may stand for several ranks.
void set_shape(std::vector<SweepRow>& rows, const std::vector<SweepDevice>& devices, int ranks_per_process);

/// Each adds its tests, with or without faults.
Expected<void> read_text_layout(std::string_view text, const std::string& path, const std::string& collective,
                                SweepFile& file);
Expected<void> read_json_layout(std::string_view text, const std::string& path, const std::string& collective,
                                SweepFile& file);
Expected<void> read_csv_layout(std::string_view text, const std::string& path, SweepFile& file);

bool is_sweep_csv(std::string_view text);

/// In text, each test and each rank of its banner counts as a row too.
inline constexpr std::size_t most_sweep_rows = 1'000'000;

tl::unexpected<Error> too_many_rows(std::string place);

inline constexpr std::string_view cut_off = "it was cut off before its summary";
inline constexpr std::string_view has_wrong_results = "it computed wrong results";
inline constexpr std::string_view has_cpu_times = "its times are those of the CPU (-C 1)";
inline constexpr std::string_view is_aggregated = "it aggregates calls (-m), so a tuner would see other sizes";

}  // namespace shunter
