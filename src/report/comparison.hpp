#pragma once

#include "base/json.hpp"

// The document of `compare --json`, for people.
namespace shunter {

/// The first row is the heading.
std::vector<Strings> comparison_rows(const Json& comparison);
std::string comparison_title(const Json& comparison);
Strings comparison_caveats(const Json& comparison);
std::string comparison_text(const Json& comparison);

}  // namespace shunter
