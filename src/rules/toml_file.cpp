#include "rules/toml_file.hpp"

// toml++ asserts on some malformed input that it otherwise reports as an error.
#ifndef NDEBUG
#define NDEBUG
#endif
#define TOML_HEADER_ONLY 1
#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

namespace shunter {
namespace {

constexpr std::size_t deepest = 32;
constexpr std::size_t longest_key = 500;
constexpr std::size_t most_values = 300'000;

/// toml++ counts columns in characters.
std::string one_byte_a_character(std::string_view text) {
  std::string narrow(text);
  std::erase_if(narrow, [](char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; });
  return narrow;
}

class Flattener {
 public:
  explicit Flattener(std::string_view text) : narrow_(one_byte_a_character(text)), lines_(split(narrow_, '\n')) {}

  Expected<std::vector<TomlEntry>> flatten(const toml::table& root, const std::string& source) && {
    std::vector<std::pair<toml::source_position, TomlEntry>> found;
    for_each_leaf(root, "", [&](const std::string& key, const toml::source_position& at, const toml::node& node) {
      found.emplace_back(at, TomlEntry{key, to_value(node), static_cast<int>(at.line)});
    });
    if (line_of_long_key_ != 0) {
      return fail(fmt::format("a key with its tables is longer than the limit of {} characters", longest_key),
                  "give it a shorter name", fmt::format("{}:{}", source, line_of_long_key_));
    }
    std::sort(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<TomlEntry> entries;
    entries.reserve(found.size());
    for (auto& [position, entry] : found) entries.push_back(std::move(entry));
    return entries;
  }

 private:
  /// Visits each value and each empty table below the table, under its dotted key.
  template <class Visit>
  void for_each_leaf(const toml::table& table, const std::string& prefix, const Visit& visit) {
    for (const auto& [name, node] : table) {
      const std::string key = prefix + std::string(name.str());
      if (key.size() > longest_key) {
        line_of_long_key_ = name.source().begin.line;
      } else if (const auto* inner = node.as_table(); inner != nullptr && !inner->empty()) {
        for_each_leaf(*inner, key + ".", visit);
      } else {
        visit(key, name.source().begin, node);
      }
    }
  }

  /// The text that a number or a time was read from.
  [[nodiscard]] std::string spelling(const toml::node& node) const {
    const auto& start = node.source().begin;
    std::string_view text = start.line <= lines_.size() ? lines_[start.line - 1] : "";
    text.remove_prefix(std::min<std::size_t>(start.column - 1, text.size()));
    return replace_all(trim(text.substr(0, text.find_first_of(",]}#"))), "_", "");
  }

  Value to_value(const toml::node& node) {
    if (const auto* text = node.as_string()) return Value::of_text(text->get());
    if (const auto* flag = node.as_boolean()) return {Value::Kind::boolean, flag->get() ? "true" : "false"};
    if (const auto* whole = node.as_integer()) return {Value::Kind::integer, std::to_string(whole->get())};
    if (node.is_floating_point()) return {Value::Kind::number, spelling(node)};
    if (const auto* table = node.as_table()) {
      Value members{Value::Kind::table};
      for_each_leaf(*table, "", [&](const std::string& key, const toml::source_position& at, const toml::node& leaf) {
        Value& member = members.items.emplace_back(to_value(leaf));
        member.key = key;
        member.line = static_cast<int>(at.line);
      });
      std::stable_sort(members.items.begin(), members.items.end(),
                       [](const Value& a, const Value& b) { return a.line < b.line; });
      return members;
    }
    if (!node.is_array()) return {Value::Kind::date, spelling(node)};
    Value list{Value::Kind::list};
    for (const auto& item : *node.as_array())
      list.items.emplace_back(to_value(item)).line = static_cast<int>(item.source().begin.line);
    return list;
  }

  std::string narrow_;
  std::vector<std::string_view> lines_;
  std::size_t line_of_long_key_ = 0;
};

bool has_decimal_comma(std::string_view line) {
  const auto pieces = split(line, '=');
  return std::any_of(pieces.begin(), pieces.end(), [](std::string_view piece) {
    const auto parts = split(trim(piece), ',');
    return parts.size() > 1 && parse_int64(parts[0]) && all_digits(parts[1].substr(0, 1));
  });
}

std::string hint_for(std::string_view description, std::string_view line) {
  if (contains(line, "\u201C") || contains(line, "\u201D") || contains(line, "\u2018") || contains(line, "\u2019"))
    return "replace the curly quotes with straight ones";
  if (contains(line, "\u00A0")) return "the line holds a no-break space; replace it with a plain one";
  if (line.find('\0') != std::string_view::npos) return "the line holds NUL bytes, as UTF-16 does; save it as UTF-8";
  if (has_decimal_comma(line)) return "write numbers with a decimal point and no comma: 0.05, 52000";
  if (contains(description, "escape sequence"))
    return "put text with backslashes, such as a pattern, in 'single quotes'";
  if (contains(description, "redefine")) return "each key and table may stand only once";
  return "this is TOML: key = \"text\", with text in quotes and lists in [brackets]";
}

/// Of the comment or the quoted text that starts the text.
std::size_t length_of_prose(std::string_view text) {
  const char mark = text.front();
  if (mark == '#') return std::min(text.find('\n'), text.size());
  const bool is_long = text.starts_with(std::string(3, mark));
  const std::string_view closing = text.substr(0, is_long ? 3 : 1);
  for (std::size_t i = closing.size(); i < text.size(); ++i) {
    if (text[i] == '\\' && mark == '"') {
      ++i;
    } else if (text[i] == mark && text.substr(i).starts_with(closing)) {
      return is_long ? std::min(text.find_first_not_of(mark, i), text.size()) : i + 1;
    }
  }
  return text.size();
}

std::string place_in(const std::string& source, std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("{}:{}", source, std::count(before.begin(), before.end(), '\n') + 1);
}

/// toml++ recurses once for each part of a dotted key without a limit, and takes a hundred bytes for each value.
Expected<void> check_limits(std::string_view text, const std::string& source) {
  std::size_t brackets = 0;
  std::size_t dots = 0;
  std::size_t values = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '#' || c == '"' || c == '\'') i += length_of_prose(text.substr(i)) - 1;
    if (c == '[' || c == '{') ++brackets;
    if ((c == ']' || c == '}') && brackets > 0) --brackets;
    if (c == '[' || c == '=' || c == ',' || c == '.') ++values;
    dots = c == '=' || c == ',' || c == '\n' ? 0 : dots + (c == '.' ? 1 : 0);
    if (brackets > deepest || dots >= deepest) {
      return fail(fmt::format("{} nested deeper than the limit of {}", brackets > deepest ? "brackets are" : "a key is",
                              deepest),
                  "write it flatter, or look for a missing bracket or quote", place_in(source, text, i));
    }
    if (values > most_values) {
      return fail(fmt::format("the file has more than the limit of {} tables, keys and values", most_values),
                  "split it, or let the program read long lists from a file", place_in(source, text, i));
    }
  }
  return {};
}

}  // namespace

Expected<std::vector<TomlEntry>> parse_toml(std::string_view text, const std::string& source) {
  if (const std::string valid = valid_utf8(text); valid != text) {
    const auto offset = std::mismatch(valid.begin(), valid.end(), text.begin()).first - valid.begin();
    return fail("this line is not UTF-8", "save the file as UTF-8",
                place_in(source, text, static_cast<std::size_t>(offset)));
  }
  SHUNTER_CHECK(check_limits(text, source));
  const toml::parse_result parsed = toml::parse(text);
  if (parsed) return Flattener(text).flatten(parsed.table(), source);
  const auto lines = split(text, '\n');
  const std::size_t line = std::max<std::size_t>(parsed.error().source().begin.line, 1);
  const std::string_view description = parsed.error().description();
  return fail(excerpt(description, 300), hint_for(description, line <= lines.size() ? lines[line - 1] : ""),
              fmt::format("{}:{}", source, line));
}

std::optional<Value> parse_toml_value(std::string_view text) {
  auto entries = parse_toml(fmt::format("value = {}", text), "");
  if (!entries || entries->size() != 1 || entries->front().key != "value") return std::nullopt;
  return std::move(entries->front().value);
}

}  // namespace shunter
