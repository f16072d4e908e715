#include "report/escape.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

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
  std::string escaped;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool ends_link_start =
        (c == ':' && line.compare(i, 3, "://") == 0) || (c == '.' && i >= 3 && lower(line.substr(i - 3, 3)) == "www");
    if (ends_link_start) escaped += word_joiner;
    if (special.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c == '&' || c == '<' || c == '>' ? xml_text({&c, 1}) : std::string(1, c);
    if (c == '@' || c == '#') escaped += word_joiner;
  }
  return escaped;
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
