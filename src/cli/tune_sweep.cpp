#include <algorithm>

#include "base/files.hpp"
#include "cli/running.hpp"
#include "cli/tune_fitting.hpp"
#include "report/tune.hpp"
#include "run/sweep.hpp"
#include "tune/pair_names.hpp"

namespace shunter {
namespace {

constexpr const char* job_origin = "tune sweep";

Expected<SweepOptions> sweep_options(const Arguments& arguments) {
  SweepOptions options;
  if (arguments.has("--tests")) {
    const std::string folder = arguments.text("--tests");
    options.programs = folder.starts_with('/') ? folder : absolute_path(folder);  // it may be inside a container
  }
  SHUNTER_TRY(options.repeats, arguments.integer("--repeat", 5, 2, 100));
  SHUNTER_TRY(options.most_sizes, arguments.integer("--sizes", 8, 1, 200));
  for (const auto& list : arguments.all("--pairs")) {
    for (const auto word : split(list, ',')) {
      SHUNTER_TRY(const PairSet pairs, parse_pairs(trim(word)));
      options.pairs |= pairs;
    }
  }
  if (options.pairs == 0) options.pairs = usual_sweep_pairs();
  return options;
}

/// --set wins over a job, so these would give every run the same pair or shape under different labels.
Expected<void> check_overrides(const Arguments& arguments) {
  for (const auto& [key, setting] : parse_options(arguments.all("--set")).settings) {
    for (const char* own :
         {"env.NCCL_ALGO", "env.NCCL_PROTO", "resources.nodes", "resources.ranks_per_node", "tuner.table"}) {
      if (key == own)
        return fail(fmt::format("the sweep sets {} itself", key), "narrow it with --pairs, or with another recording",
                    "--set");
    }
  }
  return {};
}

Expected<int> sweep(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const SweepOptions options, sweep_options(arguments));
  SHUNTER_TRY(const double min_gain, min_gain_of(arguments));
  SHUNTER_CHECK(check_overrides(arguments));
  const std::string table_path = arguments.text("--write-table");
  SHUNTER_CHECK(check_fit_outputs(arguments, table_path));
  SHUNTER_TRY(const Recording recording, read_recording(arguments.all("DIR")));
  SHUNTER_TRY(const ResolveContext resolving, resolve_context(env, false));
  const Resolution plain = resolve_source(parse_job(plain_sweep_job, job_origin), arguments, resolving);
  if (!plain.errors.empty()) return refuse(plain.errors);
  const Environment job_env = plain.cases.front().environment(env);

  const SweepPlan plan = plan_sweep(recording.requests, options, job_env);
  warn(recording.warnings);
  warn(plan.warnings);
  if (plan.runs.empty()) return fail("the recording has nothing that can be measured", "see 'shunter tune requests'");
  if (plan.runs.size() > most_cases)
    return fail(fmt::format("the sweep has over {} runs", most_cases), "lower --sizes or --repeat");
  Resolution jobs;
  for (const auto& run : plan.runs) {
    const std::string text = sweep_job(run, options, plain.cases.front(), job_env);
    Resolution one = resolve_source(parse_job(text, job_origin), arguments, resolving);
    if (!one.errors.empty()) return refuse(one.errors);
    jobs.cases.push_back(std::move(one.cases.front()));
  }
  write_err(fmt::format("The sweep has {} of nccl-tests.\n", counted(plan.runs.size(), "run")));
  const auto results = run_cases(jobs, Batching::together, arguments, resolving);
  if (!results) return refuse(results.error());
  if (arguments.has("--dry-run")) return end_dry_run(*results, arguments, env);

  Strings lost;
  TunerFit fit = fit_table(collect_sweep(plan.runs, *results, lost), min_gain, recording.requests);
  fit.warnings.insert(fit.warnings.begin(), lost.begin(), lost.end());
  warn(fit.warnings);
  const bool is_finished =
      std::none_of(results->begin(), results->end(), [](const Result& each) { return each.verdict == Verdict::skip; });
  const bool is_usable = is_finished && !fit.shapes.empty();
  Json runs = to_json(*results, is_usable && lost.empty());
  if (!is_usable) {
    refuse({{fmt::format("{}, so no table is written",
                         is_finished ? "nothing could be compared" : "the sweep did not finish"),
             "the logs are in the run folders, and 'shunter tune fit' reads them"}});
    runs.merge(Json::object({{"table", Json()}, {"warnings", fit.warnings}}));
    if (arguments.has("--json")) print(runs.pretty());
    return exit_negative_verdict;
  }
  SHUNTER_CHECK(deliver_fit(fit, arguments, table_path, runs));
  return lost.empty() ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand tune_sweep_subcommand() {
  using Count = Parameter::Count;
  Subcommand command{
      "tune sweep",
      "Measure what a job recorded, and write a tuner table",
      with_run_options(with_fit_options({
          {"DIR", "", "a run folder, or recordings", Count::some},
          {"--write-table", "TABLE", "the table to write; an old one is replaced", Count::required},
          {"--tests", "DIR", "the folder of all_reduce_perf (default: on the PATH)"},
          {"--pairs", "LIST", "what to try (default: ring/any,tree/any)", Count::any},
          {"--repeat", "N", "runs of each setting (default: 5)"},
          {"--sizes", "N", "how many of the recorded sizes (default: 8)"},
      })),
      {"shunter tune sweep RUN --site site.toml --tests /opt/nccl-tests/build \\\n    --write-table tuner.conf -q",
       "shunter tune sweep RUN --pairs any/simple --write-table t.conf --dry-run"},
      sweep};
  std::erase_if(command.parameters, [](const Parameter& each) { return each.name == "--tag"; });  // its jobs have none
  return command;
}

}  // namespace shunter
