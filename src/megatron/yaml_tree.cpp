#include "megatron/yaml_tree.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

namespace shunter {
namespace {

using Kind = YamlNode::Kind;

constexpr std::size_t deepest = 32;
constexpr std::size_t most_keys = 2'000;
constexpr std::string_view standard_tag = "tag:yaml.org,2002:";

/// Thrown, because nothing else stops yaml-cpp's parser.
struct Refusal : std::exception {
  Refusal(const YAML::Mark& mark, std::string message, std::string hint)
      : error{std::move(message), std::move(hint)}, line(mark.line + 1) {}

  Error error;
  int line;
};

/// A node, and what a copy of it costs.
struct Weighed {
  YamlNode node{};
  std::size_t values = 1;
  std::size_t text = 0;
  std::size_t height = 0;
};

/// A list or a map whose end is still to come.
struct Unfinished {
  Weighed whole;
  YAML::Mark start;
  YAML::anchor_t anchor = YAML::NullAnchor;
  std::optional<YamlNode> member{};  ///< has its key and awaits its value
  std::set<std::string> keys{};
  std::vector<YamlNode> merged{};
};

[[noreturn]] void refuse_tag(const YAML::Mark& mark, const std::string& tag) {
  throw Refusal(mark, fmt::format("the tag {} cannot be read here", excerpt(replace_all(tag, standard_tag, "!!"), 60)),
                "Bridge reads only plain values, lists and maps; remove the tag");
}

Json tagged_value(const YAML::Mark& mark, const std::string& tag, const std::string& text) {
  if (tag == "?") return plain_yaml_value(text);
  const std::string name = tag.starts_with(standard_tag) ? tag.substr(standard_tag.size()) : "";
  if (tag == "!" || name == "str") return text;
  Json value = plain_yaml_value(text);
  if (name == "float" && value.is_numeric()) return value.number();
  if (!((name == "int" && value.kind() == Json::Kind::integer) || (name == "null" && value.is_null()) ||
        (name == "bool" && value.kind() == Json::Kind::boolean))) {
    refuse_tag(mark, tag);
  }
  return value;
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string_view text) : text_(text) {}

  YamlNode root() && { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override { ++documents_; }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    spend(mark, 1, 0);
    add({}, mark, anchor, "null");
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    // yaml-cpp takes the end of the file for a closing quote.
    const auto start = static_cast<std::size_t>(mark.pos);
    const bool is_quoted = start < text_.size() && (text_[start] == '"' || text_[start] == '\'');
    if (is_quoted && end_of_quoted_yaml(text_, start) == std::string_view::npos)
      throw Refusal(mark, "a quote opens here and never closes", "add the closing quote");
    spend(mark, 1, value.size());
    add({{Kind::scalar, tagged_value(mark, tag, value)}, 1, value.size()}, mark, anchor, value);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Refusal(mark, "an alias stands inside its own anchor", "write the value out");
    check_depth(mark, found->second.height);
    spend(mark, found->second.values, found->second.text);
    Weighed copy = found->second;
    copy.node.is_alias = true;
    const std::string spelling = copy.node.scalar.text();
    add(std::move(copy), mark, YAML::NullAnchor, spelling);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Kind::list, mark, tag, anchor, style);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Kind::map, mark, tag, anchor, style);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void spend(const YAML::Mark& mark, std::size_t values, std::size_t text) {
    values_ += values;
    text_bytes_ += text;
    if (values_ <= most_yaml_values && text_bytes_ <= most_yaml_text) return;
    throw Refusal(
        mark,
        fmt::format("with its anchors and aliases expanded, the file passes the limit of {}",
                    values_ > most_yaml_values ? counted(most_yaml_values, "value") : format_bytes(most_yaml_text)),
        "a configuration has a few thousand values; is it the right file?");
  }

  void check_depth(const YAML::Mark& mark, std::size_t height) const {
    if (open_.size() + height <= deepest) return;
    throw Refusal(mark, fmt::format("lists and maps nest deeper than the limit of {}", deepest),
                  "is it the right file?");
  }

  void open(Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    if (tag != "?" && tag != "!" && tag != fmt::format("{}{}", standard_tag, kind == Kind::map ? "map" : "seq"))
      refuse_tag(mark, tag);
    check_depth(mark, 1);
    spend(mark, 1, 0);
    open_.push_back({{{kind, {}, {}, style == YAML::EmitterStyle::Flow}, 1, 0, 1}, mark, anchor});
  }

