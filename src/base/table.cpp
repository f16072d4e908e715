#include "base/table.hpp"

#include <algorithm>
#include <cctype>

namespace shunter {
namespace {

constexpr std::size_t gutter = 2;
constexpr auto npos = std::string_view::npos;

using Widths = std::vector<std::size_t>;

/// Where a quotation ends that opens in the text's first word; 0 if there is none that closes within `room`.
std::size_t quotation_end(std::string_view text, std::size_t room) {
  const std::size_t open = text.starts_with('(') || text.starts_with('[') ? 1 : 0;
  if (open == text.size() || !contains("'\"`", text.substr(open, 1))) return 0;
  const std::string_view near = text.substr(0, std::min(room, text.substr(0, room).find('\n')));
  for (auto close = near.find(text[open], open + 1); close != npos; close = near.find(text[open], close + 1)) {
    if (close + 1 == text.size() || std::isalnum(static_cast<unsigned char>(text[close + 1])) == 0) return close;
  }
  return 0;
}

/// What a line never breaks inside, and the blanks before it.
struct Piece {
  std::string_view gap;
  std::string_view text;
};

std::vector<Piece> pieces_of(std::string_view text, std::size_t room) {
  constexpr std::string_view blanks = " \t\r\n";
  std::vector<Piece> pieces;
  for (text = trim(text); !text.empty();) {
    std::string_view gap = text.substr(0, text.find_first_not_of(blanks));
    text.remove_prefix(gap.size());
    if (gap.find_first_not_of(' ') != npos) gap = " ";
    std::string_view word = text.substr(0, text.find_first_of(blanks, quotation_end(text, room)));
    if (width_of(word) > room) word = text.substr(0, text.find_first_of(blanks));
    text.remove_prefix(word.size());
    const bool is_long_list = word.size() > room && word.find_first_not_of("0123456789,-.;:") == npos;
    for (auto comma = word.find(','); is_long_list && comma < word.size() - 1; comma = word.find(',')) {
      pieces.push_back({gap, word.substr(0, comma + 1)});
      word.remove_prefix(comma + 1);
      gap = "";
    }
    pieces.push_back({gap, word});
  }
  return pieces;
}

/// The first line is empty if its first piece fits only the room of the later ones.
Strings break_lines(std::string_view text, std::size_t first_room, std::size_t room) {
  Strings lines(1);
  std::size_t used = 0;
  for (const auto& [gap, piece] : pieces_of(text, room)) {
    const std::size_t width = width_of(piece);
    if (used + gap.size() + width > (lines.size() == 1 ? first_room : room) && (used > 0 || width <= room)) {
      lines.emplace_back(piece);
      used = width;
    } else {
      lines.back().append(gap).append(piece);
      used += gap.size() + width;
    }
  }
  return lines;
}

std::size_t room_after(std::size_t column) { return screen_width - std::min(column, screen_width); }

/// `column`, or further left if only there the text fits the screen.
std::size_t column_for(std::string_view text, std::size_t column) {
  return std::min(column, std::max(room_after(width_of(text)), gutter));
}

void end_line(std::string_view line, std::string& text) {
  text.append(line.substr(0, line.find_last_not_of(' ') + 1)).append("\n");
}

/// Takes from the widest columns, but none below its least, until they fit the room.
void narrow(Widths& widths, const Widths& least, std::size_t room) {
  std::size_t total = 0;
  for (const std::size_t width : widths) total += width > 0 ? width + gutter : 0;
  for (; total > room + gutter; --total) {
    std::size_t* widest = nullptr;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (widths[i] > least[i] && (widest == nullptr || widths[i] >= *widest)) widest = &widths[i];
    }
    if (widest == nullptr) return;
    --*widest;
  }
}

Widths column_widths(const std::vector<Strings>& rows, std::size_t room) {
  constexpr std::size_t narrowest = 8;
  Widths widths;
  Widths longest_pieces;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    longest_pieces.resize(widths.size(), narrowest);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::size_t width = std::min(width_of(row[i]), room);
      widths[i] = std::max(widths[i], width);
      if (width <= longest_pieces[i]) continue;
      for (const auto& piece : pieces_of(row[i], narrowest))
        longest_pieces[i] = std::max(longest_pieces[i], width_of(piece.text));
    }
  }
  narrow(widths, longest_pieces, room);
  narrow(widths, Widths(widths.size(), narrowest), room);
  return widths;
}

/// A word that overflows its column pushes the cells after it down.
std::string row_text(const Strings& row, const Widths& widths, std::string_view indent) {
  Strings lines(1);
  std::size_t top = 0;
  std::size_t start = indent.size();
  const auto put = [&](const std::string& text, std::size_t line) {
    const std::size_t column = column_for(text, start);
    while (line < lines.size() && !lines[line].empty() && width_of(lines[line]) + gutter > column) ++line;
    lines.resize(std::max(lines.size(), line + 1));
    lines[line].append(column - width_of(lines[line]), ' ').append(text);
    return line;
  };
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (!row[i].empty()) {
      const Strings parts = width_of(row[i]) <= widths[i] ? Strings{row[i]} : break_lines(row[i], widths[i], widths[i]);
      std::size_t line = top = put(parts.front(), top);
      for (std::size_t part = 1; part < parts.size(); ++part) line = put(parts[part], line + 1);
    }
    if (widths[i] > 0) start += widths[i] + gutter;
  }
  std::string text;
  for (const auto& line : lines) end_line(line, text);
  return text;
}

}  // namespace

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

std::string wrapped(std::string_view text, std::string_view first, std::string_view rest) {
  Strings lines = break_lines(text, room_after(width_of(first)), room_after(rest.size()));
  // A long path goes below its label if only there it fits.
  if (const std::size_t width = width_of(lines.front());
      width > room_after(width_of(first)) && width <= room_after(gutter) && !trim(first).empty())
    lines.insert(lines.begin(), "");
  std::string result;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view lead = i == 0 ? first : rest;
    end_line(std::string(trim(lead).empty() ? lead.substr(0, column_for(lines[i], lead.size())) : lead) + lines[i],
             result);
  }
  return result;
}

Strings format_rows(const std::vector<Strings>& rows, std::string_view indent) {
  const Widths widths = column_widths(rows, room_after(indent.size()));
  Strings texts;
  texts.reserve(rows.size());
  for (const auto& row : rows) texts.push_back(row_text(row, widths, indent));
  return texts;
}

std::string format_table(const std::vector<Strings>& rows, std::string_view indent) {
  return join(format_rows(rows, indent), "");
}

}  // namespace shunter
