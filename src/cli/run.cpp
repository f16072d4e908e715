#include <algorithm>

#include "cli/running.hpp"
#include "report/console.hpp"

namespace shunter {
namespace {

Expected<int> run(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const ResolveContext resolving, resolve_context(env, false));
  const auto results = run_cases(resolve_jobs(arguments, resolving), Batching::apart, arguments, resolving);
  if (!results) return refuse(results.error());
  if (arguments.has("--dry-run")) return exit_good;
  const bool json = arguments.has("--json");
  const bool passed = std::all_of(results->begin(), results->end(),
                                  [](const Result& result) { return result.verdict == Verdict::pass; });
  if (results->size() > 1) Console::open(json, env).write(summary_text(*results));
  if (json) SHUNTER_CHECK(print(to_json(*results, passed).pretty()));
  return passed ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand run_subcommand() {
  return {"run",
          "Run jobs with every rank bound, and judge them",
          with_run_options({{"JOB", "", "a job file", Parameter::Count::some}}),
          {"shunter run examples/probe/job.toml",
           "shunter run job.toml --set launch.launcher=torchrun --set env.STEPS=100"},
          run};
}

}  // namespace shunter
