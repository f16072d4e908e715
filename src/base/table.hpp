#pragma once

#include "base/text.hpp"

namespace shunter {

/// Rows as lines with their columns aligned. A column with no text is left out.
std::string format_table(const std::vector<Strings>& rows, std::string_view indent = "");

}  // namespace shunter
