#pragma once

#include "stack/build_report.hpp"
#include "stack/derive.hpp"
#include "stack/gaps.hpp"

namespace shunter {

/// One line of JSON. An unknown value, and the file of a dependency that does not resolve, is null.
void append_json_line(const Easyconfig& build, std::string& text);

/// `module_folders`, if given, mark the add-on's builds that are not installed.
std::string gaps_text(const std::vector<BaseCoverage>& rows, const std::string& addon, const std::string& base,
                      const std::optional<Strings>& module_folders);
Json gaps_json(const std::vector<BaseCoverage>& rows);

std::string derivations_text(const std::vector<Derivation>& all, const std::string& folder);
Json derivations_json(const std::vector<Derivation>& all);

/// To paste into a pull request.
std::string build_report_markdown(const BuildReport& report);

/// Easyconfigs by clusters.
std::string build_matrix_markdown(const std::vector<BuildReport>& clusters);

}  // namespace shunter
