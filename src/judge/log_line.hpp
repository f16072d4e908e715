#pragma once

#include <string>
#include <string_view>

namespace shunter {

/// The text without terminal escape sequences.
std::string without_colour(std::string_view text);

/// The line without what launchers put before it: "55: ", "[default0]:", "[rank3]:", "[1,0]<stdout>:", stacked.
std::string_view without_prefixes(std::string_view line);

}  // namespace shunter