  void close() {
    Unfinished last = std::move(open_.back());
    open_.pop_back();
    for (auto& member : last.merged) {
      member.key_offset = YamlNode::elsewhere;
      if (last.keys.insert(member.key).second) last.whole.node.items.push_back(std::move(member));
    }
    if (last.keys.size() > most_keys) {
      throw Refusal(last.start, fmt::format("a map has more keys than the limit of {}", most_keys),
                    "is it the right file?");
    }
    add(std::move(last.whole), last.start, last.anchor, "");
  }

  static void merge(Unfinished& map, YamlNode source, const YAML::Mark& mark) {
    if (source.kind != Kind::list) source = {Kind::list, {}, {source}};
    for (auto& each : source.items) {
      if (each.kind != Kind::map) throw Refusal(mark, "'<<' can merge only maps", "give it the alias of a map");
      std::move(each.items.begin(), each.items.end(), std::back_inserter(map.merged));
    }
  }

  static void begin_member(Unfinished& map, const YAML::Mark& mark, const std::string& key) {
    if (key != "<<" && !map.keys.insert(key).second) {
      throw Refusal(mark, fmt::format("the key '{}' stands twice in one map", excerpt(key, 60)),
                    "keep one, or join the two");
    }
    map.member = YamlNode{Kind::scalar, {}, {}, false, false, key, mark.line + 1, static_cast<std::size_t>(mark.pos)};
  }

  void add(Weighed item, const YAML::Mark& mark, YAML::anchor_t anchor, const std::string& spelling) {
    if (anchor != YAML::NullAnchor) {
      spend(mark, item.values, item.text);
      anchors_[anchor] = item;
    }
    if (open_.empty()) return end_document(std::move(item.node), mark);
    Unfinished& parent = open_.back();
    parent.whole.values += item.values;
    parent.whole.text += item.text;
    parent.whole.height = std::max(parent.whole.height, item.height + 1);
    if (parent.whole.node.kind == Kind::list) return parent.whole.node.items.push_back(std::move(item.node));
    if (!parent.member) {
      if (item.node.kind == Kind::scalar) return begin_member(parent, mark, spelling);
      throw Refusal(mark, "a list or a map stands where a key should", "if this is a template, fill it in first");
    }
    item.node.key = std::move(parent.member->key);
    item.node.line = parent.member->line;
    item.node.key_offset = parent.member->key_offset;
    parent.member.reset();
    if (item.node.key == "<<") return merge(parent, std::move(item.node), mark);
    parent.whole.node.items.push_back(std::move(item.node));
  }

  void end_document(YamlNode node, const YAML::Mark& mark) {
    if (documents_ > 1) {
      throw Refusal(mark, "there is more after the end of the document",
                    "Bridge reads one document; look for a '---' or a wrong indent");
    }
    root_ = std::move(node);
  }

  std::string_view text_;
  YamlNode root_;
  std::vector<Unfinished> open_;
  std::map<YAML::anchor_t, Weighed> anchors_;
  std::size_t values_ = 0;
  std::size_t text_bytes_ = 0;
  int documents_ = 0;
};

}  // namespace

const YamlNode* YamlNode::find(std::string_view name) const {
  if (kind != Kind::map) return nullptr;
  const auto found = std::find_if(items.begin(), items.end(), [&](const YamlNode& item) { return item.key == name; });
  return found == items.end() ? nullptr : &*found;
}

Json YamlNode::json() const {
  if (kind == Kind::scalar) return scalar;
  Json all = kind == Kind::list ? Json::array() : Json::object();
  for (const auto& item : items) {
    if (kind == Kind::list) {
      all.push(item.json());
    } else {
      all.set(item.key, item.json());
    }
  }
  return all;
}

Expected<YamlNode> parse_yaml(std::string_view text, const std::string& path) {
  const auto place = [&](std::ptrdiff_t line) { return fmt::format("{}:{}", path, std::max<std::ptrdiff_t>(line, 1)); };
  // yaml-cpp takes some of these for the end of the file, and others for a sign of UTF-16.
  const auto* const control =
      std::find_if(text.begin(), text.end(), [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; });
  if (control != text.end()) {
    return fail("the file has a control character, so it is not YAML", "save it as UTF-8 text",
                place(std::count(text.begin(), control, '\n') + 1));
  }
  try {
    std::istringstream stream{std::string(text)};
    YAML::Parser parser(stream);
    TreeBuilder builder(text);
    while (parser.HandleNextDocument(builder)) {
    }
    return std::move(builder).root();
  } catch (const Refusal& refusal) {
    return fail(refusal.error.message, refusal.error.hint, place(refusal.line));
  } catch (const YAML::Exception& exception) {
    return fail(fmt::format("this is not valid YAML: {}", excerpt(exception.msg, 120)),
                "look at the indent (spaces, not tabs), colons and brackets here and just above",
                place(exception.mark.line + 1));
  }
}

}  // namespace shunter
