#include "base/table.hpp"

#include <algorithm>

namespace shunter {
namespace {

/// Columns on a terminal: UTF-8 continuation bytes and colour codes take none.
std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  bool in_colour_code = false;
  for (const char c : text) {
    in_colour_code = in_colour_code || c == '\x1b';
    if (!in_colour_code && (static_cast<unsigned char>(c) & 0xC0) != 0x80) ++width;
    in_colour_code = in_colour_code && c != 'm';
  }
  return width;
}

}  // namespace

std::string format_table(const std::vector<Strings>& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] > 0) line.append(row[i]).append(widths[i] - width_of(row[i]) + 2, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

}  // namespace shunter
