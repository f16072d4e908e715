#pragma once

#include "judge/pattern.hpp"

// What a pattern of plain digits, such as "loss: ([0-9.]+)", would get wrong in silence.
namespace shunter {

/// The whole of "512,7", "1,234.5" or "1.2E+01" if the match took only its start or its end; else empty.
std::string_view longer_number(const Pattern::Match& match, std::string_view line);

/// Each such number, nan or inf that stands where the pattern would have taken plain digits. Only the part of the
/// line between `from` and `to`, which no match covers, is searched.
std::vector<std::string_view> numbers_passed_over(const Pattern& pattern, std::string_view line, std::size_t from,
                                                  std::size_t to);

}  // namespace shunter
