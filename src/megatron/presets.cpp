#include "megatron/presets.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/embedded.hpp"
#include "megatron/layer_pattern.hpp"
#include "rules/toml_file.hpp"

namespace shunter {
namespace {

ModelPreset read_preset(const EmbeddedFile& file) {
  ModelPreset preset;
  preset.name = file.path.substr(0, file.path.rfind('.'));
  for (auto& entry : parse_toml(file.text, std::string(file.path)).value_or(std::vector<TomlEntry>())) {
    if (entry.key == "title") preset.title = entry.value.text;
    if (entry.key == "parameters") preset.parameters = entry.value.json().number();
    if (entry.key == "active_parameters") preset.active_parameters = entry.value.json().number();
    if (entry.key == "names") {
      for (const auto& item : entry.value.items) preset.other_names.push_back(item.text);
    }
    if (const auto dot = entry.key.find('.'); dot != std::string::npos)
      preset.flags.push_back({entry.key.substr(dot + 1), std::move(entry.value)});
  }
  return preset;
}

/// "Llama-3.1_8B" and "llama31-8b" are one name.
std::string letters_and_digits(std::string_view name) {
  std::string plain = lower(name);
  std::erase_if(plain, [](unsigned char c) { return std::isalnum(c) == 0; });
  return plain;
}

const ModelPreset* preset_called(std::string_view name) {
  const std::string wanted = letters_and_digits(name);
  const auto matches = [&](const std::string& known) { return letters_and_digits(known) == wanted; };
  for (const auto& preset : model_presets()) {
    if (matches(preset.name) || std::any_of(preset.other_names.begin(), preset.other_names.end(), matches))
      return &preset;
  }
  return nullptr;
}

std::string dest_of(std::string_view flag) { return replace_all(flag, "-", "_"); }

/// Switches that make another model, whichever way they differ.
constexpr std::array shape_switches{"swiglu",       "group-query-attention", "multi-latent-attention",
                                    "qk-layernorm", "attention-output-gate", "untie-embeddings-and-output-weights",
                                    "add-qkv-bias"};

/// Values that count where the preset has them.
constexpr std::array shape_values{"num-layers",          "hidden-size",   "ffn-hidden-size",
                                  "num-attention-heads", "normalization", "position-embedding-type",
                                  "num-query-groups",    "q-lora-rank",   "kv-lora-rank",
                                  "qk-head-dim",         "v-head-dim",    "qk-pos-emb-head-dim",
                                  "moe-ffn-hidden-size", "kv-channels",   "moe-router-topk"};

/// Sizes of parts that a model has or lacks.
constexpr std::array optional_parts{"num-experts", "moe-shared-expert-intermediate-size", "moe-latent-size"};

std::string shown(const Json& value) { return value.is_numeric() ? format_number(value.number()) : value.text(); }

double expert_layers(const MegatronArgs& args) {
  const auto switches = layer_switches(args["moe_layer_freq"]);
  if (!switches.empty()) return static_cast<double>(std::count(switches.begin(), switches.end(), true));
  return std::ceil(args.number("num_layers") / std::max(1.0, args.number("moe_layer_freq")));
}

}  // namespace

const std::vector<ModelPreset>& model_presets() {
  static const std::vector<ModelPreset> presets = [] {
    const std::vector<EmbeddedFile> files{
#include "data/models.inc"
    };
    std::vector<ModelPreset> all(files.size());
    std::transform(files.begin(), files.end(), all.begin(), read_preset);
    return all;
  }();
  return presets;
}

Expected<const ModelPreset*> find_model_preset(std::string_view name) {
  if (const ModelPreset* preset = preset_called(name)) return preset;
  Strings names;
  for (const auto& preset : model_presets()) names.push_back(preset.name);
  return fail(fmt::format("there is no model preset '{}'", excerpt(name, 40)),
              suggest(lower(name), names, "the presets are " + join(names, ", ")));
}

const ModelPreset* preset_named_by(const std::map<std::string, std::string>& labels) {
  const auto label = [&](const char* key) {
    const auto found = labels.find(key);
    return found == labels.end() ? std::string() : letters_and_digits(found->second);
  };
  const std::string family = label("family");
  const std::string size = label("size");
  for (const auto& name : {label("model"), label("recipe")}) {
    if (name.empty()) continue;
    for (const auto& spelling : {name, name + size, family + name}) {
      if (const ModelPreset* preset = preset_called(spelling)) return preset;
    }
    // It names another member of the family, such as llama2-70b.
    if (name != family && name.starts_with(family) && !family.empty()) return nullptr;
  }
  return preset_called(family + size);
}

MegatronArgs preset_args(const ModelPreset& preset) {
  return MegatronArgs([&preset](std::string_view dest) {
    for (const auto& flag : preset.flags) {
      if (dest_of(flag.name) == dest) return flag.value.json();
      if (flag.name == "disable-bias-linear" && dest == "add_bias_linear") return Json(false);
    }
    return Json();
  });
}

std::vector<PresetDifference> differences_from(const ModelPreset& preset, const MegatronArgs& args) {
  const MegatronArgs published = preset_args(preset);
  std::vector<PresetDifference> differences;
  const auto differs = [&](std::string_view flag, std::string_view how) {
    differences.push_back({fmt::format("--{}", flag), fmt::format("--{} {}", flag, how)});
  };
  const auto compare = [&](std::string_view flag, const Json& given, const Json& wanted) {
    if (given == wanted) return;
    if (given.is_null()) return differs(flag, fmt::format("{} is missing", shown(wanted)));
    differs(flag, wanted.is_null() ? "is not part of it" : fmt::format("is {}, not {}", shown(given), shown(wanted)));
  };

  const bool has_biases = args.flag("add_bias_linear");
  for (const std::string_view flag : shape_switches) {
    const bool wanted = published.flag(dest_of(flag));
    // Megatron turns the one bias on with the others.
    if (args.flag(dest_of(flag)) != wanted && !(has_biases && flag == "add-qkv-bias"))
      differs(flag, wanted ? "is missing" : "is not part of it");
  }
  if (has_biases && published["add_bias_linear"] == Json(false)) differs("disable-bias-linear", "is missing");
  for (const std::string_view flag : shape_values) {
    const Json wanted = published[dest_of(flag)];
    const bool is_unused = (flag == "kv-channels" && published.flag("multi_latent_attention")) ||
                           (flag == "ffn-hidden-size" && expert_layers(published) == published.number("num_layers") &&
                            published.number("num_experts") > 0);
    if (wanted.is_null() || is_unused) continue;
    const Json given = args[dest_of(flag)];
    compare(flag, given.is_null() && flag == "moe-ffn-hidden-size" ? args["ffn_hidden_size"] : given, wanted);
  }
  for (const std::string_view flag : optional_parts) compare(flag, args[dest_of(flag)], published[dest_of(flag)]);

  const bool both_have_experts = args.number("num_experts") > 0 && published.number("num_experts") > 0;
  if (both_have_experts && args["num_layers"] == published["num_layers"] &&
      expert_layers(args) != expert_layers(published)) {
    differs("moe-layer-freq",
            fmt::format("gives {} layers experts, not {}", expert_layers(args), expert_layers(published)));
  }
  // A tokenizer's own size is not known here, and padding or a few special tokens make no other model.
  constexpr double padding_allowance = 0.03;
  const double vocabulary = args.number("vocab_size", args.number("padded_vocab_size"));
  if (vocabulary > 0 && std::abs(vocabulary / published.number("vocab_size") - 1) > padding_allowance)
    compare("vocab-size", vocabulary, published["vocab_size"]);
  return differences;
}

}  // namespace shunter
