#pragma once

#include <ctime>

#include "job/case.hpp"
#include "judge/result.hpp"
#include "run/compare.hpp"

namespace shunter {

inline constexpr std::size_t most_arms = 16;

/// What --vary asks for.
struct VariedSetting {
  std::string key;
  std::vector<Value> values{};
  Strings assignments{};  ///< KEY=VALUE for each value, as --set would take it
};

/// "KEY=A,B". Commas inside quotes, [brackets] and ${names} separate nothing.
Expected<VariedSetting> parse_varied(std::string_view text);

/// A value as the user typed it; '' if it is empty.
std::string arm_name(const Json& value);

/// One case, compared with itself under each value of a setting.
struct Comparison {
  std::string id;
  std::time_t started = 0;
  VariedSetting varied;
  std::vector<Case> arms{};
  std::string metric{};
  std::size_t repeats = 0;
  double minimum_effect = 0;
};

/// The metric to compare: the one named, or the only one. Every arm must measure it alike.
Expected<std::string> choose_metric(const std::vector<Case>& arms, const std::string& named);

/// The runs in their order, labelled so that history can tell them from ordinary runs.
std::vector<Case> runs_of(const Comparison& comparison);

/// The document of `compare --json`, from one result for each of those runs.
Json conclude(const Comparison& comparison, const std::vector<Result>& results);

/// Where a comparison's last run keeps that document.
std::string comparison_file(const std::string& run_dir);

}  // namespace shunter
