#pragma once

#include <map>

#include "megatron/args.hpp"
#include "rules/settings.hpp"

namespace shunter {

struct PresetFlag {
  std::string name;  ///< without the dashes in front, as under [megatron.flags]
  Value value;       ///< true stands for the bare flag
};

/// A published model as Megatron's flags, from data/models/NAME.toml.
struct ModelPreset {
  std::string name;
  std::string title;
  double parameters = 0;          ///< as its makers publish it
  double active_parameters = 0;   ///< for one token; 0 for a dense model
  Strings other_names;            ///< by which a job's labels may name it
  std::vector<PresetFlag> flags;  ///< the architecture, then defaults such as the sequence length
};

const std::vector<ModelPreset>& model_presets();

/// By any of its names, whatever the letter case and punctuation. The error suggests the nearest.
Expected<const ModelPreset*> find_model_preset(std::string_view name);

/// The model that a job's labels (model, recipe, family, size) say it is, or null.
const ModelPreset* preset_named_by(const std::map<std::string, std::string>& labels);

/// The settings that the preset's flags alone would give. It refers to the preset.
MegatronArgs preset_args(const ModelPreset& preset);

struct PresetDifference {
  std::string flag;     ///< "--swiglu"
  std::string message;  ///< "--swiglu is missing", "--num-layers is 24, not 32"
};

/// Where a configuration is another model than the preset. Only what changes the work of a step counts.
std::vector<PresetDifference> differences_from(const ModelPreset& preset, const MegatronArgs& args);

}  // namespace shunter
