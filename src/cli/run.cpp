#include <algorithm>

#include "cli/running.hpp"
#include "report/console.hpp"

namespace shunter {
namespace {

Expected<int> report_detached(const std::vector<Result>& results, const Arguments& arguments, const Environment& env) {
  const auto is_submitted = [](const Result& result) { return result.verdict == Verdict::skip && result.dir; };
  const auto has_failed = [](const Result& result) { return result.verdict == Verdict::fail; };
  const bool is_good = std::any_of(results.begin(), results.end(), is_submitted) &&
                       std::none_of(results.begin(), results.end(), has_failed);
  std::string text;
  for (const auto& result : results) {
    if (is_submitted(result))
      text += fmt::format("  shunter wait {}\n", shell_quote(short_path(result.dir.value_or(""))));
  }
  if (!text.empty()) text.insert(0, "To follow and judge:\n");
  Console::open(arguments.has("--json"), env).write(text);
  Json document = to_json(results, is_good);
  document.set("detached", true);
  if (arguments.has("--json")) print(document.pretty());
  return is_good ? exit_good : exit_negative_verdict;
}

Expected<int> run(const Arguments& arguments, const Environment& env) {
  if (arguments.has("--detach") && arguments.has("--junit"))
    return fail("a detached run has no verdict yet", "give --junit to 'shunter wait'", "--junit");
  SHUNTER_CHECK(check_junit_option(arguments));
  SHUNTER_TRY(const ResolveContext resolving, resolve_context(env, false));
  const Resolution jobs = resolve_jobs(arguments, resolving);
  const auto results = run_cases(jobs, Batching::apart, arguments, resolving);
  if (!results) return refuse(results.error());
  if (results->empty()) {
    const bool runs_any =
        std::any_of(jobs.cases.begin(), jobs.cases.end(), [](const Case& each) { return each.skipped.empty(); });
    return runs_any ? exit_good : exit_negative_verdict;
  }
  return arguments.has("--detach") ? report_detached(*results, arguments, env)
                                   : report_results(*results, arguments, env);
}

}  // namespace

Subcommand run_subcommand() {
  return {"run",
          "Run jobs with every rank bound, and judge them",
          with_run_options({{"JOB", "", "a job file", Parameter::Count::some},
                            {"--detach", "", "submit to Slurm and return; see 'shunter wait'"},
                            {"--max-jobs", "N", "the most Slurm jobs at a time (default: 8; all with --detach)"},
                            junit_option()}),
          {"shunter run job.toml", "shunter run job.toml --set launch.launcher=torchrun --set env.STEPS=100",
           "shunter run job.toml --site cluster.toml --detach"},
          run};
}

}  // namespace shunter
