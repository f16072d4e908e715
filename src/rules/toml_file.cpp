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

class Flattener {
 public:
  explicit Flattener(std::string_view text) : lines_(split(text, '\n')) {}

  std::vector<TomlEntry> flatten(const toml::table& root) && {
    add_table(root, "");
    std::sort(found_.begin(), found_.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<TomlEntry> entries;
    entries.reserve(found_.size());
    for (auto& [position, entry] : found_) entries.push_back(std::move(entry));
    return entries;
  }

 private:
  void add_table(const toml::table& table, const std::string& prefix) {
    for (const auto& [name, node] : table) {
      const std::string key = prefix + std::string(name.str());
      if (const auto* inner = node.as_table(); inner != nullptr && !inner->empty()) {
        add_table(*inner, key + ".");
      } else {
        found_.emplace_back(name.source().begin,
                            TomlEntry{key, to_value(node), static_cast<int>(name.source().begin.line)});
      }
    }
  }

  /// The text that the node was read from. toml++ counts columns in characters.
  [[nodiscard]] std::string spelling(const toml::node& node) const {
    const auto& source = node.source();
    std::string text;
    std::size_t column = 0;
    for (const char c : source.begin.line <= lines_.size() ? lines_[source.begin.line - 1] : "") {
      if ((static_cast<unsigned char>(c) & 0xC0) != 0x80) ++column;
      if (column < source.begin.column) continue;
      if (contains(",]}#", std::string_view(&c, 1))) break;
      if (c != '_') text += c;
    }
    return std::string(trim(text));
  }

  void add_members(const toml::table& table, const std::string& prefix, std::vector<Value>& members) const {
    for (const auto& [name, node] : table) {
      const std::string key = prefix + std::string(name.str());
      if (const auto* inner = node.as_table(); inner != nullptr && !inner->empty()) {
        add_members(*inner, key + ".", members);
        continue;
      }
      Value& member = members.emplace_back(to_value(node));
      member.key = key;
      member.line = static_cast<int>(name.source().begin.line);
    }
  }

  [[nodiscard]] Value to_value(const toml::node& node) const {
    if (const auto* text = node.as_string()) return Value::of_text(text->get());
    if (const auto* flag = node.as_boolean()) return {Value::Kind::boolean, flag->get() ? "true" : "false"};
    if (const auto* whole = node.as_integer()) return {Value::Kind::integer, std::to_string(whole->get())};
    if (node.is_floating_point()) return {Value::Kind::number, spelling(node)};
    if (const auto* table = node.as_table()) {
      Value members{Value::Kind::table};
      add_members(*table, "", members.items);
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

  std::vector<std::string_view> lines_;
  std::vector<std::pair<toml::source_position, TomlEntry>> found_;
};

std::string hint_for(std::string_view description, std::string_view line) {
  if (contains(line, "\u201C") || contains(line, "\u201D") || contains(line, "\u2018") || contains(line, "\u2019"))
    return "replace the curly quotes with straight ones";
  if (contains(line, "\u00A0")) return "the line holds a no-break space; replace it with a plain one";
  if (contains(description, "escape sequence"))
    return "put text with backslashes, such as a pattern, in 'single quotes'";
  if (contains(description, "redefine")) return "each key and table may stand only once";
  return "this is TOML: key = \"text\", with text in quotes and lists in [brackets]";
}

/// toml++ recurses once for each part of a dotted key, without a limit of its own.
std::optional<std::size_t> line_with_endless_key(const std::vector<std::string_view>& lines) {
  constexpr long most_dots = 2000;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    long dots = 0;
    for (const char c : lines[i]) {
      dots = c == '.' ? dots + 1 : c == ',' || c == '=' ? 0 : dots;
      if (dots > most_dots) return i + 1;
    }
  }
  return std::nullopt;
}

}  // namespace

Expected<std::vector<TomlEntry>> parse_toml(std::string_view text, const std::string& source) {
  const auto lines = split(text, '\n');
  const auto place = [&](std::size_t line) { return fmt::format("{}:{}", source, line); };
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (valid_utf8(lines[i]) != lines[i]) return fail("this line is not UTF-8", "save the file as UTF-8", place(i + 1));
  }
  if (const auto line = line_with_endless_key(lines)) return fail("a key is nested too deeply", "", place(*line));
  const toml::parse_result parsed = toml::parse(text);
  if (parsed) return Flattener(text).flatten(parsed.table());
  const std::size_t line = std::max<std::size_t>(parsed.error().source().begin.line, 1);
  const std::string_view description = parsed.error().description();
  return fail(excerpt(description, 300), hint_for(description, line <= lines.size() ? lines[line - 1] : ""),
              place(line));
}

std::optional<Value> parse_toml_value(std::string_view text) {
  auto entries = parse_toml(fmt::format("value = {}", text), "");
  if (!entries || entries->size() != 1 || entries->front().key != "value") return std::nullopt;
  return std::move(entries->front().value);
}

}  // namespace shunter
