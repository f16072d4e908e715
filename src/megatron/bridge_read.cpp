#include <algorithm>

#include "megatron/bridge_facts.hpp"

namespace shunter {
namespace {

using Kind = YamlNode::Kind;

/// Nobody reads more warnings than this, and finding the nearest name is slow.
constexpr std::size_t most_unknown_keys = 30;
constexpr std::size_t most_searches = 100;

bool has_interpolation(const YamlNode& node) {
  return contains(node.scalar.text(), "${") || std::any_of(node.items.begin(), node.items.end(), has_interpolation);
}

/// What bridge.dataset is for a section: by its class or, in an override, by a key that only one class has.
Json dataset_kind(const YamlNode& section) {
  const Json& kinds = bridge_presets()["datasets"];
  const YamlNode* target = section.find("_target_");
  for (const auto& kind : kinds.keys()) {
    for (const auto& sign : kinds[kind][target != nullptr ? "classes" : "keys"].items()) {
      if (target != nullptr ? target->scalar.text().ends_with("." + sign.text()) : section.find(sign.text()) != nullptr)
        return kind;
    }
  }
  return target != nullptr ? Json("other") : Json();
}

class SettingsReader {
 public:
  SettingsReader(const YamlNode& root, BridgeFacts& facts, CheckReport& report)
      : root_(root), facts_(facts), report_(report) {}

  /// Returns the line at which interpolations passed the limits, if they did.
  std::optional<int> read() {
    for (const auto* key : {"bridge.has_comm_overlap", "bridge.has_peft"}) facts_.set(key, false);
    facts_.set("bridge.dataset", {});
    for (const auto& member : root_.items) {
      if (is_bridge_section(member.key)) {
        read_section(member);
      } else if (!member.key.starts_with('_')) {
        warn_of_section(member);
      }
    }
    note("Not checked, as they depend on an interpolation", unresolved_);
    if (root_.find("_target_") == nullptr)
      note("Not checked, as only some of Bridge's classes may have them", foreign_);
    note("Not checked, as there are too many unknown keys", passed_over_);
    return line_past_limits_;
  }

 private:
  void note(std::string_view what, const Strings& keys) {
    if (!keys.empty()) report_.notes.push_back(fmt::format("{}: {}.", what, excerpt(join(keys, ", "), 400)));
  }

  void report(const char* rule, bool is_warning, const std::string& key, const YamlNode& node, std::string_view what,
              std::string fix) {
    const std::string shown = excerpt(key, 100);
    const std::string value = node.kind == Kind::scalar ? " = " + excerpt(inline_yaml(node.scalar), 80) : "";
    report_.problems.push_back({rule,
                                is_warning,
                                {key},
                                fmt::format("{} {}. Here: {}{} (line {}).", shown, what, shown, value, node.line),
                                std::move(fix)});
  }

  void count_copy(const YamlNode& node, int line) {
    copied_text_ += node.key.size() + node.scalar.text().size();
    if (++copied_values_ > most_yaml_values || copied_text_ > most_yaml_text) line_past_limits_ = line;
    for (const auto& item : node.items) count_copy(item, line);
  }

  /// Follows "${section.key}". Null if that leads out of the file or to a resolver, which is never called.
  const YamlNode* resolved(const YamlNode& start) {
    constexpr int most_steps = 8;
    const YamlNode* node = &start;
    for (int step = 0; node != nullptr && step < most_steps && !line_past_limits_; ++step) {
      const std::string_view text = node->scalar.text();
      if (step > 0) count_copy(*node, start.line);
      if (!text.starts_with("${") || !text.ends_with('}')) return node;
      node = &root_;
      for (const auto name : split(text.substr(2, text.size() - 3), '.'))
        node = node != nullptr ? node->find(trim(name)) : nullptr;
    }
    return nullptr;
  }

