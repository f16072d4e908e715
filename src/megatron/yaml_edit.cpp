#include <algorithm>
#include <span>

#include "megatron/yaml_tree.hpp"

// yaml-cpp drops comments, so edits are made in the text. They need only be right for ordinary files: each result is
// read back, and one that differs from what was meant gives way to a file written afresh.
namespace shunter {
namespace {

using Path = std::span<const std::string>;
constexpr auto npos = std::string_view::npos;

Json with_edit(const Json& tree, Path path, const Json& value) {
  if (path.empty()) return value;
  Json map = tree.kind() == Json::Kind::object ? tree : Json::object();
  map.set(path[0], with_edit(tree[path[0]], path.subspan(1), value));
  return map;
}

/// The same in any order of keys, and with NaN equal to itself.
bool are_alike(const Json& a, const Json& b) {
  if (a.kind() != b.kind() || a.items().size() != b.items().size()) return false;
  if (a.items().empty()) return inline_yaml(a) == inline_yaml(b);
  for (std::size_t i = 0; i < a.items().size(); ++i) {
    if (!are_alike(a.items()[i], a.kind() == Json::Kind::array ? b.items()[i] : b[a.keys()[i]])) return false;
  }
  return true;
}

std::string block_yaml(const Json& map, std::size_t indent) {
  std::string text;
  for (std::size_t i = 0; i < map.keys().size(); ++i) {
    const Json& value = map.items()[i];
    text += fmt::format("{}{}:", std::string(indent, ' '), inline_yaml(map.keys()[i]));
    text += value.keys().empty() ? fmt::format(" {}\n", inline_yaml(value)) : "\n" + block_yaml(value, indent + 2);
  }
  return text;
}

/// Where the members of maps lie in a text that ends in a newline.
class TextLayout {
 public:
  explicit TextLayout(std::string_view text) : text_(text) {}

  [[nodiscard]] std::string edited(const YamlNode& map, const YamlNode* owner, Path path, const Json& value) const {
    const YamlNode* member = map.find(path[0]);
    const Json new_value = with_edit(member != nullptr ? member->json() : Json(), path.subspan(1), value);
    if (member == nullptr || member->key_offset == YamlNode::elsewhere) return added(map, owner, path[0], new_value);
    if (path.size() > 1 && member->kind == YamlNode::Kind::map) {
      if (!member->is_alias) return edited(*member, member, path.subspan(1), value);
      const auto [start, end] = value_span(*member, map.is_flow);
      if (path.size() == 2) {
        return spliced(start, end,
                       fmt::format(" {{<<: {}, {}: {}}}", trim(text_.substr(start, end - start)), inline_yaml(path[1]),
                                   inline_yaml(value)));
      }
    }
    const auto [start, end] = value_span(*member, map.is_flow);
    if (path.size() == 1 || map.is_flow || member->is_alias) return spliced(start, end, " " + inline_yaml(new_value));
    const std::size_t line_end = text_.find('\n', end) + 1;
    return spliced(start, line_end,
                   fmt::format("{}{}", text_.substr(end, line_end - end), block_yaml(new_value, column(*member) + 2)));
  }

 private:
  [[nodiscard]] std::string spliced(std::size_t start, std::size_t end, std::string_view middle) const {
    return fmt::format("{}{}{}", text_.substr(0, start), middle, text_.substr(std::min(end, text_.size())));
  }

  [[nodiscard]] std::size_t column(const YamlNode& member) const {
    const std::string_view before = text_.substr(0, member.key_offset);
    return before.size() - (before.rfind('\n') + 1);
  }

  /// From after the member's colon to the end of its value, without a comment that follows.
  [[nodiscard]] std::pair<std::size_t, std::size_t> value_span(const YamlNode& member, bool in_flow) const {
    const std::size_t start = text_.find(':', member.key_offset) + 1;
    std::size_t end = start;
    int depth = 0;
    for (std::size_t i = std::max<std::size_t>(start, 1); i < text_.size(); ++i) {
      const char c = text_[i];
      const bool begins_token = contains(" \t\n[{,:", text_.substr(i - 1, 1));
      if (c == '#' && begins_token) {
        i = text_.find('\n', i) - 1;
        continue;
      }
      if (depth == 0 && (in_flow ? c == ',' || c == '}' : c == '\n' && !goes_on(i + 1, column(member)))) break;
      if ((c == '"' || c == '\'') && begins_token) i = std::min(end_of_quoted_yaml(text_, i), text_.size() - 1) - 1;
      if ((c == '[' || c == '{') && (begins_token || depth > 0)) ++depth;
      if ((c == ']' || c == '}') && depth > 0) --depth;
      if (c != ' ' && c != '\t' && c != '\n') end = i + 1;
    }
    return {start, end};
  }

  /// Whether the line at `start` may belong to the value of a key in this column.
  [[nodiscard]] bool goes_on(std::size_t start, std::size_t key_column) const {
    const std::size_t first = text_.find_first_not_of(' ', start);
    if (first == npos) return false;
    const auto rest = text_.substr(first);
    if (rest[0] == '\n' || rest[0] == '#' || first - start > key_column) return true;
    return first - start == key_column && (rest.starts_with("- ") || rest.starts_with("-\n"));
  }

  [[nodiscard]] std::string added(const YamlNode& map, const YamlNode* owner, const std::string& key,
                                  const Json& value) const {
    const YamlNode* last = nullptr;
    for (const auto& member : map.items) {
      if (member.key_offset != YamlNode::elsewhere) last = &member;
    }
    if (map.is_flow) {
      const std::string member = fmt::format("{}: {}", inline_yaml(key), inline_yaml(value));
      const std::size_t at = last != nullptr ? value_span(*last, true).second
                                             : text_.find('{', owner != nullptr ? owner->key_offset : 0) + 1;
      return spliced(at, at, map.items.empty() ? member : last != nullptr ? ", " + member : member + ", ");
    }
    // A map with no member of its own has a merge key.
    YamlNode merge_key;
    merge_key.key_offset = std::min(text_.find("<<", owner != nullptr ? owner->key_offset : 0), text_.size() - 1);
    if (last == nullptr) last = &merge_key;
    const std::size_t at = text_.find('\n', value_span(*last, false).second) + 1;
    return spliced(at, at, block_yaml(Json::object({{key, value}}), column(*last)));
  }

  std::string_view text_;
};

}  // namespace

Expected<EditedYaml> edit_yaml(std::string_view text, const std::vector<YamlEdit>& edits, const std::string& path) {
  EditedYaml result{std::string(text)};
  if (!text.ends_with('\n')) result.text += '\n';
  SHUNTER_TRY(YamlNode root, parse_yaml(text, path));
  Json wanted = root.json();
  for (const auto& edit : edits) {
    wanted = with_edit(wanted, edit.path, edit.value);
    if (!result.keeps_layout) continue;
    result.text = TextLayout(result.text).edited(root, nullptr, edit.path, edit.value);
    auto reread = parse_yaml(result.text, path);
    result.keeps_layout = reread && are_alike(wanted, reread->json());
    if (reread) root = std::move(*reread);
  }
  if (result.keeps_layout) return result;
  result.text = block_yaml(wanted, 0);
  const auto reread = parse_yaml(result.text, path);
  if (reread && are_alike(wanted, reread->json())) return result;
  return fail("the corrections cannot be written without changing other values",
              "make them by hand; is the file valid UTF-8?", path);
}

}  // namespace shunter
