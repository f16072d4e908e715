#pragma once

#include "judge/result.hpp"

namespace shunter {

/// "52265.5 tokens/s", or "no value".
std::string measurement_text(const Measurement& metric);

/// "500, at least 475": the reference and the bounds that were applied.
std::string reference_text(const Measurement& metric);

/// A verdict with its metrics and reasons, and the time that it took unless that is 0.
std::string result_text(const Result& result, bool colour, double seconds = 0);

/// "2 of 3 cases passed", with the names of those that failed.
std::string summary_text(const std::vector<Result>& results);

std::size_t count_verdicts(const std::vector<Result>& results, Verdict verdict);

}  // namespace shunter
