#include <unistd.h>

#include <algorithm>

#include "cli/inputs.hpp"
#include "report/console.hpp"

namespace shunter {
namespace {

Expected<int> show_launches(const std::vector<Case>& cases, const std::string& root, LaunchContext context, bool json) {
  constexpr int example_port = 29500;
  context.port = example_port;
  const RunFolder folder(absolute_path(root) + "/RUN");
  Json listed = Json::array();
  std::string text;
  for (const auto& each : cases) {
    const std::string commands = describe(each, plan_launch(each, folder, context), context);
    text += fmt::format("# {}\n{}\n", excerpt(each.name, 200), commands);
    Json entry = to_json(Result{each.name, Verdict::skip, {"dry run"}});
    entry.set("commands", commands);
    listed.push(std::move(entry));
  }
  text += "# Dry run: nothing was started. The run folder and the port are chosen at launch.\n";
  SHUNTER_CHECK(
      print(json ? Json::object({{"format", result_format}, {"verdict", "pass"}, {"dry_run", true}, {"cases", listed}})
                       .pretty()
                 : text));
  return exit_good;
}

Expected<int> run(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const ResolveContext resolving, resolve_context(env, false));
  Resolution jobs = resolve_jobs(arguments, resolving);
  const LaunchContext context{env, resolving.shunter_path, wrapper_path(), 0, geteuid() == 0};
  for (const auto& each : jobs.cases) {
    for (auto& error : check_launch(each, context, resolving.machine)) jobs.errors.push_back(std::move(error));
  }
  if (!jobs.errors.empty()) return refuse(tidy_errors(jobs.errors));
  warn_of(jobs.cases);
  const bool json = arguments.has("--json");
  const std::string root = arguments.has("--out") ? arguments.text("--out") : "shunter-runs";
  if (arguments.has("--dry-run")) return show_launches(jobs.cases, root, context, json);

  const Console console = Console::open(json, env);
  Interruptions interruptions;
  RunView view(console, arguments.has("--quiet"), interruptions);
  std::vector<Result> results;
  for (const auto& each : jobs.cases) {
    if (interruptions.count() > 0) {
      results.push_back({each.name, Verdict::skip, {"the run was interrupted before this case began"}});
      continue;
    }
    auto result = run_case(each, root, context, interruptions, view);
    if (!result && results.empty())
      return fail(result.error().message,
                  result.error().hint.empty() ? "choose another place with --out" : result.error().hint);
    results.push_back(result
                          ? std::move(*result)
                          : Result{each.name, Verdict::fail, {"it could not be started: " + result.error().message}});
  }
  const bool passed =
      std::all_of(results.begin(), results.end(), [](const Result& result) { return result.verdict == Verdict::pass; });
  if (results.size() > 1) console.write(summary_text(results));
  if (json) SHUNTER_CHECK(print(to_json(results, passed).pretty()));
  return passed ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand run_subcommand() {
  return {"run",
          "Run jobs with every rank bound, and judge them",
          with_job_options({{"JOB", "", "a job file", Parameter::Count::some},
                            {"--out", "DIR", "where run folders go (default: shunter-runs)"},
                            {"--dry-run", "", "check the job and print its commands; start nothing"},
                            {"-q,--quiet", "", "show progress but not the program's output"}}),
          {"shunter run examples/probe/job.toml",
           "shunter run job.toml --set launch.launcher=torchrun --set env.STEPS=100"},
          run};
}

}  // namespace shunter
