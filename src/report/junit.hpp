#pragma once

#include "judge/result.hpp"

namespace shunter {

/// One test case for each result, with its metrics as properties. `seconds` has one item for each.
std::string junit_xml(const std::vector<Result>& results, const std::vector<double>& seconds);

/// As junit_xml, with the times from the results' run folders.
Expected<void> write_junit(const std::string& path, const std::vector<Result>& results);

}  // namespace shunter
