#pragma once

#include "base/json.hpp"

namespace shunter {

/// Of `--json` output and of result.json. It changes only if a reader of this one would misread the next.
inline constexpr int result_format = 1;

enum class Verdict { pass, fail, skip };

struct Measurement {
  std::string name;
  std::optional<double> value{};  ///< none if it is missing, or a sample is not a finite number
  std::string unit{};
  std::size_t samples = 0;  ///< after the warm-up
  std::optional<double> reference{};
  std::optional<double> lowest_allowed{};
  std::optional<double> highest_allowed{};
};

/// The judgement of one case.
struct Result {
  std::string name;
  Verdict verdict = Verdict::fail;
  Strings reasons{};
  std::optional<int> exit_code{};
  std::optional<std::string> dir{};
  std::vector<Measurement> metrics{};
  Strings notes{};  ///< worth knowing, but no reason to fail
  Json cause{};     ///< of a failure: {"kind", "summary", "rank", "node", "line", "text", "advice"}, or null
};

std::string_view name_of(Verdict verdict);
Json to_json(const Result& result);

/// Reads what to_json wrote, or a result.json.
Result result_from_json(const Json& json);

/// The document of `run --json` and `judge --json`.
Json to_json(const std::vector<Result>& results, bool passed);

}  // namespace shunter
