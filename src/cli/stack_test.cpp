#include "cli/stack.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/duration.hpp"
#include "base/program.hpp"
#include "cli/running.hpp"
#include "report/result_text.hpp"
#include "report/stack_text.hpp"
#include "stack/building.hpp"

namespace shunter {
namespace {

using Count = Parameter::Count;

/// The files to test, and the folders in which eb is to look for what they need.
struct BuildPlan {
  std::vector<Easyconfig> files;
  Strings digests;
  Strings robot_path;
};

Expected<BuildPlan> plan_builds(const Arguments& arguments) {
  const std::string arch = host_architecture();
  SHUNTER_TRY(auto classes, toolchain_classes());
  SHUNTER_TRY(TreeFiles read, read_trees(arguments.all("--tree"), arch));
  BuildPlan plan;
  const auto search = [&](const std::string& folder) {
    const std::string path = absolute_path(folder);
    if (!is_among(path, plan.robot_path)) plan.robot_path.push_back(path);
  };
  std::map<std::string, std::string> digests;
  for (auto& file : read.files) ++file.tree;
  for (const auto& path : arguments.all("FILE")) {
    SHUNTER_TRY(const std::string text, read_text_file(path, most_easyconfig_bytes));
    Easyconfig file = read_easyconfig(text, path, arch);
    if (file.fault) return tl::make_unexpected(*file.fault);
    file.file = file.file_name();
    file.path = fmt::format("{}/{}", absolute_path(parent_path(path)), file.file);
    if (!file.file.ends_with(".eb")) return fail("an easyconfig's name ends in .eb", "rename it", path);
    if (!digests.emplace(file.file, stable_hash(text)).second)
      return fail("this name is given twice", "test one at a time", path);
    search(parent_path(path));
    plan.files.push_back(file);
    read.files.push_back(std::move(file));
  }
  for (const auto& folder : arguments.all("--tree")) search(folder);
  for (const auto& folder : plan.robot_path) {
    if (contains(folder, ":")) return fail("eb cannot search a folder with ':' in its path", "move the files", folder);
  }
  const EasyconfigTree tree(std::move(read.files), std::move(classes), arch);
  for (auto& file : plan.files) file = tree.complete(file);
  plan.files = in_build_order(plan.files, tree);
  for (auto& file : plan.files) {
    file.dependencies.clear();  // they point into the tree
    plan.digests.push_back(digests[file.file]);
  }
  return plan;
}

/// One case for each file. Of --set, only what describes the place is for them; the rest, and --tag, is for --job.
Resolution resolve_builds(const BuildPlan& plan, Arguments arguments, const ResolveContext& context) {
  arguments.values.erase("--tag");
  if (arguments.has("--job")) {
    std::erase_if(arguments.values["--set"], [](const std::string& assignment) {
      const auto keys = words("env. labels. node. resources.time_limit scheduler site. slurm. vars.");
      return std::none_of(keys.begin(), keys.end(), [&](std::string_view key) { return assignment.starts_with(key); });
    });
  }
  const std::string eb = arguments.has("--eb") ? arguments.text("--eb") : "eb";
  Resolution all;
  for (const auto& file : plan.files) {
    Strings command{contains(eb, "/") && !eb.starts_with('/') ? fmt::format("{}/{}", absolute_path("."), eb) : eb,
                    file.path, "--trace", "--robot=" + join(plan.robot_path, ":")};
    for (auto& word : arguments.all("--")) command.push_back(std::move(word));
    const std::string name = "build-" + file.file.substr(0, file.file.size() - 3);
    Resolution one =
        resolve_source(parse_job(build_job_text(name, context.shunter_path, command), file.path), arguments, context);
    if (one.cases.size() != 1 && one.errors.empty())
      one.errors.push_back({"the site and --set do not leave exactly one build", "", file.path});
    for (auto& each : one.cases) all.cases.push_back(std::move(each));
    for (auto& error : one.errors) all.errors.push_back(std::move(error));
  }
  // A site that adds to PATH may have eb only where it builds.
  const bool can_look = !all.cases.empty() && !all.cases.front().env_prepend.contains("PATH");
  if (can_look && !find_program(eb, all.cases.front().environment(context.env))) {
    all.errors.push_back({fmt::format("EasyBuild's '{}' was not found", excerpt(eb, 200)),
                          "run 'module load EasyBuild' or 'pip install easybuild', or name it with --eb"});
  }
  return all;
}

/// The end of a file that may be very long.
std::string read_end(const std::string& path) {
  constexpr long most = 4L << 20;
  std::string text;
  const auto file = open_to_read(path);
  if (!file) return text;
  lseek(file->get(), std::max(lseek(file->get(), 0, SEEK_END) - most, 0L), SEEK_SET);
  while (std::ssize(text) <= most && read_some(file->get(), text, 1 << 16) > 0) continue;
  return text;
}

/// A reason may quote the log, so the word alone is not enough.
bool was_interrupted(const Result& result) {
  return std::any_of(result.reasons.begin(), result.reasons.end(), [](const std::string& reason) {
    return reason.starts_with("the run was interrupted") || reason.ends_with(": it was interrupted");
  });
}

/// Runs --job with the module loaded. Returns false if the user interrupted it.
bool run_job(const std::string& module_file, const Arguments& arguments, ResolveContext context,
             BuildOutcome& outcome) {
  const auto failed = [&](const std::string& reason) {
    outcome.status = "fail";
    outcome.reason = "it was built, but " + reason;
    return true;
  };
  auto loaded = load_module(module_file, context.env);
  if (!loaded) return failed(loaded.error().message);
  context.env = std::move(*loaded);
  const auto results = run_cases(resolve_source(read_job_file(arguments.text("--job")), arguments, context),
                                 Batching::apart, arguments, context);
  if (!results) {
    refuse(results.error());
    return failed("the job could not start: " + results.error().front().message);
  }
  Strings summaries;
  bool goes_on = true;
  for (const Result& result : *results) {
    if (result.verdict != Verdict::pass)
      failed(fmt::format("the job {} did not pass: {}", result.name, join(result.reasons, "; ")));
    goes_on = goes_on && !was_interrupted(result);
    Strings figures{fmt::format("job {}: {}", result.name, name_of(result.verdict))};
    for (const auto& metric : result.metrics) {
      if (metric.value) figures.push_back(fmt::format("{} {}", metric.name, measurement_text(metric)));
    }
    summaries.push_back(join(figures, ", "));
  }
  outcome.job = join(summaries, "; ");
  return goes_on;
}

BuildReport judge_builds(const BuildPlan& plan, const Resolution& builds, const std::vector<Result>& results,
                         const Arguments& arguments, const ResolveContext& context) {
  BuildReport report{builds.cases.front().text("site.name"), format_utc(std::time(nullptr)), {}};
  bool goes_on = std::none_of(results.begin(), results.end(), was_interrupted);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Result& result = results[i];
    const EasybuildOutput output = read_easybuild_output(result.dir ? read_end(*result.dir + "/output.log") : "");
    if (const auto host = Json::parse(result.dir ? read_end(*result.dir + "/host.json") : "");
        host && report.host.name.empty())
      report.host = build_host_from(*host);
    BuildOutcome outcome{plan.files[i].file, plan.digests[i], "success"};
    if (result.verdict != Verdict::pass) {
      outcome.status = output.was_installed || result.verdict == Verdict::skip ? "not built" : "fail";
      outcome.reason = output.was_installed   ? "its module exists already; end the command with -- --rebuild"
                       : output.error.empty() ? join(result.reasons, "; ")
                                              : output.error;
    } else if (arguments.has("--job") && goes_on) {
      goes_on = run_job(output.module_file, arguments, context, outcome);
    } else if (arguments.has("--job")) {
      outcome = {outcome.file, outcome.digest, "fail", "it was built, but the test was interrupted before its job"};
    }
    outcome.reason = excerpt(without_secrets(outcome.reason, builds.cases[i].environment(context.env)), 300);
    report.outcomes.push_back(std::move(outcome));
  }
  if (report.cluster.empty() || report.cluster == "local") report.cluster = host_name();
  if (arguments.has("--cluster")) report.cluster = arguments.text("--cluster");
  return report;
}

Expected<int> test(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const ResolveContext context, resolve_context(env, false));
  SHUNTER_CHECK(arguments.names_a_file("--report"));
  SHUNTER_TRY(const BuildPlan plan, plan_builds(arguments));
  Resolution builds = resolve_builds(plan, arguments, context);
  // Before hours of building. The job's names can be resolved only with the module loaded.
  if (arguments.has("--job")) {
    for (const auto& errors :
         {read_job_file(arguments.text("--job")).errors, parse_options(arguments.all("--set")).errors})
      builds.errors.insert(builds.errors.end(), errors.begin(), errors.end());
  }
  std::string stem = arguments.text("--report");
  if (stem.ends_with(".json") || stem.ends_with(".md")) stem.resize(stem.rfind('.'));
  if (!stem.empty() && access(parent_path(stem).c_str(), W_OK) != 0)
    builds.errors.push_back(
        {fmt::format("cannot write in {}", parent_path(stem)), "name a folder that exists", "--report"});
  const auto results = run_cases(builds, Batching::together, arguments, context);
  if (!results) return refuse(results.error());
  if (arguments.has("--dry-run")) return end_dry_run(*results, arguments, env);

