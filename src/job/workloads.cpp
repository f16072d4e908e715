#include "job/workloads.hpp"

#include "base/embedded.hpp"
#include "job/layers.hpp"
#include "megatron/gpus.hpp"
#include "megatron/presets.hpp"

namespace shunter {
namespace {

constexpr std::string_view flags_table = "megatron.flags.";

/// They come before the job's own keys, so that of two spellings of a flag Megatron takes the job's.
constexpr int first_position = -(1 << 20);

Source workload(const std::string& name) {
  const std::vector<EmbeddedFile> files{
#include "data/workloads.inc"
  };
  return parse_job(find_embedded(files, name)->text, name);
}

void add_default(Settings& settings, const std::string& key, Setting setting) {
  if (settings.is_given(key)) return;
  settings.set(key, std::move(setting));
}

void add_defaults(Settings& settings, const Source& defaults, const std::string& because) {
  for (const auto& [key, setting] : defaults.settings)
    add_default(settings, key, {setting.value, Layer::defaults, "default", because, first_position + setting.position});
}

void add_megatron_defaults(Settings& settings) {
  static const Source defaults = workload("megatron.toml");
  add_defaults(settings, defaults, "supplied for Megatron-LM");
  if (settings.text("megatron.flags.log-throughput") == "false" && !settings.is_given("metrics.throughput.pattern"))
    settings.erase("metrics.throughput");
}

}  // namespace

bool is_megatron_job(const Settings& settings) {
  const auto first = settings.all().lower_bound("megatron.");
  return first != settings.all().end() && first->first.starts_with("megatron.");
}

Expected<void> add_workload_defaults(Settings& settings, const std::string& model) {
  if (settings.text("bridge.metrics") == "true") {
    static const Source defaults = workload("bridge.toml");
    add_defaults(settings, defaults, "supplied for Megatron-Bridge");
  }
  if (!is_megatron_job(settings)) return {};
  add_megatron_defaults(settings);
  if (model.empty()) return {};
  SHUNTER_TRY(const ModelPreset* preset, find_model_preset(model));
  for (int position = 2 * first_position; const auto& flag : preset->flags)
    add_default(settings, fmt::format("{}{}", flags_table, flag.name),
                {flag.value, Layer::defaults, "preset " + preset->name, "as in " + preset->title, ++position});
  return {};
}

bool add_mfu_metric(Settings& settings, Facts& facts) {
  const Setting* pattern = settings.find("metrics.throughput.pattern");
  if (pattern == nullptr || pattern->layer != Layer::defaults || settings.is_given("metrics.mfu.pattern") ||
      !is_megatron_job(settings))
    return false;
  const auto value_of = [&](const std::string& key) {
    const Json* value = facts.find(key).value;
    return value != nullptr ? *value : Json();
  };
  const auto gpu = find_gpu_model(value_of("node.gpu").text());
  if (!gpu) return false;
  // From the flags alone, so that `shunter judge` can tell too.
  const MatrixPrecision precision = matrix_precision(MegatronArgs([&](std::string_view dest) {
    const std::string name =
        dest == "fp8" || dest == "fp4" ? fmt::format("{}-format", dest) : replace_all(dest, "_", "-");
    const Json value = value_of(fmt::format("{}{}", flags_table, name));
    return value == Json(false) ? Json() : value;
  }));
  const double peak_flops = (*gpu)->peak_flops(precision);
  if (peak_flops == 0) return false;
  const std::string because = fmt::format("a share of the dense {} peak of {}", name_of(precision), (*gpu)->name);
  const auto add = [&](std::string_view key, Value value) {
    add_default(settings, fmt::format("metrics.mfu.{}", key),
                {std::move(value), Layer::defaults, "default", because, -1});
  };
  add("pattern", pattern->value);
  add("skip", settings.find("metrics.throughput.skip")->value);
  add("unit", Value::of_text("%"));
  add("scale", {Value::Kind::number, fmt::format("{:.6g}", 100 * 1e12 / peak_flops)});
  return true;
}

std::vector<LateText> megatron_flags(const Case& resolved) {
  std::vector<LateText> words;
  for (const auto& name : resolved.settings.names_under(flags_table)) {
    const std::string key = fmt::format("{}{}", flags_table, name);
    const Value& value = resolved.settings.find(key)->value;
    const bool is_switch = value.kind == Value::Kind::boolean;
    if (is_switch && value.text == "false") continue;
    auto values = is_switch ? std::vector<LateText>{} : resolved.late_texts(key);
    // argparse would take a value such as -1e-3 for an option.
    const bool must_join = value.is_scalar() && value.text.starts_with('-');
    words.emplace_back(fmt::format("--{}{}", name, must_join ? "=" : ""));
    if (must_join) {
      words.back().add(values.front());
    } else {
      words.insert(words.end(), values.begin(), values.end());
    }
  }
  return words;
}

}  // namespace shunter