  void warn_of_section(const YamlNode& member) {
    if (unknown_keys_ == most_unknown_keys) return passed_over_.push_back(member.key);
    ++unknown_keys_;
    const bool is_dotted = is_bridge_section(member.key.substr(0, member.key.find('.')));
    std::string fix = is_dotted ? "a dot does not nest in YAML: put the key on a line of its own under its section"
                                : home_of(member.key);
    if (fix.empty()) fix = suggest(member.key, bridge_sections(), "remove it, unless an alias refers to it");
    report("bridge.unknown-key", true, member.key, member, "is not one of Bridge's sections, so it has no effect", fix);
  }

  static std::string home_of(const std::string& name) {
    for (const auto& section : bridge_sections()) {
      if (find_bridge_setting(fmt::format("{}.{}", section, name)) != nullptr)
        return fmt::format("move it to the section {}", section);
    }
    return {};
  }

  void warn_of_key(const std::string& section, const YamlNode& map, const YamlNode& member) {
    if (section == "env_vars" || member.key.starts_with('_')) return;
    const std::string key = fmt::format("{}.{}", section, member.key);
    const bool is_saved = map.find("_target_") != nullptr;
    if (key == "dataset.sequence_length" && is_saved) return;
    if (unknown_keys_ == most_unknown_keys || (is_open_bridge_section(section) && ++searches_ > most_searches))
      return passed_over_.push_back(key);
    Strings lacking = bridge_names_in(section);
    std::erase_if(lacking, [&](const std::string& name) { return map.find(name) != nullptr; });
    std::string fix = is_saved ? "" : home_of(member.key);
    if (fix.empty()) fix = suggest(member.key, lacking);
    if (fix.empty() && is_open_bridge_section(section)) return foreign_.push_back(key);
    ++unknown_keys_;
    report("bridge.unknown-key", true, key, member, "is not a setting of this version of Bridge",
           fix.empty() ? "remove it, or check its spelling" : fix);
  }

  void read_section(const YamlNode& member) {
    const std::string& section = member.key;
    const YamlNode* node = resolved(member);
    if (node == nullptr) return unresolved_.push_back(section);
    if (node->scalar.text() == "???") return;
    if (node->is_null()) return read_empty_section(member);
    if (section == "mixed_precision" && node->scalar.kind() == Json::Kind::text) return read_recipe(member, *node);
    if (node->kind != Kind::map) {
      return report("bridge.bad-value", false, section, member, "must be a map of settings",
                    "indent its keys under it, each as 'key: value'");
    }
    if (section == "comm_overlap" || section == "peft") facts_.set("bridge.has_" + section, true);
    if (section == "dataset") facts_.set("bridge.dataset", dataset_kind(*node));
    read_members({section}, *node);
  }

  void read_empty_section(const YamlNode& member) {
    static const Strings optional{"mixed_precision", "comm_overlap",   "peft",           "ft",
                                  "straggler",       "nvrx_straggler", "tensor_inspect", "inprocess_restart"};
    if (!is_among(member.key, optional)) {
      if (member.key == "profiling") return;
      return report("bridge.empty-section", true, member.key, member,
                    "is empty, which puts None in place of the recipe's whole section", "remove it, or give it a key");
    }
    if (member.key == "mixed_precision") return;
    for (const auto& setting : bridge_settings_in(member.key))
      facts_.set(setting.key, setting.type == "switch" ? Json(false) : Json());
  }

  void read_recipe(const YamlNode& member, const YamlNode& name) {
    const Json& recipes = bridge_presets()["mixed_precision"];
    const std::string wanted = replace_all(name.scalar.text(), "-", "_");
    const Json& recipe = recipes[wanted];
    if (recipe.is_null()) {
      return report("bridge.precision.recipe", false, member.key, member, "names no recipe of Bridge's",
                    suggest(wanted, recipes.keys(), "the recipes are " + join(recipes.keys(), ", ")));
    }
    for (const auto& setting : bridge_settings_in(member.key)) {
      const Json& own = recipe[setting.name()];
      facts_.entries[std::string(setting.key)] = {own.is_null() ? setting.default_value() : own, {}, {}, member.line};
    }
  }

