#include <gtest/gtest.h>

#include "job/case.hpp"
#include "job/interpolate.hpp"
#include "job/layers.hpp"
#include "machines.hpp"

namespace shunter {
namespace {

const std::string head = "name = 'j'\ncommand = ['true']\n";

Resolution resolve(const std::string& job, const Strings& options = {}, const std::string& site = "") {
  const ResolveContext context{
      Environment({"SCRATCH=/scratch", "EMPTY=", "HF_TOKEN=hunter2", "TRICK=${rank}", "SLURM_JOB_ID=1"}),
      "/bin/shunter"};
  return resolve_job(site.empty() ? Source{} : parse_site(site, "site.toml"), parse_job(job, "/job.toml"),
                     parse_options(options), context);
}

std::string problems(const Resolution& resolution) {
  std::string text;
  for (const auto& error : resolution.errors) text += describe(error);
  return text;
}

Case only_case(const std::string& job, const Strings& options = {}, const std::string& site = "") {
  const Resolution resolution = resolve(job, options, site);
  EXPECT_EQ(problems(resolution), "");
  EXPECT_EQ(resolution.cases.size(), 1U);
  return resolution.cases.at(0);
}

std::string expanded(const std::string& text, const std::string& vars = "") {
  return only_case(fmt::format("name = 'j'\ncommand = ['true', '{}']\n[vars]\n{}", text, vars)).command.at(1).encoded();
}

TEST(Layers, LaterOnesWinAndTablesMerge) {
  const Case resolved = only_case(head + "[env]\nB = 'job'\nC = 'job'\nD = 'job'\n[matrix]\n'env.C' = ['matrix']\n",
                                  {"env.D=007"}, "[env]\nA = 'site'\nB = 'site'\n");
  const std::map<std::string, std::string> expected{
      {"A", "site site.toml:2"}, {"B", "job /job.toml:4"}, {"C", "matrix /job.toml:8"}, {"D", "007 --set env.D"}};
  for (const auto& [name, text] : expected)
    EXPECT_EQ(resolved.env.at(name).str() + " " + resolved.settings.origin("env." + name), text);
  EXPECT_EQ(resolved.settings.origin("bind.priority_cores"), "default");
}

TEST(Layers, ArraysReplace) {
  EXPECT_EQ(only_case(head + "[launch]\nargs = ['b']\n", {}, "[launch]\nargs = ['a']\n").launcher_args, Strings{"b"});
}

TEST(Layers, AMatrixKeepsTheOrderOfTheFileAndSettingAKeyCollapsesIt) {
  const std::string job = head + "[matrix]\nvars.z = [1, 2]\n'resources.ranks_per_node' = [3, 4]\n";
  Strings names;
  for (const auto& each : resolve(job).cases) names.push_back(each.name);
  EXPECT_EQ(join(names, " "),
            "j[z=1,ranks_per_node=3] j[z=1,ranks_per_node=4] j[z=2,ranks_per_node=3] j[z=2,ranks_per_node=4]");
  EXPECT_EQ(only_case(job, {"vars.z=5", "resources.ranks_per_node=8"}).ranks_per_node, 8);
}

TEST(Layers, OptionsAreTypedByTheirKey) {
  const Case resolved = only_case(
      head, {"vars.on=true", "vars.version=1.10", "env.FLAG=true", "env.Q='x'", "name=12", "sanity.expect=['a', 'b']"});
  EXPECT_EQ(resolved.settings.find("vars.on")->value.kind, Value::Kind::boolean);
  EXPECT_EQ(resolved.settings.text("vars.version"), "1.10");
  EXPECT_EQ(resolved.settings.find("env.FLAG")->value.kind, Value::Kind::text);
  EXPECT_EQ(resolved.env.at("Q").str(), "'x'");
  EXPECT_EQ(resolved.name, "12");
  EXPECT_EQ(resolved.criteria.expect.size(), 2U);
}

TEST(Layers, RanksDefaultToOnePerGpu) {
  EXPECT_EQ(only_case(head).ranks_per_node, 1);
  EXPECT_EQ(only_case(head + "[bind]\ngpus_per_rank = 2\n", {}, "[node]\ngpus = 8\n").ranks_per_node, 4);
  const ResolveContext context{{}, "", make_machine({.gpu_nodes = {0, 0, 1, 1}})};
  EXPECT_EQ(resolve_job({}, parse_job(head, "j"), {}, context).cases.at(0).ranks_per_node, 4);
  EXPECT_EQ(resolve_job({}, parse_job(head + "env.CUDA_VISIBLE_DEVICES = '0,2'", "j"), {}, context)
                .cases.at(0)
                .ranks_per_node,
            2);
}

TEST(Names, LookInVarsThenBuiltInsThenTheEnvironment) {
  EXPECT_EQ(expanded("${SCRATCH} ${job_name} ${a}", "SCRATCH = '/mine'\na = '${b}'\nb = 1.50"), "/mine j 1.50");
  EXPECT_EQ(expanded("${SCRATCH}", "SCRATCH = '${SCRATCH}/sub'"), "/scratch/sub");
  EXPECT_EQ(expanded("${NOPE:-${SCRATCH}/x} ${EMPTY:-y} ${NOPE:-}."), "/scratch/x y .");
}

TEST(Names, EverythingElseIsLiteral) {
  EXPECT_EQ(expanded("$HOME $$ $(x) $${rank} ${rank} ${TRICK}"), "$$HOME $$$$ $$(x) $${rank} ${rank} $${rank}");
}

TEST(Names, CanStandForNumbers) {
  EXPECT_EQ(only_case(head + "vars.n = 3\nresources.ranks_per_node = '${n}'").ranks_per_node, 3);
}

TEST(Secrets, TravelByNameAndAreNeverShown) {
  const Case resolved =
      only_case(head + "[env]\nHF_TOKEN = '${HF_TOKEN}'\nALIAS = '${HF_TOKEN}'\n", {"env.WANDB_API_KEY=hunter3"});
  EXPECT_EQ(resolved.environment({}).text("ALIAS"), "hunter2");
  EXPECT_EQ(resolved.environment({}).text("WANDB_API_KEY"), "hunter3");
  EXPECT_FALSE(contains(resolved_toml(resolved) + settings_json(resolved).line(), "hunter"));
  EXPECT_FALSE(is_secret_name("MAX_TOKENS") || is_secret_name("TOKENIZER_PATH"));
}

TEST(Secrets, DoubtfulNamesAreHiddenWhenPassedWholeAndFreeToUseOtherwise) {
  const ResolveContext context{Environment({"WANDB_KEY=hunter2", "SORT_KEY=size"})};
  const Resolution resolution = resolve_job(
      {}, parse_job(head + "[env]\nA = '${WANDB_KEY}'\nB = 'by ${SORT_KEY}${eos_token:-.}'", "j"), {}, context);
  ASSERT_EQ(problems(resolution), "");
  EXPECT_EQ(resolution.cases[0].secrets.at("A"), "hunter2");
  EXPECT_EQ(resolution.cases[0].env.at("B").str(), "by size.");
}

TEST(Warnings, NameSettingsThatDoNothing) {
  EXPECT_TRUE(contains(only_case(head + "vars.steps = 1", {"vars.stpes=2"}).warnings.at(0), "did you mean 'steps'?"));
  EXPECT_TRUE(only_case(head + "env.A = '${n}'", {"vars.n=2"}).warnings.empty());
  for (const auto* text : {"launch.args = ['-x']", "env.RANK = 0", "launch.launcher = 'none'\nbind.mem = 'bind'"})
    EXPECT_EQ(only_case(head + text).warnings.size(), 1U) << text;
}

TEST(Problems, EachItemOfAListIsCheckedAtItsOwnLine) {
  const Errors errors = resolve(head + "sanity.expect = [\n'${nope}',\n'(',\n]").errors;
  ASSERT_EQ(errors.size(), 2U);
  EXPECT_EQ(errors[0].place + " " + errors[1].place, "/job.toml:4 /job.toml:5");
}

TEST(References, AreChosenBySiteThenGpuThenDefault) {
  const std::string job = head + "[metrics.m]\npattern = '(.)'\nreference = { lab = 1, b300 = 2, default = 3 }\n";
  const auto reference = [&](const std::string& site, const Strings& options = {}) {
    return only_case(job, options, site).criteria.metrics.at(0).reference;
  };
  EXPECT_EQ(reference("name = 'lab'\nnode.gpu = 'b300'"), 1);
  EXPECT_EQ(reference("name = 'other'\nnode.gpu = 'B300'"), 2);
  EXPECT_EQ(reference(""), 3);
  EXPECT_EQ(reference("name = 'lab'", {"metrics.m.reference=9"}), 9);
  EXPECT_EQ(only_case(head + "[metrics.m]\npattern = '(.)'\nreference.lab = 1").warnings.size(), 1U);
}

TEST(Binding, OnlyWhatWasSaidReachesTheWrapper) {
  EXPECT_TRUE(only_case(head, {}, "node.priority_cpus = '0-1'").bind_arguments.empty());
  EXPECT_EQ(join(only_case(head + "[bind]\ncpus = ['0-3', '4-7']\npriority_cores = true\ngpurun = ['-m']", {},
                           "node.priority_cpus = '0-1'")
                     .bind_arguments,
                 " "),
            "--cpus=0-3:4-7 --priority-cores=on --priority-cpus=0-1 --gpurun -m");
}

TEST(Binding, AnMpiJobOnSeveralGpusMustSayWhatEachRankSees) {
  const std::string job = head + "launch.launcher = 'mpirun'\n";
  EXPECT_EQ(only_case(job, {}, "node.gpus = 4").warnings.size(), 1U);
  EXPECT_TRUE(only_case(job, {"bind.visible=all"}, "node.gpus = 4").warnings.empty());
  EXPECT_TRUE(only_case(job + "bind.gpurun = []", {}, "node.gpus = 4").warnings.empty());
  EXPECT_TRUE(only_case(job, {}, "node.gpus = 1").warnings.empty());
}

TEST(Problems, NameThePlaceAndTheNextStep) {
  const std::vector<std::pair<std::string, std::string>> expected{
      {"[resources]\nranks_per_nod = 2",
       "/job.toml:4: unknown key 'ranks_per_nod' in [resources]\n  did you mean 'ranks_per_node'?"},
      {"[resorces]\nnodes = 2\ntime_limit = '1h'", "did you mean 'resources'?"},
      {"nodes = 2", "it belongs in [resources]"},
      {"resources.nodes = '2'", "leave out the quotes"},
      {"resources.nodes = 0", "from 1 up"},
      {"resources.time_limit = 10", "with its unit"},
      {"launch.launcher = 'torchrn'", "did you mean 'torchrun'?"},
      {"bind.mem = 'prefered'", "did you mean 'preferred'?"},
      {"bind.gpurun = ['-x']", "unknown option '-x'"},
      {"node.gpus = 8", "belongs in the site file"},
      {"'env.A' = 'x'\nenv.A = 'y'", "set twice"},
      {"env.A = '${SCRACH}'", "did you mean 'SCRATCH'?"},
      {"env.A = '${SLURM_JOB_ID}'", "${job_id}"},
      {"env.A = 'x${HF_TOKEN}'", "is a secret"},
      {"env.A = '${NO_SUCH_TOKEN}'", "is not set"},
      {"env.A = '${a'", "no closing brace"},
      {"vars.a = '${b}'\nvars.b = '${a}'", "depends on itself"},
      {"sanity.expect = ['${rank}']", "not known yet"},
      {"sanity.expect = ['(']", "/job.toml:3: bad pattern"},
      {"sanity.forbid = [\"\\d\"]", "single quotes"},
      {"metrics.m.pattern = 'x'", "has no group"},
      {"metrics.m.patern = '(x)'", "did you mean 'pattern'?"},
      {"metrics.m.unit = 's'", "has no pattern"},
      {"metrics.m = { pattern = '(x)', tolerance = 5 }", "0.05 is 5%"},
      {"metrics.m = { pattern = '(x)', reference = nan }", "finite"},
      {"matrix.vars.a = []", "needs a list"},
      {"[[variant]]\nwhen = 'x'", "there is no setting 'x'"},
  };
  for (const auto& [text, message] : expected) {
    const Resolution resolution = resolve(head + text);
    EXPECT_EQ(resolution.errors.size(), 1U) << problems(resolution);
    EXPECT_TRUE(contains(problems(resolution), message)) << text << "\n" << problems(resolution);
  }
}

TEST(Problems, ACommandMayNotBeALauncher) {
  for (const auto* command : {"'torchrun'", "'/usr/bin/srun'", "'mpirun.mpich'", "'gpurun'",
                              "'python3', '-u', '-m', 'torch.distributed.run'"}) {
    const std::string job = fmt::format("name = 'j'\ncommand = [{}, 'x']\n", command);
    EXPECT_EQ(resolve(job).errors.size(), 1U) << command;
    EXPECT_EQ(problems(resolve(job, {"launch.launcher=none"})), "");
  }
}

TEST(Problems, GrowthIsBounded) {
  std::string bomb = head + "[vars]\nv0 = 'xxxxxxxxxxxxxxxx'\n";
  std::string matrix = head + "[matrix]\n";
  for (int i = 1; i < 40; ++i) {
    bomb += fmt::format("v{0} = '${{v{1}}}${{v{1}}}'\n", i, i - 1);
    matrix += fmt::format("vars.v{} = [1, 2, 3]\n", i);
  }
  EXPECT_TRUE(contains(problems(resolve(bomb)), "limit"));
  EXPECT_TRUE(contains(problems(resolve(matrix)), "limit"));
}

}  // namespace
}  // namespace shunter
