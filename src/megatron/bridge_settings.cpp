#include "megatron/bridge_settings.hpp"

#include <algorithm>

namespace shunter {
namespace {

bool comes_before(const BridgeSetting& setting, std::string_view key) { return setting.key < key; }

const std::vector<BridgeSetting>& all_settings() {
  static const std::vector<BridgeSetting> settings = [] {
    constexpr std::string_view table =
#include "data/bridge-settings.tsv.inc"
        ;
    std::vector<BridgeSetting> rows;
    for (const auto line : split(table, '\n')) {
      const auto fields = split(line, '\t');
      if (fields.size() == 3 && !line.starts_with('#')) rows.push_back({fields[0], fields[1], fields[2]});
    }
    std::sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) { return a.key < b.key; });
    return rows;
  }();
  return settings;
}

}  // namespace

const BridgeSetting* find_bridge_setting(std::string_view key) {
  const auto& all = all_settings();
  const auto found = std::lower_bound(all.begin(), all.end(), key, comes_before);
  return found != all.end() && found->key == key ? &*found : nullptr;
}

std::vector<BridgeSetting> bridge_settings_in(std::string_view section) {
  const auto& all = all_settings();
  // '/' follows '.' in ASCII.
  return {std::lower_bound(all.begin(), all.end(), fmt::format("{}.", section), comes_before),
          std::lower_bound(all.begin(), all.end(), fmt::format("{}/", section), comes_before)};
}

Strings bridge_names_in(std::string_view section) {
  Strings names;
  for (const auto& setting : bridge_settings_in(section)) names.emplace_back(setting.name());
  return names;
}

const Strings& bridge_sections() {
  static const auto names = words(
      "model optimizer ddp dist train validation scheduler dataset tokenizer checkpoint logger rng mixed_precision "
      "comm_overlap env_vars peft profiling rerun_state_machine ft straggler nvrx_straggler tensor_inspect "
      "inprocess_restart optimizer_config_override_provider");
  static const Strings sections(names.begin(), names.end());
  return sections;
}

bool is_bridge_section(std::string_view name) { return is_among(name, bridge_sections()); }

bool is_open_bridge_section(std::string_view name) {
  return name == "model" || name == "dataset" || name == "peft" || name == "env_vars" ||
         name == "optimizer_config_override_provider";
}

const Json& bridge_presets() {
  constexpr std::string_view text =
#include "data/bridge-presets.yaml.inc"
      ;
  static const Json presets = parse_yaml(text, "bridge-presets.yaml").value_or(YamlNode()).json();
  return presets;
}

}  // namespace shunter
