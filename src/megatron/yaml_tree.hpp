#pragma once

#include "base/json.hpp"

// YAML as plain data, typed as OmegaConf types it. Nothing in it is run, imported or looked up.
namespace shunter {

inline constexpr std::size_t largest_yaml_file = 4 << 20;

/// With all that aliases copy; and again for what interpolations copy.
inline constexpr std::size_t most_yaml_values = 50'000;
inline constexpr std::size_t most_yaml_text = 4 << 20;

struct YamlNode {
  enum class Kind { scalar, list, map };
  static constexpr std::size_t elsewhere = std::string::npos;

  Kind kind = Kind::scalar;
  Json scalar{};
  std::vector<YamlNode> items{};  ///< of a list or a map, with aliases and merge keys written out
  bool is_flow = false;           ///< in brackets or braces
  bool is_alias = false;

  // Of a member of a map.
  std::string key{};
  int line = 0;
  std::size_t key_offset = elsewhere;  ///< in the text; `elsewhere` if a merge key brought it

  [[nodiscard]] bool is_null() const { return kind == Kind::scalar && scalar.is_null(); }
  [[nodiscard]] const YamlNode* find(std::string_view name) const;
  [[nodiscard]] Json json() const;
};

/// One document, within the limits on size and nesting. `path` names it in errors.
Expected<YamlNode> parse_yaml(std::string_view text, const std::string& path);

/// What a scalar without quotes or a tag stands for.
Json plain_yaml_value(std::string_view text);

/// A value on one line, as any YAML 1.1 reader would read it back.
std::string inline_yaml(const Json& value);

/// The offset after the quoted scalar that opens at `start`; npos if it never closes.
std::size_t end_of_quoted_yaml(std::string_view text, std::size_t start);

/// Gives the member at `path` a value, adding it and the maps above it if need be.
struct YamlEdit {
  Strings path;
  Json value;
};

struct EditedYaml {
  std::string text;
  bool keeps_layout = true;  ///< false if it had to be written afresh, without its comments and aliases
};

/// The result is read back, and holds exactly the old values with the edits made.
Expected<EditedYaml> edit_yaml(std::string_view text, const std::vector<YamlEdit>& edits, const std::string& path);

}  // namespace shunter
