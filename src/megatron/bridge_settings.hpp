#pragma once

#include "megatron/yaml_tree.hpp"

// What Megatron-Bridge's configuration has in it: data/bridge-settings.tsv and data/bridge-presets.yaml.
namespace shunter {

struct BridgeSetting {
  std::string_view key;  ///< "section.name"
  std::string_view type;
  std::string_view default_text;

  [[nodiscard]] std::string_view name() const { return key.substr(key.find('.') + 1); }
  [[nodiscard]] Json default_value() const { return plain_yaml_value(default_text); }
};

const BridgeSetting* find_bridge_setting(std::string_view key);
std::vector<BridgeSetting> bridge_settings_in(std::string_view section);
Strings bridge_names_in(std::string_view section);

/// The top-level keys of a file.
const Strings& bridge_sections();
bool is_bridge_section(std::string_view name);

/// Whether a section can be one of many classes, not all of which the table describes.
bool is_open_bridge_section(std::string_view name);

const Json& bridge_presets();

}  // namespace shunter
