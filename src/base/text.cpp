#include "base/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/format.hpp"

namespace shunter {
namespace {

constexpr std::string_view blanks = " \t\r\n";

template <class T, class... Options>
std::optional<T> parse_whole(std::string_view text, Options... options) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, options...);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

/// Edit distance in which swapping two neighbours is one step.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  for (std::size_t j = 0; j <= b.size(); ++j) last[j] = j;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
    std::swap(older, last);
    std::swap(last, row);
  }
  return last[b.size()];
}

/// Bytes in the character that starts the text; 0 if it is not valid UTF-8.
std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  const bool no_character = (lead == 0xED && byte(1) > 0x9F) || (lead == 0xF4 && byte(1) > 0x8F);
  return overlong || no_character ? 0 : length;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool is_among(std::string_view word, const Strings& list) {
  return std::find(list.begin(), list.end(), word) != list.end();
}

bool is_one_of(std::string_view word, std::string_view list) {
  const auto all = words(list);
  return std::find(all.begin(), all.end(), word) != all.end();
}

bool all_digits(std::string_view text) { return !text.empty() && std::all_of(text.begin(), text.end(), is_digit); }

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  if (text.empty()) return pieces;
  for (auto at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    pieces.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> found;
  for (auto start = text.find_first_not_of(blanks); start != std::string_view::npos;) {
    const auto end = text.find_first_of(blanks, start);
    found.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(blanks, end);
  }
  return found;
}

std::string join(const Strings& pieces, std::string_view separator) {
  std::string text;
  for (std::size_t i = 0; i < pieces.size(); ++i) text.append(i == 0 ? "" : separator).append(pieces[i]);
  return text;
}

std::optional<int> parse_int(std::string_view text, int base) { return parse_whole<int>(text, base); }

std::optional<std::int64_t> parse_int64(std::string_view text, int base) {
  return parse_whole<std::int64_t>(text, base);
}

std::optional<std::uint64_t> parse_uint64(std::string_view text, int base) {
  return parse_whole<std::uint64_t>(text, base);
}

std::optional<double> parse_double(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_whole<double>(text);
}

std::string suggest(std::string_view typed, const Strings& candidates, std::string otherwise) {
  constexpr std::size_t longest_worth_comparing = 200;
  if (typed.size() > longest_worth_comparing) return otherwise;
  const std::string wanted = lower(typed);
  std::size_t best = std::clamp<std::size_t>(wanted.size() / 3, 1, 4) + 1;
  for (const auto& candidate : candidates) {
    const std::string name = lower(candidate);
    const bool may_be_near = name.size() < wanted.size() + best && wanted.size() < name.size() + best;
    std::size_t distance = may_be_near ? edit_distance(wanted, name) : best;
    if (wanted.size() >= 3 && name.starts_with(wanted)) distance = std::min<std::size_t>(distance, 1);
    if (distance < best && candidate != typed) {
      best = distance;
      otherwise = fmt::format("did you mean '{}'?", candidate);
    }
  }
  return otherwise;
}

std::string shell_quote(std::string_view word) {
  constexpr std::string_view safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  if (!word.empty() && word.find_first_not_of(safe) == std::string_view::npos) return std::string(word);
  return fmt::format("'{}'", replace_all(word, "'", R"('\'')"));
}

std::string shell_line(const Strings& command) {
  Strings quoted;
  for (const auto& word : command) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

std::string escape_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    switch (c) {
      case '\\': line += "\\\\"; break;
      case '\n': line += "\\n"; break;
      case '\r': line += "\\r"; break;
      case '\t': line += "\\t"; break;
      default: line += c;
    }
  }
  return line;
}

std::string unescape_line(std::string_view line) {
  std::string text;
  for (std::size_t i = 0; i < line.size(); ++i) {
    char c = line[i];
    if (c == '\\' && i + 1 < line.size()) {
      c = line[++i];
      c = c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c;
    }
    text += c;
  }
  return text;
}

std::string valid_utf8(std::string_view text) {
  std::string result(text);
  for (std::size_t i = 0; i < text.size();) {
    const std::size_t length = utf8_length(text.substr(i));
    if (length == 0) result[i] = '?';
    i += std::max<std::size_t>(length, 1);
  }
  return result;
}

std::string excerpt(std::string_view text, std::size_t limit) {
  std::string result;
  for (std::size_t shown = 0; !text.empty() && shown < limit; ++shown) {
    const std::size_t length = utf8_length(text);
    const bool control = static_cast<unsigned char>(text[0]) < ' ' || text[0] == '\x7F';
    result += text[0] == '\t' ? " " : length == 0 || control ? "?" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text.empty() ? result : result + "...";
}

std::string wrap(std::string_view text, std::string_view first, std::string_view rest, std::size_t width) {
  std::string lines(first);
  std::size_t line_start = 0;
  bool has_word = false;
  for (const auto word : words(text)) {
    if (has_word && lines.size() - line_start + 1 + word.size() > width) {
      line_start = lines.append("\n").size();
      lines += rest;
    } else if (has_word) {
      lines += ' ';
    }
    lines += word;
    has_word = true;
  }
  return lines + "\n";
}

std::string stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(std::uint64_t bytes) {
  const double mib = static_cast<double>(bytes) / (1 << 20);
  if (bytes > 0 && mib < 1) return fmt::format("{:.0f} KiB", std::ceil(mib * 1024));
  if (mib < 1024) return fmt::format("{:.0f} MiB", mib);
  return fmt::format("{:.{}f} GiB", mib / 1024, mib < 10 * 1024 ? 1 : 0);
}

std::string format_number(double value) {
  const double size = std::abs(value);
  return size >= 999999.5 && size < 1e15 ? fmt::format("{:.0f}", value) : fmt::format("{:.6g}", value);
}

}  // namespace shunter
