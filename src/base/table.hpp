#pragma once

#include "base/text.hpp"

// Text laid out for a terminal. Nothing is cut, so a word that is wider than the screen makes a line that is too.
namespace shunter {

inline constexpr std::size_t screen_width = 80;

/// Columns on a terminal: UTF-8 continuation bytes and colour codes take none.
std::size_t width_of(std::string_view text);

/// Lines that each end in a newline. The first begins with `first`, the others with `rest`. They break at blanks and
/// in long lists of ids, but not between quotes that fit a line, so that a command can be copied.
std::string wrapped(std::string_view text, std::string_view first = "", std::string_view rest = "");

/// The text of each row, with the columns aligned and the widest cells wrapped. A column with no text is left out.
Strings format_rows(const std::vector<Strings>& rows, std::string_view indent = "");
std::string format_table(const std::vector<Strings>& rows, std::string_view indent = "");

}  // namespace shunter
