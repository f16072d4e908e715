#include <gtest/gtest.h>

#include "megatron/estimate.hpp"
#include "megatron/layer_pattern.hpp"
#include "megatron_settings.hpp"

namespace shunter {
namespace {

TEST(Gpus, AreFoundInAnyLetterCase) {
  for (const auto name : words("A100 H100 H200 GH200 B200 B300 GB200 GB300 MI250X MI300A MI300X MI355X")) {
    const auto gpu = find_gpu_model(name);
    ASSERT_TRUE(gpu) << name;
    EXPECT_EQ((*gpu)->name, lower(name));
  }
  EXPECT_EQ(find_gpu_model("Mi300A").value()->architecture, "gfx942");
  EXPECT_EQ(find_gpu_model("b300").value()->capability_major, 10);
  EXPECT_EQ(find_gpu_model("mi355").error().hint, "did you mean 'mi355x'?");
  EXPECT_TRUE(contains(find_gpu_model("tpu").error().hint, "gh200"));
}

TEST(Gpus, RowsAgreeWithThemselves) {
  using enum MatrixPrecision;
  for (const auto& gpu : gpu_models()) {
    EXPECT_GT(gpu.memory_bytes, 30e9) << gpu.name;
    EXPECT_GT(gpu.peak_flops(bf16), gpu.peak_flops(fp32)) << gpu.name;
    EXPECT_EQ(gpu.supports(fp8), gpu.supports_recipe("delayed")) << gpu.name;
    EXPECT_NEAR(gpu.peak_flops(fp8) / gpu.peak_flops(bf16), gpu.supports(fp8) ? 2 : 0, 0.01) << gpu.name;
    EXPECT_TRUE(gpu.supports(fp4) || !gpu.supports_recipe("nvfp4")) << gpu.name;
    EXPECT_EQ(gpu.architecture.starts_with("gfx"), gpu.vendor == "amd") << gpu.name;
  }
}

TEST(Presets, HaveTheirPublishedParameterCounts) {
  ASSERT_EQ(model_presets().size(), 7U);
  for (const auto& preset : model_presets()) {
    const auto estimate = estimate_memory(preset_with(preset.name));
    ASSERT_TRUE(estimate) << preset.name;
    EXPECT_NEAR(estimate->parameters / preset.parameters, 1, 0.002) << preset.name;
    const double active = preset.active_parameters > 0 ? preset.active_parameters : preset.parameters;
    EXPECT_NEAR(estimate->active_parameters / active, 1, 0.02) << preset.name;  // published with two digits
  }
}

TEST(Presets, CountEveryWeightOfTheReleasedFiles) {
  const std::map<std::string, double> counts{{"llama3-8b", 8'030'261'248},       {"llama3-70b", 70'553'706'496},
                                             {"llama3.1-405b", 405'853'388'800}, {"mixtral-8x7b", 46'702'792'704},
                                             {"qwen3-30b-a3b", 30'532'122'624},  {"qwen3-235b-a22b", 235'093'634'560}};
  for (const auto& [name, count] : counts) EXPECT_EQ(estimate_memory(preset_with(name))->parameters, count) << name;
}

std::string named(const std::map<std::string, std::string>& labels) {
  const ModelPreset* preset = preset_named_by(labels);
  return preset == nullptr ? "none" : preset->name;
}

TEST(Presets, AreFoundFromLabels) {
  EXPECT_EQ(named({{"model", "Llama-3-8B"}}), "llama3-8b");
  EXPECT_EQ(named({{"family", "llama"}, {"recipe", "llama31_405b"}}), "llama3.1-405b");
  EXPECT_EQ(named({{"family", "llama"}, {"size", "70b"}}), "llama3-70b");
  EXPECT_EQ(named({{"family", "llama"}, {"recipe", "fast"}, {"size", "8b"}}), "llama3-8b");
  EXPECT_EQ(named({{"model", "mixtral"}, {"size", "8x7B"}}), "mixtral-8x7b");
  EXPECT_EQ(named({{"family", "deepseek"}, {"recipe", "v3"}}), "deepseek-v3");
  EXPECT_EQ(named({{"family", "llama"}, {"model", "llama2-70b"}, {"size", "70b"}}), "none");
  EXPECT_EQ(named({{"family", "llama"}}), "none");
  EXPECT_EQ(named({}), "none");
  EXPECT_EQ(find_model_preset("lama3-8b").error().hint, "did you mean 'llama3-8b'?");
}

std::string differences(std::string_view name, MegatronSettings settings) {
  Strings messages;
  for (const auto& difference : differences_from(*find_model_preset(name).value(), preset_with(name, settings)))
    messages.push_back(difference.message);
  return join(messages, "; ");
}

TEST(Presets, ShowWhereAConfigurationIsAnotherModel) {
  EXPECT_EQ(differences("llama3-8b", {{"swiglu", false}}), "--swiglu is missing");
  EXPECT_EQ(differences("llama3-8b", {{"num_layers", 24}, {"vocab_size", 32000}}),
            "--num-layers is 24, not 32; --vocab-size is 32000, not 128256");
  EXPECT_EQ(differences("llama3-8b", {{"add_bias_linear", true}, {"add_qkv_bias", true}}),
            "--disable-bias-linear is missing");
  EXPECT_EQ(differences("llama3-70b", {{"num_experts", 8}}), "--num-experts is not part of it");
  EXPECT_EQ(differences("deepseek-v3", {{"moe_layer_freq", 1}}), "--moe-layer-freq gives 61 layers experts, not 58");
  EXPECT_EQ(differences("deepseek-v3", {{"q_lora_rank", {}}}), "--q-lora-rank 1536 is missing");
}

TEST(Presets, AllowWhatLeavesTheModelTheSame) {
  for (const auto& preset : model_presets())
    EXPECT_EQ(differences(preset.name, {{"seq_length", 128}, {"rotary_base", 1}, {"vocab_size", {}}}), "");
  EXPECT_EQ(differences("llama3-8b", {{"vocab_size", 131072}}), "");
  EXPECT_EQ(differences("mixtral-8x7b", {{"moe_ffn_hidden_size", {}}}), "");
  EXPECT_EQ(differences("qwen3-30b-a3b", {{"ffn_hidden_size", 1}}), "");
}

TEST(LayerPatterns, AreWrittenOut) {
  EXPECT_EQ(layer_switches("([0]*2 + [1, 0]*2)"), (std::vector<bool>{false, false, true, false, true, false}));
  EXPECT_EQ(layer_switches(*Json::parse("[0, 1]")), (std::vector<bool>{false, true}));
  EXPECT_EQ(layer_switches("2*[0]+[1]*(1+1)"), (std::vector<bool>{false, false, true, true}));
  EXPECT_EQ(layout_stages(*Json::parse(R"([["Embedding", "Decoder"], ["loss"]])")), (Strings{"Et", "L"}));
  EXPECT_EQ(layout_stages("Et*3|(t,t|)*2mL"), (Strings{"Ettt", "tt", "tt", "mL"}));
  for (const auto broken : words("t*99999999999999999999 ((t*9999)*9999)*9999 (t t) t* *"))
    EXPECT_EQ(layout_stages(broken), Strings()) << broken;
}

}  // namespace
}  // namespace shunter
