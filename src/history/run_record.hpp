#pragma once

#include <ctime>
#include <map>

#include "judge/result.hpp"

namespace shunter {

/// The labels that `compare` gives its runs: the comparison's name, and KEY=VALUE.
inline constexpr std::string_view comparison_label = "shunter.comparison";
inline constexpr std::string_view arm_label = "shunter.arm";

/// A finished run, as its result.json tells it, without the settings.
struct RunRecord {
  std::string folder;  ///< its name, which is the run's
  Result result{};     ///< `dir` is where the folder is now
  std::string job{};
  std::string site{};
  std::string gpu{};
  std::string image{};
  std::string slurm_job{};
  Strings nodes{};
  std::map<std::string, std::string, std::less<>> labels{};
  Strings lower_is_better{};  ///< names of metrics
  std::time_t started = 0;
  std::int64_t sequence = 0;  ///< orders runs that started in the same second
  double seconds = 0;
  bool only_regressed = false;  ///< it failed for no other reason than its history
  std::int64_t node_count = 0;  ///< as asked for

  [[nodiscard]] std::string dir() const { return result.dir.value_or(""); }
  [[nodiscard]] std::string label(std::string_view name) const;
  [[nodiscard]] bool is_compared() const { return labels.contains(comparison_label); }
  [[nodiscard]] const Measurement* metric(std::string_view name) const;
  [[nodiscard]] bool is_before(const RunRecord& other) const;
};

/// A folder's result.json. One that is damaged or of a newer format is an error.
Expected<Json> read_result_document(const std::string& dir);
Expected<RunRecord> read_record(const std::string& dir);

/// The RANK objects of a run; none if it recorded none.
Json read_recorded_ranks(const std::string& dir);

/// Eight characters that stand for a folder's name in a table.
std::string short_run_name(std::string_view folder);

/// The folder of a run given by its path, or under `root` by its name, the start of its name, or its short name.
Expected<std::string> find_run_folder(const std::string& root, const std::string& typed);

/// "2026-01-31", with or without "T12:00" or "T12:00:00". It is local time unless it ends in "Z" or ":00+01:00".
std::optional<std::time_t> parse_time(std::string_view text);

/// Since 1970.
std::int64_t microseconds_now();

/// Text bare, and anything else as JSON.
std::string plain_text(const Json& value);

Json to_json(const RunRecord& record);

}  // namespace shunter
