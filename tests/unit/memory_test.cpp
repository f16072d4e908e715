#include "report/memory.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "megatron_settings.hpp"

namespace shunter {
namespace {

constexpr double llama_parameters = 8'030'261'248;
constexpr double stream = 2.0 * 8192 * 4096;  // bytes between two of its layers

MemoryEstimate estimate(std::string_view preset, MegatronSettings settings = {}) {
  return estimate_memory(preset_with(preset, {{"world_size", 8}, {"global_batch_size", 64}}, settings)).value();
}
StageMemory llama(MegatronSettings settings = {}) { return estimate("llama3-8b", settings).stages.front(); }
double state(const StageMemory& stage) {
  return (stage.weights + stage.gradients + stage.optimizer) / llama_parameters;
}

/// Bytes that one more layer keeps.
double layer_bytes(MegatronSettings settings = {}, std::string_view preset = "llama3-8b") {
  const auto activations = [&](int layers) {
    const MegatronArgs args = preset_with(preset, {{"num_layers", layers}, {"moe_layer_freq", 1}}, settings);
    return estimate_memory(args).value().stages.front().activations;
  };
  return activations(9) - activations(8);
}

std::vector<int> stage_layers(MegatronSettings settings) {
  std::vector<int> layers;
  for (const auto& stage : estimate("llama3-8b", settings).stages) layers.push_back(stage.layers);
  return layers;
}

TEST(Memory, StateTakesTheBytesThatMegatronDocuments) {
  EXPECT_DOUBLE_EQ(state(llama()), 18);
  EXPECT_DOUBLE_EQ(state(llama({{"use_distributed_optimizer", true}})), 6 + 12.0 / 8);
  EXPECT_DOUBLE_EQ(state(llama({{"use_distributed_optimizer", true}, {"context_parallel_size", 2}})), 6 + 12.0 / 8);
  EXPECT_DOUBLE_EQ(state(llama({{"use_distributed_optimizer", true}, {"num_distributed_optimizer_instances", 2}})), 9);
  EXPECT_DOUBLE_EQ(state(llama({{"bf16", false}})), 16);
  EXPECT_DOUBLE_EQ(state(llama({{"bf16", false}, {"fp16", true}, {"seq_length", 8}})), 20);
  EXPECT_DOUBLE_EQ(state(llama({{"use_precision_aware_optimizer", true}, {"exp_avg_dtype", "torch.bfloat16"}})), 14);
  EXPECT_DOUBLE_EQ(state(llama({{"optimizer_cpu_offload", true}, {"optimizer_offload_fraction", 0.5}})), 12);
  EXPECT_NEAR(state(llama({{"tensor_model_parallel_size", 2}})), 9, 0.01);
}

TEST(Memory, FsdpShardsOneMoreKindOfStateAtEachLevel) {
  const auto sharded = [](const char* strategy) {
    return llama({{"use_megatron_fsdp", true}, {"data_parallel_sharding_strategy", strategy}});
  };
  const double whole = 2 * 218'112'000.0 + 2 * 128256 * 4096;  // two layers and both embeddings
  EXPECT_EQ(sharded("no_shard").total(), llama().total());
  EXPECT_EQ(sharded("optim").gradients, 4 * llama_parameters);
  EXPECT_EQ(sharded("optim_grads").gradients, 4 * (llama_parameters / 8 + whole));
  EXPECT_EQ(sharded("optim_grads").weights, 2 * llama_parameters);
  EXPECT_EQ(sharded("optim_grads_params").weights, 2 * (llama_parameters / 8 + whole));
  EXPECT_EQ(llama({{"use_torch_fsdp2", true}}).total(), sharded("optim_grads_params").total());
}

TEST(Memory, ExpertsAreDividedAndTheirOptimizerHasFewerReplicas) {
  const double experts = 32.0 * 8 * 3 * 4096 * 14336;
  const double others = 46'702'792'704 - experts;
  const auto stage =
      estimate("mixtral-8x7b", {{"expert_model_parallel_size", 4}, {"use_distributed_optimizer", true}}).stages[0];
  EXPECT_EQ(stage.weights, 2 * (others + experts / 4));
  EXPECT_EQ(stage.optimizer, 12 * (others / 8 + experts / 4 / 2));
}

// Korthikanti et al., "Reducing Activation Recomputation in Large Transformer Models", table 2.
TEST(Memory, AGptLayerKeepsWhatThePaperDerives) {
  const auto gpt = [](int tp, bool sequence_parallel, const char* recompute) {
    const double bytes = layer_bytes({{"swiglu", false},
                                      {"group_query_attention", false},
                                      {"ffn_hidden_size", 4 * 4096},
                                      {"attention_dropout", 0.1},
                                      {"hidden_dropout", 0.1},
                                      {"attention_backend", "unfused"},
                                      {"tensor_model_parallel_size", tp},
                                      {"sequence_parallel", sequence_parallel},
                                      {"recompute_granularity", recompute}});
    return bytes / (8192.0 * 4096);
  };
  const double scores = 5.0 * 32 * 8192 / 4096;
  EXPECT_DOUBLE_EQ(gpt(1, false, ""), 34 + scores);
  EXPECT_DOUBLE_EQ(gpt(4, false, ""), 10 + 24.0 / 4 + scores / 4);
  EXPECT_DOUBLE_EQ(gpt(4, true, ""), (34 + scores) / 4);
  EXPECT_DOUBLE_EQ(gpt(4, true, "selective"), 34.0 / 4);
  EXPECT_DOUBLE_EQ(gpt(1, false, "full"), 2);
}

TEST(Memory, EachWayOfSavingActivationsSaves) {
  const double plain = layer_bytes();
  EXPECT_EQ(layer_bytes({{"context_parallel_size", 4}}), plain / 4);
  EXPECT_EQ(layer_bytes({{"micro_batch_size", 3}}), 3 * plain);
  EXPECT_EQ(layer_bytes({{"recompute_granularity", "full"}, {"recompute_num_layers", 2}}), stream / 2);
  EXPECT_EQ(layer_bytes({{"recompute_granularity", "full"}, {"recompute_method", "block"}}), plain);
  EXPECT_EQ(layer_bytes({{"recompute_granularity", "selective"}, {"recompute_modules", Strings{"mlp"}}}),
            plain - stream - 2.0 * 8192 * 3 * 14336);
  EXPECT_EQ(layer_bytes({{"cpu_offloading_num_layers", 9}}), 0);
  EXPECT_LT(layer_bytes({{"fp8", "hybrid"}}), plain);
  EXPECT_LT(layer_bytes({{"fp4", "e2m1"}}), layer_bytes({{"fp8", "hybrid"}}));

  const double latent = layer_bytes({}, "deepseek-v3");
  const auto without = [](const char* module) {
    return layer_bytes({{"recompute_granularity", "selective"}, {"recompute_modules", Strings{module}}}, "deepseek-v3");
  };
  EXPECT_EQ(latent - without("mla_up_proj"), 2.0 * 4096 * (128 * (192 + 192 + 128) + 1536 + 512));
  EXPECT_EQ(latent - without("moe_act"), 2.0 * 4096 * 8 * 2048);
  EXPECT_EQ(
      latent - layer_bytes({{"fine_grained_activation_offloading", true}, {"offload_modules", Strings{"expert_fc1"}}},
                           "deepseek-v3"),
      2.0 * 4096 * 8 * 7168);
}

TEST(Memory, Fp8KeepsMoreWeightsUnlessOnlyTheyAreGathered) {
  EXPECT_GT(llama({{"fp8", "hybrid"}}).weights, 1.8 * llama().weights);
  EXPECT_EQ(llama({{"fp8", "hybrid"}, {"fp8_param_gather", true}}).weights, llama().weights);
}

TEST(Memory, EarlyStagesHoldMoreMicroBatches) {
  const double chunk = 8 * layer_bytes() + stream;
  const auto stages = estimate("llama3-8b", {{"pipeline_model_parallel_size", 4}}).stages;
  EXPECT_EQ(stages[0].activations - stages[1].activations, chunk);
  EXPECT_EQ(stages[1].activations - stages[2].activations, chunk);
  const auto few = estimate("llama3-8b", {{"pipeline_model_parallel_size", 4}, {"global_batch_size", 4}}).stages;
  EXPECT_EQ(few[0].activations, stages[2].activations);

  // The first of four stages with two chunks each starts eleven chunks before it finishes one.
  const auto interleaved = llama({{"pipeline_model_parallel_size", 4}, {"virtual_pipeline_model_parallel_size", 2}});
  EXPECT_EQ(interleaved.activations - stages[0].activations, 11 * (4 * layer_bytes() + stream) - 4 * chunk);
}

TEST(Memory, LayersGoToTheStagesThatMegatronChooses) {
  using Layers = std::vector<int>;
  EXPECT_EQ(stage_layers({{"pipeline_model_parallel_size", 4}, {"decoder_last_pipeline_num_layers", 2}}),
            (Layers{10, 10, 10, 2}));
  EXPECT_EQ(stage_layers({{"pipeline_model_parallel_size", 4},
                          {"num_layers", 30},
                          {"virtual_pipeline_model_parallel_size", 2},
                          {"account_for_embedding_in_pipeline_split", true},
                          {"account_for_loss_in_pipeline_split", true}}),
            (Layers{7, 8, 8, 7}));
  EXPECT_EQ(stage_layers({{"pipeline_model_parallel_size", 2}, {"pipeline_model_parallel_layout", "Et*3|(t*14|)*2tL"}}),
            (Layers{17, 15}));
  EXPECT_EQ(stage_layers({{"pipeline_model_parallel_size", 2}, {"hybrid_layer_pattern", "M-M|*-"}}), (Layers{3, 2}));
}

TEST(Memory, ATiedEmbeddingIsHeldTwiceAndCountedOnce) {
  const auto tied =
      estimate("llama3-8b", {{"pipeline_model_parallel_size", 2}, {"untie_embeddings_and_output_weights", false}});
  EXPECT_EQ(tied.parameters, llama_parameters - 128256.0 * 4096);
  EXPECT_EQ(tied.stages[0].weights + tied.stages[1].weights, 2 * llama_parameters);
}

TEST(Memory, FlopsAreSixForEachWeightAndTokenPlusAttention) {
  const double weights = llama_parameters - 128256.0 * 4096 - 65 * 4096;  // without the lookup and the norms
  const double flops = 64 * 8192 * (6 * weights + 6.0 * 32 * 8192 * 4096);
  EXPECT_EQ(estimate("llama3-8b").flops_per_step, flops);
  EXPECT_EQ(
      estimate("llama3-8b", {{"pipeline_model_parallel_size", 4}, {"recompute_granularity", "full"}}).flops_per_step,
      flops);
}

TEST(Memory, AnUnknownVocabularyIsSaidToBeAssumed) {
  EXPECT_EQ(estimate("llama3-8b").notes, Strings());
  const auto assumed = estimate("llama3-8b", {{"vocab_size", {}}, {"tokenizer_type", "GPT2BPETokenizer"}});
  EXPECT_EQ(assumed.parameters, llama_parameters - 2.0 * (128256 - 50304) * 4096);
  EXPECT_TRUE(contains(assumed.notes.at(0), "50257"));
}

TEST(Memory, AbsurdSizesGiveAReasonOrAFiniteAnswer) {
  EXPECT_EQ(estimate_memory(preset_with("llama3-8b", {{"hidden_size", -1}})).error().message, "--hidden-size is -1");
  const std::vector<Json> sizes{0, -1, 3, 1000, 1 << 30, std::int64_t{1} << 59, 1e300, std::nan(""), "text", Json()};
  for (const auto dest : words(
           "num_layers hidden_size num_attention_heads seq_length micro_batch_size global_batch_size world_size "
           "tensor_model_parallel_size pipeline_model_parallel_size virtual_pipeline_model_parallel_size vocab_size "
           "context_parallel_size expert_model_parallel_size num_experts moe_router_topk moe_layer_freq mtp_num_layers "
           "decoder_first_pipeline_num_layers microbatch_group_size_per_vp_stage recompute_num_layers "
           "hybrid_layer_pattern pipeline_model_parallel_layout num_distributed_optimizer_instances")) {
    for (const Json& size : sizes) {
      const auto result = estimate_memory(preset_with("mixtral-8x7b",
                                                      {{"pipeline_model_parallel_size", 2},
                                                       {"virtual_pipeline_model_parallel_size", 2},
                                                       {"recompute_granularity", "full"}},
                                                      {{dest, size}}));
      if (!result) continue;
      EXPECT_TRUE(std::isfinite(result->peak_bytes()) && result->peak_bytes() > 0) << dest << size.line();
      EXPECT_GT(memory_json(*result)["peak_bytes"].number(), 0) << dest << size.line();
      for (const auto text = memory_text(*result, nullptr); const auto line : split(text, '\n'))
        EXPECT_LE(line.size(), 80U) << line;
    }
  }
}

std::string warnings(std::string_view gpu, MegatronSettings settings) {
  const auto args = preset_with("llama3-8b", {{"world_size", 8}, {"use_distributed_optimizer", true}}, settings);
  Strings ids;
  for (const auto& warning : hardware_warnings(args, *find_gpu_model(gpu).value()))
    ids.push_back(fmt::format("{} {}", warning.id, warning.flags.at(0)));
  return join(ids, "; ");
}

TEST(HardwareAdvice, NamesThePrecisionThatTheGpuLacks) {
  EXPECT_EQ(warnings("a100", {{"fp8", "hybrid"}, {"num_layers", 2}}), "gpu-lacks-precision --fp8-format");
  EXPECT_EQ(warnings("h200", {{"fp8", "e4m3"}, {"fp8_recipe", "mxfp8"}}), "gpu-lacks-precision --fp8-recipe");
  EXPECT_EQ(warnings("mi300x", {{"fp4", "e2m1"}}), "gpu-lacks-precision --fp4-format");
  EXPECT_EQ(warnings("mi355x", {{"fp4", "e2m1"}, {"fp4_recipe", "nvfp4"}}), "gpu-lacks-precision --fp4-recipe");
  EXPECT_EQ(warnings("b300", {{"fp4", "e2m1"}, {"fp4_recipe", "nvfp4"}}), "");
  EXPECT_EQ(warnings("h200", {{"fp8_recipe", "mxfp8"}}), "");  // a recipe alone does nothing
}

TEST(HardwareAdvice, NamesWhatWouldShrinkTheLargerPart) {
  EXPECT_EQ(warnings("h200", {}), "");
  EXPECT_EQ(warnings("h200", {{"micro_batch_size", 4}}), "will-not-fit --micro-batch-size");
  EXPECT_EQ(warnings("h200", {{"use_distributed_optimizer", false}}), "will-not-fit --use-distributed-optimizer");
  EXPECT_EQ(warnings("gh200", {{"num_layers", 30}}), "may-not-fit --pipeline-model-parallel-size");
}

Expected<std::vector<SuggestedLayout>> suggestions(std::string_view preset, int world, const LayoutCheck& passes) {
  const Strings flags{"--tensor-model-parallel-size=7", "--bf16", "--micro-batch-size", "64", "--lr", "-1"};
  const auto args = preset_with(preset, {{"world_size", world}, {"global_batch_size", 64}, {"seq_length", 2048}});
  return suggest_layouts(args, flags, *find_gpu_model("h100").value(), passes);
}

TEST(Suggestions, FitAndPassAndComeFastestFirst) {
  const auto passes = [](const Strings& flags, bool one_connection) {
    const std::string line = join(flags, " ");
    return !contains(line, "--context") && (one_connection || contains(line, "--tensor-model-parallel-size 1"));
  };
  const auto layouts = suggestions("llama3-8b", 8, passes).value();
  ASSERT_GT(layouts.size(), 3U);
  double slowest = 1;
  for (const auto& each : layouts) {
    EXPECT_EQ(each.layout.cp, 1);
    EXPECT_EQ(each.needs_one_connection, each.layout.tp > 1);
    EXPECT_LT(each.peak_bytes, 0.9 * 80 * (1 << 30));
    EXPECT_GE(each.relative_time, slowest);
    EXPECT_EQ(join(each.command_line, " "), "--bf16 --lr -1 " + join(each.flags, " "));
    slowest = each.relative_time;
  }
  EXPECT_FALSE(layouts.front().recomputes);
  EXPECT_TRUE(contains(layouts_text(layouts, *find_gpu_model("h100").value()), "The order is an estimate"));
}

TEST(Suggestions, TellNothingFitsFromNothingPasses) {
  EXPECT_TRUE(suggestions("llama3.1-405b", 2, [](const Strings&, bool) { return true; })->empty());
  EXPECT_TRUE(
      contains(suggestions("llama3-8b", 4, [](const Strings&, bool) { return false; }).error().message, "rejected"));
}

}  // namespace
}  // namespace shunter