  void read_members(const Strings& path, const YamlNode& map) {
    const std::string& section = path.front();
    for (const auto& member : map.items) {
      Strings member_path = path;
      member_path.push_back(member.key);
      // GPTModelConfig and HybridModelConfig hold most settings one level down, and answer for them.
      if (member_path == Strings{"model", "transformer"} && member.kind == Kind::map) {
        facts_.entries["model.transformer"].path = member_path;
        read_members(member_path, member);
        continue;
      }
      const std::string key = fmt::format("{}.{}", section, member.key);
      if (find_bridge_setting(key) == nullptr || key == "dataset.sequence_length") warn_of_key(section, map, member);
      if (member.scalar.text() == "???") continue;
      const auto value = value_of(key, member);
      facts_.entries[key] = {value, value, std::move(member_path), member.line};
    }
  }

  std::optional<Json> value_of(const std::string& key, const YamlNode& member) {
    const BridgeSetting* setting = find_bridge_setting(key);
    const YamlNode* node = resolved(member);
    // A path with an interpolation in it is still a path.
    if (node == nullptr || (has_interpolation(*node) && (setting == nullptr || setting->type != "text"))) {
      unresolved_.push_back(key);
      return std::nullopt;
    }
    if (key.starts_with("env_vars.") && (member.key.empty() || node->kind != Kind::scalar || node->is_null())) {
      report("bridge.bad-value", false, key, member, "must have a name and one plain value", "give it both");
      return std::nullopt;
    }
    if (setting == nullptr) return node == &member ? node->json() : node->scalar;
    const Json written = node->json();
    // Older versions saved an enum with its number only.
    if (written["_call_"].is_true() && !written["_args_"].is_null() && written["_name_"].is_null()) return std::nullopt;
    auto value = typed_bridge_value(*setting, written);
    if (!value) {
      report("bridge.bad-value", false, key, member, value.error().message, value.error().hint);
      return std::nullopt;
    }
    warn_of_value(*setting, member, written, *value);
    return std::move(*value);
  }

  void warn_of_value(const BridgeSetting& setting, const YamlNode& member, const Json& written, const Json& value) {
    const std::string key(setting.key);
    if (setting.type.starts_with("switch") && !written.text().empty()) {
      report("bridge.odd-value", true, key, member, "is text, and Python takes any text for true",
             "write true or false, without quotes");
    } else if (setting.type == "text" && written.text() == "None") {
      report("bridge.odd-value", true, key, member, "is the text 'None', which is not Python's None", "write null");
    } else if (contains(setting.type, "|") && !value.is_null()) {
      const auto pieces = split(setting.type, '|');
      const Strings choices(pieces.begin(), pieces.end());
      if (is_among(value.text(), choices)) return;
      report("bridge.odd-value", true, key, member, "is not among its choices",
             suggest(value.text(), choices, "the choices are " + join(choices, ", ")));
    }
  }

  const YamlNode& root_;
  BridgeFacts& facts_;
  CheckReport& report_;
  Strings unresolved_;
  Strings foreign_;
  Strings passed_over_;
  std::size_t unknown_keys_ = 0;
  std::size_t searches_ = 0;
  std::size_t copied_values_ = 0;
  std::size_t copied_text_ = 0;
  std::optional<int> line_past_limits_;
};

}  // namespace

Expected<void> read_bridge_settings(const YamlNode& root, const std::string& path, BridgeFacts& facts,
                                    CheckReport& report) {
  const auto may_be_section = [](const YamlNode& member) {
    const std::string name = member.key.substr(0, member.key.find('.'));
    return is_bridge_section(name) || !suggest(name, bridge_sections()).empty();
  };
  if (root.kind != Kind::map || std::none_of(root.items.begin(), root.items.end(), may_be_section)) {
    return fail(root.is_null() ? "the file is empty" : "this is not a Megatron-Bridge configuration",
                "it should have sections such as 'model:', 'train:' and 'ddp:' at its left margin", path);
  }
  if (const auto line = SettingsReader(root, facts, report).read()) {
    return fail(fmt::format("with its interpolations expanded, the file passes the limit of {} or {}",
                            counted(most_yaml_values, "value"), format_bytes(most_yaml_text)),
                "a configuration has a few thousand values; is it the right file?", fmt::format("{}:{}", path, *line));
  }
  return {};
}

}  // namespace shunter
