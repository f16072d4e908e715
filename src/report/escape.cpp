#include "report/escape.hpp"

#include <cctype>

#include "base/format.hpp"

namespace shunter {

std::string xml_text(std::string_view text) {
  // U+FFFE and U+FFFF are valid UTF-8, but not valid XML.
  const std::string valid = replace_all(replace_all(valid_utf8(text), "\xEF\xBF\xBE", "?"), "\xEF\xBF\xBF", "?");
  std::string escaped;
  for (const char c : valid) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t' ? '?' : c;
    }
  }
  return escaped;
}

std::string markdown_text(std::string_view text) {
  constexpr std::string_view special = "\\`*_[]|~#!$";
  constexpr std::string_view word_joiner = "&#8288;";  // unseen, and it ends a mention or a bare link
  const std::string line = excerpt(replace_all(text, "\n", " "), text.size());
  const auto is_in_word = [&](std::size_t i) {
    return i < line.size() && std::isalnum(static_cast<unsigned char>(line[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool ends_link_start =
        (c == ':' && line.compare(i, 3, "://") == 0) || (c == '.' && i >= 3 && lower(line.substr(i - 3, 3)) == "www");
    if (ends_link_start) escaped += word_joiner;
    const bool joins_words = c == '_' && i > 0 && is_in_word(i - 1) && is_in_word(i + 1);
    if (special.find(c) != std::string_view::npos && !joins_words) escaped += '\\';
    escaped += c == '&' || c == '<' || c == '>' ? xml_text({&c, 1}) : std::string(1, c);
    if (c == '@' || c == '#') escaped += word_joiner;
  }
  return escaped;
}

std::string markdown_table(const std::vector<Strings>& rows) {
  const auto line = [](const Strings& cells) { return fmt::format("| {} |\n", join(cells, " | ")); };
  std::string text = line(rows.front()) + line(Strings(rows.front().size(), "---"));
  for (std::size_t i = 1; i < rows.size(); ++i) text += line(rows[i]);
  return text;
}

std::string csv_text(std::string_view text) {
  std::string field = excerpt(replace_all(text, "\n", " "), text.size());
  const std::string_view start = trim(field).substr(0, 1);
  if (!start.empty() && contains("=+-@", start)) field.insert(0, "'");
  // Some locales split at semicolons, so a field with one is quoted too.
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  return fmt::format("\"{}\"", replace_all(field, "\"", "\"\""));
}

}  // namespace shunter
