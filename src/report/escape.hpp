#pragma once

#include "base/text.hpp"

// Any bytes as text that cannot become markup or a formula.
namespace shunter {

/// For XML and HTML, between tags or in a quoted attribute. What XML cannot hold becomes '?'.
std::string xml_text(std::string_view text);

/// One line, also inside a table's cell. It makes no link and mentions nobody.
std::string markdown_text(std::string_view text);

/// The first row is the heading. The cells are Markdown already.
std::string markdown_table(const std::vector<Strings>& rows);

/// A field that a spreadsheet shows as it is: an apostrophe goes before what would start a formula.
std::string csv_text(std::string_view text);

}  // namespace shunter
