#include "megatron_check.hpp"

#include <algorithm>

#include "megatron/python_values.hpp"
#include "report/check.hpp"

namespace shunter {
namespace {

using namespace testing_check;

CheckedFlags checked(std::string_view more, std::optional<std::int64_t> world_size = 8) {
  return shared_checker().check(small_model(more, world_size)).value();
}

CheckProblem only_problem(std::string_view more, std::optional<std::int64_t> world_size = 8) {
  const CheckReport report = checked(more, world_size).report;
  EXPECT_EQ(report.problems.size(), 1U) << more << ": " << join(ids_of(report), " ");
  return report.problems.empty() ? CheckProblem() : report.problems.front();
}

Json json(std::string_view text) { return Json::parse(text).value(); }
Rules rules(std::string_view text) { return parse_rules(text, "mine.toml").value(); }

TEST(PythonValues, NumbersAreReadAsPythonReadsThem) {
  EXPECT_EQ(python_int(" +100_000 "), 100000);
  EXPECT_EQ(python_int("-007"), -7);
  for (const auto* text : {"", "1e3", "8.0", "0x10", "1__0", "_1", "1_", "+-1", "1 0", "9223372036854775808"})
    EXPECT_FALSE(python_int(text)) << text;
  EXPECT_EQ(python_float("1.e-4"), 1e-4);
  EXPECT_EQ(python_float("1_0.5"), 10.5);
  EXPECT_GT(python_float("Infinity"), 1e308);
  for (const auto* text : {"", "1e", "0x1p3", "1,5", "++1", "nan(1)", "1_.5"}) EXPECT_FALSE(python_float(text)) << text;
}

TEST(PythonValues, ListsAreReadAsPythonReadsThem) {
  EXPECT_EQ(python_int_or_list("([0]*2+[1,])*2"), json("[0,0,1,0,0,1]"));
  EXPECT_EQ(python_int_or_list("(1+1)*[1]+[0]*2**1+[]*9"), json("[1,1,0,0]"));
  EXPECT_EQ(python_int_or_list("3"), Json(3));
  EXPECT_EQ(python_int_tuple("(127, 0)"), json("[127,0]"));
  EXPECT_FALSE(python_int_tuple("1,"));
  for (const auto* text : {"[0, 1]", "[0]+1", "[0]*[1]", "[0", "[01]", "2*3", "[1]*100001", "[1]*9**99", "[a]"})
    EXPECT_FALSE(python_int_or_list(text)) << text;
  EXPECT_FALSE(python_int_or_list(std::string(100000, '(') + "[1]"));
}

TEST(MegatronFlags, AreParsedAsByArgparse) {
  const auto args = checked(
                        "--seed=7 --seed 9 --data-path 0.5 a -1 --lr .5 --no-rl-skip-bos-token --onnx-safe False "
                        "--rl-use-sequence-packing --window-size=(8,0) --disable-bias-linear --spec")
                        .args;
  EXPECT_EQ(args["seed"], Json(9));
  EXPECT_EQ(args["data_path"], json(R"(["0.5", "a", "-1"])"));
  EXPECT_EQ(args["lr"], Json(0.5));
  EXPECT_EQ(args["rl_skip_bos_token"], Json(false));
  EXPECT_EQ(args["rl_use_sequence_packing"], Json(true));
  EXPECT_EQ(args["onnx_safe"], Json(true));
  EXPECT_EQ(args["window_size"], json("[8, 0]"));
  EXPECT_EQ(args["add_bias_linear"], Json(false));
  EXPECT_EQ(args["spec"], Json::array());
  EXPECT_EQ(FlagTable::built_in()->flags().size(), 839U);
}

TEST(MegatronFlags, EachFaultIsOneProblemWithItsFix) {
  const std::vector<Strings> cases{
      {"--sequence-paralel", "flags.unknown", "--sequence-paralel", "'--sequence-parallel'"},
      {"--micro_batch_size=2", "flags.unknown", "--micro_batch_size", "'--micro-batch-size'"},
      {"--layernorm-zero-centered-gamma", "flags.unknown", "--layernorm-zero-centered-gamma", "--apply-layernorm-1p"},
      {"--add-bias-linear", "flags.unknown", "--add-bias-linear", "that is the default"},
      {"--swigl", "flags.unknown", "--swigl", "'--swiglu'"},
      {"--our-own-thing a b", "flags.unknown", "--our-own-thing", "--flags"},
      {"--fp8-hybrid", "flags.removed", "--fp8-hybrid", "--fp8-format hybrid"},
      {"--seq-length", "flags.missing-value", "--seq-length", "after the flag"},
      {"--rampup-batch-size 1 2", "flags.missing-value", "--rampup-batch-size", "after the flag"},
      {"--min-lr -1e-3", "flags.missing-value", "--min-lr", "--min-lr=-1e-3"},
      {"--bf16=True", "flags.unwanted-value", "--bf16", "alone"},
      {"--bf16 true", "flags.unwanted-value", "--bf16", "alone"},
      {"--seed 1 2", "flags.stray-value", "--seed", "quotes"},
      {"--data-path=a b", "flags.stray-value", "--data-path", "equals sign"},
      {"--hidden-size 4e3", "flags.bad-value", "--hidden-size", "write 4000"},
      {"--seed x --seed 1", "flags.bad-value", "--seed", "digits"},
      {"--num-layers 99999999999999999999", "flags.bad-value", "--num-layers", "64 bits"},
      {"--normalization rmsnorm", "flags.bad-choice", "--normalization", "'RMSNorm'"},
      {"--cuda-graph-modules attn mpl", "flags.bad-choice", "--cuda-graph-modules", ""},
      {"-h", "flags.help", "-h", "drop it"}};
  for (const auto& each : cases) {
    const CheckProblem problem = only_problem(each[0]);
    EXPECT_EQ(problem.rule, each[1]) << each[0];
    EXPECT_EQ(problem.flags, Strings{each[2]});
    EXPECT_TRUE(contains(problem.fix, each[3])) << problem.fix;
  }
}

TEST(MegatronCheck, AMistypedFlagIsNotAlsoMissing) {
  CheckRequest request = small_model();
  request.flags[2] = "--hiden-size";
  const auto answer = shared_checker().check(request).value();
  EXPECT_EQ(ids_of(answer.report), Strings{"flags.unknown"});
  EXPECT_FALSE(answer.report.memory);
}

TEST(MegatronCheck, BlamesTheFlagThatWasGivenAndOffersTheNearestValues) {
  const CheckProblem problem = only_problem("--global-batch-size 512 --tensor-model-parallel-size 2", 96);
  EXPECT_EQ(problem.flags,
            (Strings{"--global-batch-size", "--micro-batch-size", "WORLD_SIZE", "--tensor-model-parallel-size"}));
  EXPECT_TRUE(
      contains(problem.message, "--global-batch-size 512 is not a multiple of micro-batch 1 x data-parallel 48"));
  EXPECT_TRUE(contains(problem.fix, "480 or 528"));
}

TEST(MegatronCheck, FieldsOfTheConfigsAreNamedAsFlags) {
  const CheckProblem problem = only_problem("--num-experts 8 --tensor-model-parallel-size 2 --sequence-parallel");
  EXPECT_EQ(problem.flags.front(), "--tensor-model-parallel-size");
  EXPECT_EQ(problem.fix, "add --disable-bias-linear, or set --expert-tensor-parallel-size to 1");
  EXPECT_EQ(only_problem("--moe-ffn-hidden-size 64").fix, "set --num-experts, or drop --moe-ffn-hidden-size");
}

TEST(MegatronCheck, FindsEveryProblemAndNoKnockOn) {
  EXPECT_EQ(ids_of(checked("--global-batch-size 12 --tensor-model-parallel-size 2 --fp16 --bf16 --save c", 7).report),
            (Strings{"world.divisible", "checkpoint.interval", "precision.one-half-format"}));
}

TEST(MegatronCheck, NoValueOfAnyNumberBreaksIt) {
  const std::string moe =
      "--num-experts 8 --disable-bias-linear --pipeline-model-parallel-size 2 --group-query-attention";
  Strings read;
  for (const Rule* rule : megatron_rules()) read.push_back(fmt::format("{} {} ", rule->when, rule->require));
  const std::string expressions = join(read, "");
  for (const auto& flag : FlagTable::built_in()->flags()) {
    if (flag.type != MegatronFlag::Type::integer || !contains(expressions, "." + flag.dest)) continue;
    for (const auto* value : {"0", "-9223372036854775808", "9223372036854775807"}) {
      const auto answer = shared_checker().check(small_model(join({moe, flag.spellings.front(), value}, " ")));
      ASSERT_TRUE(answer) << flag.dest << " " << value << ": " << describe(answer.error());
      for (const auto& problem : answer->report.problems) EXPECT_FALSE(problem.fix.empty() || problem.flags.empty());
    }
  }
  EXPECT_TRUE(checked("--hidden-size 9223372036854775800").report.is_rejected());
  EXPECT_TRUE(checked("--pipeline-model-parallel-layout E(t*99999)*99999L").report.is_rejected());
}

TEST(MegatronCheck, CorrectionsSayWhetherTheUserGaveTheSetting) {
  const CheckReport report = checked("--sequence-parallel --bf16 --replication-jump 2").report;
  const Json document = check_json(report);
  EXPECT_EQ(document["changed"]["sequence_parallel"], Json(false));
  EXPECT_EQ(document["changed"]["accumulate_allreduce_grads_in_fp32"], Json(true));
  EXPECT_EQ(std::count(document["changed"].keys().begin(), document["changed"].keys().end(), "replication_jump"), 0);
  const std::string text = check_findings_text(report, false);
  EXPECT_TRUE(contains(text, "--sequence-parallel is overridden") && contains(text, "--replication-jump 2"));
  EXPECT_FALSE(contains(text, "accumulate"));
}

TEST(MegatronCheck, ASettingThatEndsAsItBeganIsNoCorrection) {
  CheckRequest request = small_model("--use-megatron-fsdp --ckpt-format fsdp_dtensor --freeze-all-layers");
  request.env = nullptr;
  EXPECT_TRUE(check_json(shared_checker().check(request)->report)["changed"]["use_distributed_optimizer"].is_null());
}

TEST(MegatronCheck, TheSmallestWorldHoldsAttentionAndExperts) {
  const auto answer = checked(
      "--context-parallel-size 2 --num-experts 6 --expert-model-parallel-size 3 --pipeline-model-parallel-size 2",
      std::nullopt);
  EXPECT_EQ(ids_of(answer.report), Strings{});
  EXPECT_EQ(answer.report.derived, json(R"({"data_parallel_size": 3, "global_batch_size": 3})"));
  EXPECT_TRUE(contains(answer.report.notes.at(0), "world size of 12"));
}

TEST(MegatronCheck, TheGpuDecidesWhetherOneConnectionIsNeeded) {
  CheckRequest request = small_model("--tensor-model-parallel-size 2");
  request.env = nullptr;
  for (const auto* gpu : {"", "H100", "mi300x", "b200"}) {
    request.gpu = gpu;
    EXPECT_EQ(shared_checker().check(request)->report.is_rejected(), request.gpu != "b200") << gpu;
  }
  request.gpu = "h1000";
  EXPECT_TRUE(contains(shared_checker().check(request).error().hint, "h100"));
}

TEST(MegatronCheck, AnyProblemCanBeWaivedOrDisabled) {
  CheckRequest request = small_model("--our-flag --global-batch-size 12 --fp4-format e2m1");
  request.gpu = "h100";
  const Strings ids{"flags.unknown", "batch.divisible", "gpu-lacks-precision"};
  EXPECT_EQ(ids_of(shared_checker().check(request)->report), ids);
  Rules disabling;
  for (const auto& id : ids) disabling.emplace_back(Rule{id}).disable = true;
  EXPECT_EQ(ids_of(MegatronChecker(disabling).check(request)->report), Strings{});
  request.waived = ids;
  EXPECT_EQ(ids_of(shared_checker().check(request)->report), Strings{});
  request.waived = {"batch.divisble"};
  EXPECT_EQ(shared_checker().check(request).error().hint, "did you mean 'batch.divisible'?");
}

TEST(MegatronCheck, ASiteAddsAndReplacesRules) {
  MegatronChecker checker(rules(R"(
    [[rule]]
    id = "batch.divisible"
    severity = "warning"
    require = 'args.global_batch_size % 8 == 0'
    because = "Our fork pads the batch."
    [[rule]]
    id = "site.timeout"
    when = 'labels.task == nil and env.CUDA_DEVICE_MAX_CONNECTIONS == "1" and not args.bf16'
    require = 'args.distributed_timeout_minutes >= 30'
    because = "The file system is slow."
    [[rule]]
    id = "site.workers"
    set = { "args.num_workers" = 4 }
    because = "A rank has five cores."
  )"));
  const CheckReport report = checker.check(small_model("--global-batch-size 12 --num-workers 9"))->report;
  ASSERT_EQ(ids_of(report), (Strings{"batch.divisible", "site.timeout"}));
  EXPECT_TRUE(report.problems[0].is_warning);
  EXPECT_TRUE(contains(report.problems[1].message, "--distributed-timeout-minutes 10 (default)"));
  EXPECT_TRUE(contains(report.problems[1].message, "no --bf16"));
  EXPECT_EQ(check_json(report)["changed"]["num_workers"], Json(4));
}

TEST(MegatronCheck, AMisspeltNameIsAnErrorEvenWhereTheRuleDoesNotApply) {
  MegatronChecker checker(rules("[[rule]]\nid = 'x'\nwhen = 'false'\nrequire = 'args.num_layer > 1'\nbecause = 'y'"));
  const Error error = checker.check(small_model()).error();
  EXPECT_EQ(error.place, "mine.toml:1");
  EXPECT_TRUE(contains(error.hint, "num_layers")) << error.hint;
}

TEST(MegatronCheck, SettingsFromAFileAreNotJudged) {
  CheckRequest request{words_of("--yaml-cfg gpt.yaml")};
  EXPECT_EQ(ids_of(shared_checker().check(request)->report), Strings{"source.yaml"});
  request.flags = words_of("--use-checkpoint-args --load c --train-iters 1 --eval-interval 1");
  EXPECT_EQ(ids_of(shared_checker().check(request)->report), (Strings{"source.checkpoint-args-unread", "batch.micro"}));
}

TEST(FlagTable, AForkMayUseAllOfArgparse) {
  const auto table = FlagTable::parse(R"({"source": "org/Fork", "allow_abbrev": true, "flags": [
    {"options": ["--tag"], "dest": "tag", "action": "append"},
    {"options": ["--ids"], "dest": "ids", "action": "extend", "nargs": "+", "type": "int"},
    {"options": ["-v"], "dest": "verbosity", "action": "count"},
    {"options": ["--fast"], "dest": "mode", "action": "store_const", "const": "fast"},
    {"options": ["--cache"], "dest": "cache", "nargs": "?", "const": "here"},
    {"options": ["--limit"], "dest": "limit", "type": "float", "default": "inf"},
    {"options": ["--project"], "dest": "project", "required": true}]})",
                                      "fork.json");
  const auto answer =
      MegatronChecker({}, table.value()).check({words_of("--tag a --ta b --ids 1 2 --ids 3 -v -v --fast --cache")});
  EXPECT_EQ(answer->report.version, "Fork");
  EXPECT_EQ(answer->args["tag"], json(R"(["a", "b"])"));
  EXPECT_EQ(answer->args["ids"], json("[1, 2, 3]"));
  EXPECT_EQ(answer->args["verbosity"], Json(2));
  EXPECT_EQ(answer->args["mode"], Json("fast"));
  EXPECT_EQ(answer->args["cache"], Json("here"));
  EXPECT_GT(answer->args.number("limit"), 1e308);
  EXPECT_EQ(ids_of(answer->report), Strings{"flags.required"});
}

TEST(FlagTable, ABrokenOneIsRefusedWithItsPlace) {
  for (const auto* text :
       {"", "[]", R"({"flags": []})", R"({"flags": [1]})", R"({"flags": [{"options": ["x"], "dest": "x"}]})",
        R"({"flags": [{"options": ["--x"], "dest": "x", "action": "y"}]})",
        R"({"flags": [{"options": ["--x"], "dest": "x", "type": "y"}]})",
        R"({"flags": [{"options": ["--x"], "dest": "x", "nargs": -1}]})"}) {
    const auto table = FlagTable::parse(text, "fork.json");
    ASSERT_FALSE(table) << text;
    EXPECT_EQ(table.error().place, "fork.json");
  }
}

}  // namespace
}  // namespace shunter
