#include <algorithm>

#include "megatron/bridge_facts.hpp"

// The checks of the objects inside a dataset section. Each gives why Bridge refuses one, or nothing. A member that is
// null may only be absent from an override, so it is a fault only where the map names its class.
namespace shunter {
namespace {

using Reason = std::optional<std::string>;
using Names = std::initializer_list<const char*>;

bool is_blank(const Json& value) { return trim(value.text()).empty(); }
bool is_whole_object(const Json& object) { return !object["_target_"].is_null(); }
bool is_class(const Json& object, std::string_view name) { return object["_target_"].text().ends_with(name); }
bool has(const Json& list, const Json& item) { return std::count(list.items().begin(), list.items().end(), item) > 0; }

Reason blank_member(const Json& object, Names names) {
  for (const auto* name : names) {
    if (!object[name].is_null() && is_blank(object[name])) return fmt::format("its {} must be text, not empty", name);
  }
  return std::nullopt;
}

Reason bad_choice(const Json& object, const char* name, const Strings& choices) {
  if (object[name].is_null() || has(choices, object[name])) return std::nullopt;
  return fmt::format("its {} must be one of {}", name, join(choices, ", "));
}

bool lacks_a_file(const Json& files) {
  if (files.items().empty()) return is_blank(files);
  return std::any_of(files.items().begin(), files.items().end(), lacks_a_file);
}

/// Such as "train[:10%]+test".
Reason split_fault(const Json& preset, const std::string& wanted) {
  for (const auto part : split(wanted, '+')) {
    if (!has(preset["splits"], part.substr(0, part.find('['))))
      return fmt::format("it has no split '{}', only {}", excerpt(part, 40), show_value(preset["splits"]));
  }
  return std::nullopt;
}

Reason preset_fault(const Json& source) {
  const Json& presets = bridge_presets()["hugging_face_datasets"];
  if (auto reason = bad_choice(source, "dataset_name", presets.keys())) return reason;
  if (!source["subset"].is_null() || !source["schema_adapter"].is_null())
    return "a dataset_name brings its own subset and schema_adapter";
  const Json& preset = presets[source["dataset_name"].text()];
  const std::string& needed = preset["needs"].text();
  if (!needed.empty() && is_whole_object(source) && is_blank(source["adapter_kwargs"][needed]))
    return fmt::format("it needs adapter_kwargs.{}", needed);
  return split_fault(preset, source["split"].text());
}

Reason source_fault(const Json& source) {
  if (source.kind() == Json::Kind::array) {
    for (const auto& each : source.items()) {
      if (auto reason = source_fault(each)) return reason;
    }
  }
  if (source.kind() != Json::Kind::object) return std::nullopt;
  const bool is_named = !source["dataset_name"].is_null();
  if (is_named != source["path_or_dataset"].is_null() && (is_named || is_whole_object(source)))
    return "it needs exactly one of dataset_name and path_or_dataset";
  if (auto reason = blank_member(source, {"path_or_dataset", "split"})) return reason;
  const Json& options = source["load_kwargs"];
  if (!options["data_files"].is_null() && lacks_a_file(options["data_files"]))
    return "its load_kwargs.data_files has an empty path";
  if (!options["path"].is_null() || !options["name"].is_null() || !options["split"].is_null())
    return "its load_kwargs may not have path, name or split";
  if (is_named) return preset_fault(source);
  if (!source["subset"].is_null() && lacks_a_file(source["subset"])) return "its subset is empty";
  return bad_choice(source, "schema_adapter", bridge_presets()["schema_adapters"].keys());
}

Reason preprocessing_fault(const Json& config) {
  if (is_class(config, ".ChatSFTPreprocessingConfig"))
    return bad_choice(config, "loss_mode", {"assistant", "last_turn", "full"});
  if (is_class(config, ".PromptCompletionSFTPreprocessingConfig")) {
    if (auto reason = bad_choice(config, "loss_mode", {"completion", "full"})) return reason;
  }
  if (auto reason = blank_member(config, {"prompt_column", "completion_column"})) return reason;
  if (!config["prompt_column"].is_null() && config["prompt_column"] == config["completion_column"])
    return "its prompt_column and completion_column are the same";
  if (const Json& given = config["prompt_template"]; !given.is_null()) {
    const std::string fields = replace_all(given.text(), "{{", "");
    const std::string others = replace_all(fields, "{prompt", "");
    if (fields == others || contains(others, "{")) return "its prompt_template must have {prompt} and no other field";
  }
  for (const auto* name : {"strip_whitespace", "add_bos", "add_sep", "add_eos"}) {
    if (!config[name].is_null() && config[name].kind() != Json::Kind::boolean)
      return fmt::format("its {} must be true or false", name);
  }
  return bad_choice(config, "truncation_method", {"left", "right"});
}

Reason task_encoder_fault(const Json& encoder) {
  if (auto reason = blank_member(encoder, {"hf_processor_path", "hf_processor_revision"})) return reason;
  const Json& keys = encoder["visual_keys"];
  if (!keys.is_null() && lacks_a_file(keys)) return "its visual_keys must name at least one key";
  if (is_class(encoder, ".NemotronOmniEnergonTaskEncoderConfig") && !keys.is_null() && keys != Strings{"pixel_values"})
    return "its visual_keys must be just pixel_values";
  if (is_class(encoder, ".HFEnergonTaskEncoderConfig")) return std::nullopt;
  for (const auto name : words("temporal_patch_size spatial_merge_size patch_size min_pixels max_pixels max_num_images "
                               "max_num_frames max_visual_tokens max_audio_duration num_mel_bins video_nframes "
                               "video_fps patch_dim")) {
    if (encoder[name].is_numeric() && encoder[name].number() <= 0) return fmt::format("its {} must be positive", name);
  }
  return std::nullopt;
}

Evaluator::Function of_one_value(Reason (*check)(const Json&)) {
  return [check](const std::vector<Json>& values) { return values.empty() ? Json() : Json(check(values[0])); };
}

}  // namespace

void define_bridge_functions(Evaluator& evaluator) {
  evaluator.define("keys_of",
                   [](const std::vector<Json>& values) { return Json(values.empty() ? Strings() : values[0].keys()); });
  evaluator.define("source_fault", of_one_value(source_fault));
  evaluator.define("preprocessing_fault", of_one_value(preprocessing_fault));
  evaluator.define("task_encoder_fault", of_one_value(task_encoder_fault));
}

}  // namespace shunter
