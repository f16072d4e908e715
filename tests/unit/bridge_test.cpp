#include "megatron/bridge.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/files.hpp"
#include "megatron/bridge_facts.hpp"
#include "megatron/gpus.hpp"
#include "rules/expression.hpp"

namespace shunter {
namespace {

const std::string reuse = "reuse_grad_buf_for_mxfp8_param_ag";

std::string test_file(std::string_view name) {
  return read_text_file(fmt::format("{}/{}", SHUNTER_TEST_DATA, name), largest_yaml_file).value();
}

BridgeChecker& checker() {
  static BridgeChecker shared;
  return shared;
}

CheckReport checked(std::string_view text, const CheckRequest& request = {{}, 8}, BridgeChecker& by = checker()) {
  auto report = by.check_yaml(text, "c.yaml", request);
  EXPECT_TRUE(report) << text << ": " << describe(report.error());
  return report.value_or(CheckReport());
}

Strings rules_of(const CheckReport& report) {
  Strings ids;
  for (const auto& problem : report.problems) ids.push_back(problem.rule);
  return ids;
}

/// "key=value" for each correction, sorted.
Strings changes_of(const CheckReport& report) {
  Strings changes;
  for (const auto& each : report.corrections)
    changes.push_back(fmt::format("{}={}", each.dest, show_value(each.after)));
  std::sort(changes.begin(), changes.end());
  return changes;
}

bool has(const Strings& texts, const std::string& text) { return std::count(texts.begin(), texts.end(), text) > 0; }

/// What the rules themselves do to a file, routine ones too.
RuleOutcome outcome_of(const YamlNode& file, BridgeFacts& facts, Evaluator& evaluator) {
  CheckReport ignored;
  EXPECT_TRUE(read_bridge_settings(file, "c.yaml", facts, ignored));
  facts.set("bridge.world_size", 8);
  return apply_rules(bridge_rules(), facts, evaluator).value_or(RuleOutcome());
}

TEST(BridgeRules, EachHasAFileThatTripsIt) {
  const YamlNode trips = parse_yaml(test_file("bridge-trips.yaml"), "bridge-trips.yaml").value();
  const CheckRequest request{{}, 8, "gb200"};
  Evaluator evaluator;
  define_megatron_functions(evaluator);
  define_bridge_functions(evaluator);
  EXPECT_EQ(trips.items.size(), built_in_rules("bridge").size());
  for (const auto& rule : built_in_rules("bridge")) {
    SCOPED_TRACE(rule.id);
    const YamlNode* trip = trips.find(rule.id);
    ASSERT_NE(trip, nullptr);
    BridgeFacts facts(request, find_gpu_model(request.gpu).value());
    const auto valid = validate_rule(rule, facts, evaluator);
    EXPECT_TRUE(valid) << describe(valid.error());
    if (rule.require.empty()) {
      const RuleOutcome outcome = outcome_of(*trip->find("file"), facts, evaluator);
      const YamlNode& gives = trip->find("gives")->items.at(0);
      EXPECT_TRUE(std::any_of(outcome.changes.begin(), outcome.changes.end(),
                              [&](const RuleChange& each) { return each.rule == &rule && each.key == gives.key; }));
      EXPECT_EQ(facts.known_or_default(gives.key).line(), gives.json().line());
      continue;
    }
    const CheckReport report = checked(inline_yaml(trip->find("file")->json()), request);
    EXPECT_TRUE(has(rules_of(report), rule.id)) << join(rules_of(report), " ");
    for (const auto& problem : report.problems) {
      EXPECT_FALSE(contains(problem.message, "cannot be worked with")) << problem.message;
      EXPECT_NE(problem.rule, "bridge.unknown-key") << problem.message;
      if (problem.rule != rule.id) continue;
      EXPECT_FALSE(contains(problem.message + problem.fix, "?")) << problem.message << problem.fix;
      EXPECT_FALSE(problem.flags.empty());
    }
  }
}

TEST(BridgeRules, TheSharedOnesReadOnlySettingsThatBridgeHas) {
  for (const Rule* rule : bridge_rules()) {
    const std::string text = replace_all(fmt::format("{} {}", rule->when, rule->require), "assumed.", "");
    for (const auto& name : names_in_expression(text)) {
      if (name.starts_with("model.") && std::count(name.begin(), name.end(), '.') == 1) {
        EXPECT_NE(find_bridge_setting(name), nullptr) << rule->id << " reads " << name;
      }
    }
  }
}

TEST(BridgeRules, EverySettingAtItsDefaultPassesWithNothingSkipped) {
  const Json own = parse_yaml(R"(
    model: {num_layers: 4, hidden_size: 64, num_attention_heads: 4}
    train: {train_iters: 10, global_batch_size: 8, micro_batch_size: 1}
    dataset: {_target_: m.MockGPTDatasetConfig, seq_length: 1024, reset_position_ids: false,
              reset_attention_mask: false, eod_mask_loss: false}
    tokenizer: {pad_vocab_size: false}
  )",
                              "own.yaml")
                       .value()
                       .json();
  Json file = Json::object();
  for (const auto& section : bridge_sections()) {
    Json settings = Json::object();
    for (const auto& setting : bridge_settings_in(section)) settings.set(setting.name(), setting.default_value());
    settings.merge(own[section]);
    file.set(section,
             section == "peft" || section == "comm_overlap" || section == "mixed_precision" ? Json() : settings);
  }
  const CheckReport report = checked(inline_yaml(file));
  EXPECT_EQ(rules_of(report), Strings());
  EXPECT_EQ(changes_of(report), Strings());
  EXPECT_EQ(report.notes, Strings());
}

TEST(BridgeRules, NoSectionAloneAtItsDefaultsIsRejected) {
  const Strings required{"model.num_layers",       "model.hidden_size",       "model.num_attention_heads",
                         "train.micro_batch_size", "train.global_batch_size", "dataset.seq_length"};
  for (const auto& section : bridge_sections()) {
    Json settings = Json::object();
    for (const auto& setting : bridge_settings_in(section)) {
      if (!has(required, std::string(setting.key)) && setting.default_text != "~")
        settings.set(setting.name(), setting.default_value());
    }
    EXPECT_EQ(rules_of(checked(inline_yaml(Json::object({{section, settings}})))), Strings()) << section;
  }
}

TEST(BridgeFsdp, TurnsBufferReuseOffInBothSections) {
  for (const auto* text : {"ddp: {use_megatron_fsdp: true, @: true}", "{dist: {use_megatron_fsdp: yes}, ddp: {@: on}}",
                           "{dist: {use_megatron_fsdp: true}, optimizer: {@: true}}",
                           "{ddp: {use_megatron_fsdp: true}, mixed_precision: bf16-with-mxfp8-mixed}",
                           "{ddp: {use_megatron_fsdp: true, @: true}, mixed_precision: {bf16: true}}"}) {
    const CheckReport report = checked(replace_all(text, "@", reuse));
    EXPECT_EQ(rules_of(report), Strings()) << text;
    for (const auto* section : {"ddp", "optimizer"})
      EXPECT_TRUE(has(changes_of(report), fmt::format("{}.{}=false", section, reuse))) << text;
    EXPECT_TRUE(std::any_of(report.corrections.begin(), report.corrections.end(),
                            [](const CheckCorrection& each) { return each.is_given && each.dest.ends_with(reuse); }));
  }
}

TEST(BridgeFsdp, LeavesBufferReuseAloneWhenOff) {
  EXPECT_EQ(changes_of(checked(fmt::format("ddp: {{{}: true, fp8_param_gather: true}}", reuse))), Strings());
  EXPECT_EQ(changes_of(checked("mixed_precision: bf16_with_mxfp8_mixed")), Strings());
}

TEST(BridgeFsdp, TheCallersEnvironmentBeatsEnvVars) {
  const auto* const text = "{ddp: {use_megatron_fsdp: true}, env_vars: {CUDA_DEVICE_MAX_CONNECTIONS: 1}}";
  const Environment eight({"CUDA_DEVICE_MAX_CONNECTIONS=8"});
  EXPECT_FALSE(checked(text, {{}, 8, "", &eight}).is_rejected());
  EXPECT_EQ(checked(text).problems.at(0).flags, (Strings{"CUDA_DEVICE_MAX_CONNECTIONS", "ddp.use_megatron_fsdp"}));
}

TEST(BridgeFile, ASavedOneIsCorrectedAndMeasured) {
  const CheckReport report = checked(test_file("bridge-run-config.yaml"), {{}, 16, "b200"});
  EXPECT_EQ(rules_of(report), Strings());
  EXPECT_EQ(changes_of(report), (Strings{"ddp.average_in_collective=false", "ddp." + reuse + "=false",
                                         "ddp.use_megatron_fsdp=true", "optimizer." + reuse + "=false"}));
  EXPECT_EQ(report.derived, Json::object({{"data_parallel_size", 16}, {"global_batch_size", 128}}));
  ASSERT_TRUE(report.memory);
  EXPECT_NEAR(report.memory->parameters, 8.03e9, 0.01e9);
}

TEST(BridgeFile, AdviceOnHardwareNamesBridgesKeys) {
  const CheckReport report = checked(test_file("bridge-run-config.yaml"), {{}, 1, "a100"});
  EXPECT_EQ(rules_of(report), (Strings{"gpu-lacks-precision", "will-not-fit"}));
  EXPECT_EQ(report.problems.at(0).flags, Strings{"model.fp8"});
  EXPECT_FALSE(contains(report.problems.at(1).fix, "--"));
  EXPECT_FALSE(checked("model: {num_layers: 4}", {{}, 8, "a100"}).memory);
}

TEST(BridgeFile, SharedRulesJudgeWhatAPartialOneGives) {
  const CheckReport report = checked("model:\n  num_attention_heads: 30\n  tensor_model_parallel_size: 4\n");
  EXPECT_EQ(rules_of(report), Strings{"attention.heads-per-rank"});
  EXPECT_TRUE(contains(report.problems.at(0).message, "model.tensor_model_parallel_size = 4 (line 3)"));
  EXPECT_TRUE(report.notes.at(0).starts_with("Skipped "));
}

TEST(BridgeFile, ARecipeOverridesWhatTheSectionsSay) {
  EXPECT_EQ(changes_of(checked("{mixed_precision: bf16_mixed, model: {fp8: hybrid, params_dtype: float32}}")),
            (Strings{"model.fp8=unset", "model.params_dtype=bf16"}));
  for (const auto& name : bridge_presets()["mixed_precision"].keys())
    EXPECT_EQ(rules_of(checked("mixed_precision: " + name)), Strings()) << name;
}

TEST(BridgeFile, FaultsOfNamesAndTypesComeWithAFix) {
  struct Row {
    const char* text;
    const char* rule;
    const char* fix;
  };
  for (const auto& [text, rule, fix] : std::vector<Row>{
           {"dpp: {}", "unknown-key", "'ddp'"},
           {"ddp: {use_megatron_fspd: true}", "unknown-key", "'use_megatron_fsdp'"},
           {"model: {micro_batch_size: 1}", "unknown-key", "section train"},
           {"ddp.nccl_ub: true", "unknown-key", "does not nest"},
           {"ddp:", "empty-section", "remove it"},
           {"ddp: [1]", "bad-value", "indent"},
           {"optimizer: {lr: '1e-4'}", "bad-value", "without quotes"},
           {"optimizer: {lr: None}", "bad-value", "null"},
           {"model: {hidden_size: 99999999999999999999}", "bad-value", "usable size"},
           {"model: {params_dtype: bfloat61}", "bad-value", "'bfloat16'"},
           {"env_vars: {A: [1]}", "bad-value", "both"},
           {"ddp: {nccl_ub: 'false'}", "odd-value", "without quotes"},
           {"scheduler: {lr_decay_style: cosin}", "odd-value", "'cosine'"},
           {"mixed_precision: bf16_mixd", "precision.recipe", "'bf16_mixed'"},
           {"checkpoint: {pretrained_checkpoint: /proc/no-such-checkpoint}", "missing-file", "correct the path"},
       }) {
    const CheckReport report = checked(text);
    ASSERT_EQ(rules_of(report), Strings{fmt::format("bridge.{}", rule)}) << text;
    EXPECT_TRUE(contains(report.problems[0].fix, fix)) << text << ": " << report.problems[0].fix;
  }
}

TEST(BridgeFile, InterpolationsAreFollowedButNeverCalled) {
  EXPECT_EQ(rules_of(checked("model: {seq_length: 0}\ndataset:\n  seq_length: ${model.seq_length}")),
            (Strings{"bridge.dataset.length", "bridge.startup.sequence-length"}));
  const CheckReport report = checked("train:\n  micro_batch_size: ${oc.env:N}\n  train_iters: ${train.train_iters}");
  EXPECT_EQ(rules_of(report), Strings());
  EXPECT_TRUE(contains(report.notes.at(0), "train.micro_batch_size, train.train_iters"));
}

TEST(BridgeFile, EnumsAndANestedTransformerAreRead) {
  const auto* const text =
      "model:\n  transformer:\n    cuda_graph_impl: local\n    sequence_parallel: true\n"
      "    tensor_model_parallel_size: 1\n    cuda_graph_modules:\n"
      "    - {_target_: m.CudaGraphModule, _call_: true, _args_: [3], _name_: mlp}\n";
  EXPECT_EQ(rules_of(checked(text)), Strings{"bridge.graphs.local"});
  EXPECT_EQ(checker().fix_yaml(text, "c.yaml", {}).value().text,
            replace_all(text, "parallel: true", "parallel: false"));
}

TEST(BridgeFile, UsersAddReplaceDisableAndWaiveRules) {
  BridgeChecker own(parse_rules(R"(
    [[rule]]
    id = "site.logs"
    require = 'logger.log_interval >= 10 and model.vision_width ~= 0'
    because = "Logs are slow."
    [[rule]]
    id = "bridge.startup.seed"
    set = { "rng.seed" = 7 }
    because = "One seed for all."
    [[rule]]
    id = "bridge.unknown-key"
    disable = true
  )",
                                "own.toml")
                        .value());
  const auto* const text = "{logger: {log_interval: 1, typo: 1}, rng: {seed: 0}}";
  EXPECT_EQ(rules_of(checked(text, {}, own)), Strings{"site.logs"});
  EXPECT_EQ(changes_of(checked(text, {}, own)), Strings{"rng.seed=7"});
  EXPECT_EQ(rules_of(checked(text, {.flags = {}, .waived = {"site.logs"}}, own)), Strings());
  EXPECT_FALSE(own.check_yaml(text, "c.yaml", {.flags = {}, .waived = {"site.log"}}));

  BridgeChecker misspelt(parse_rules("[[rule]]\nid='x'\nrequire='ddp.ncl_ub'\nbecause='y'", "own.toml").value());
  EXPECT_EQ(misspelt.check_yaml(text, "c.yaml", {}).error().hint, "did you mean 'nccl_ub'?");
}

TEST(BridgeFix, GoesOnUntilNothingIsLeftToCorrect) {
  const auto* const text =
      "dist: {use_megatron_fsdp: true}\ncomm_overlap: {overlap_grad_reduce: true}\n"
      "ddp: {use_distributed_optimizer: false, overlap_grad_reduce: false}\n"
      "mixed_precision: bf16_mixed\nmodel: {params_dtype: fp32}\n";
  const FixedBridgeFile fixed = checker().fix_yaml(text, "c.yaml", {}).value();
  EXPECT_EQ(changes_of(checked(fixed.text, {})), Strings());
  EXPECT_TRUE(contains(fixed.notes.at(1), "ddp.overlap_grad_reduce = true"));
  EXPECT_TRUE(contains(fixed.text, "{params_dtype: {_target_: torch.bfloat16, _call_: false}}"));
}

}  // namespace
}  // namespace shunter
