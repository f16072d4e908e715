#pragma once

#include "base/json.hpp"

// Text read as Python reads it. Each gives nothing where Python would raise an exception.
namespace shunter {

/// int(): "100_000" passes, "1e3" and "8.0" do not. Nothing also beyond 64 bits.
std::optional<std::int64_t> python_int(std::string_view text);

/// float(), with "inf" and "nan".
std::optional<double> python_float(std::string_view text);

/// "1,2" or "(1,2)"
std::optional<Json> python_int_tuple(std::string_view text);

/// The most items that a list expression may give.
inline constexpr std::size_t longest_python_list = 100'000;

/// An integer, or a list expression such as "([0]*3+[1])*2".
std::optional<Json> python_int_or_list(std::string_view text);

}  // namespace shunter