  const BuildReport report = judge_builds(plan, builds, *results, arguments, context);
  if (stem.empty())
    stem = fmt::format("{}/stack-{}-{}", runs_root(arguments), format_local_time("%Y%m%d-%H%M%S", std::time(nullptr)),
                       getpid());
  const std::string markdown = build_report_markdown(report);
  print(arguments.has("--json") ? to_json(report).pretty() : "\n" + markdown);
  SHUNTER_CHECK(write_file(stem + ".json", to_json(report).pretty()));
  SHUNTER_CHECK(write_file(stem + ".md", markdown));
  write_err(fmt::format("\nThe report is in {0}.md and {0}.json\n", stem));
  return report.successes() == report.outcomes.size() ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand stack_test_subcommand() {
  return {"stack test",
          "Build easyconfigs with eb and write a test report",
          with_run_options({{"FILE", "", "an easyconfig", Count::some},
                            {"--tree", "DIR", "where eb looks for dependencies; may repeat", Count::any},
                            {"--job", "JOB", "a job to run with each new module loaded"},
                            {"--eb", "PROGRAM", "EasyBuild's command (default: eb)"},
                            {"--report", "NAME", "write NAME.md and NAME.json (default: in --out)"},
                            {"--cluster", "NAME", "the site's name in the report (default: its own)"},
                            {"--", "EB_OPTION", "more options for eb"}}),
          {"shunter stack test new/*.eb --tree easyconfigs -- --prefix=$SCRATCH/test",
           "shunter stack test new/*.eb --site site.toml --job allreduce.toml"},
          test};
}

}  // namespace shunter
