#include "judge/judge.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "cli/inputs.hpp"
#include "report/result_text.hpp"

namespace shunter {
namespace {

bool judged_alike(const Case& a, const Case& b) {
  const auto criteria = [](const Case& each) {
    Strings parts;
    for (const auto& [key, setting] : each.settings.all()) {
      if (key.starts_with("sanity.") || key.starts_with("metrics.")) parts.push_back(key + setting.value.toml());
    }
    for (const auto& metric : each.criteria.metrics) parts.push_back(Json(metric.reference).line());
    return parts;
  };
  return criteria(a) == criteria(b);
}

bool can_be_read_twice(const std::string& path) {
  struct stat status {};
  return path != "-" && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

/// Files are searched for a cause only once the run has failed; a stream has to be searched as it goes by.
Expected<Result> judge_and_diagnose(const Case& resolved, std::string name, const Strings& logs, int exit_code) {
  SHUNTER_TRY(const auto files, read_signature_files(resolved.texts("launch.signatures")));
  const bool reads_twice = std::all_of(logs.begin(), logs.end(), can_be_read_twice);
  SHUNTER_TRY(auto signatures, load_signatures(files));
  Diagnosis diagnosis(std::move(signatures));
  Judge judge(resolved.criteria, reads_twice ? nullptr : &diagnosis);
  for (const auto& log : logs) SHUNTER_CHECK(judge.read_log(log));
  Result result = judge.finish(std::move(name), exit_code);
  for (const auto& metric : resolved.criteria.metrics) {
    if (metric.follows_history)
      result.notes.push_back(fmt::format("{} follows history, which only 'shunter run' judges", metric.name));
  }
  if (judge.ran_well()) return result;
  if (reads_twice) {
    Judge reader({}, &diagnosis);
    for (const auto& log : logs) SHUNTER_CHECK(reader.read_log(log));
    reader.finish("", 0);
  }
  if (const auto& cause = diagnosis.cause()) {
    result.cause = to_json(*cause);
    result.reasons.insert(result.reasons.begin(), describe(*cause));
  }
  return result;
}

Expected<int> judge_logs(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const int exit_code, arguments.integer("--exit-code", 0, -255, 65535));
  SHUNTER_TRY(const ResolveContext context, resolve_context(env, true));
  const Resolution job = resolve_jobs(arguments, context);
  if (!job.errors.empty()) return refuse(job.errors);
  const Case& first = job.cases.front();
  for (const auto& other : job.cases) {
    if (judged_alike(first, other)) continue;
    return fail(fmt::format("{} and {} are judged differently", first.name, other.name),
                "say which one ran, with --set KEY=VALUE for each key of the matrix", first.job_file);
  }
  warn_of({first});

  SHUNTER_TRY(const Result result,
              judge_and_diagnose(first, job.cases.size() == 1 ? first.name : first.settings.text("name"),
                                 arguments.all("LOG"), exit_code));
  const bool passed = result.verdict == Verdict::pass;
  print(arguments.has("--json") ? to_json({result}, passed).pretty()
                                : result_text(result, Console::open(false, env).colour));
  return passed ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand judge_subcommand() {
  return {"judge",
          "Judge the logs of a run that something else started",
          with_job_options({{"JOB", "", "a job file with [sanity] and [metrics]", Parameter::Count::required},
                            {"LOG", "", "the logs of one run; - is standard input", Parameter::Count::some},
                            {"--exit-code", "N", "the run's exit status (default: 0)"}}),
          {"shunter judge job.toml slurm-123.out slurm-123.err --exit-code 0",
           "zcat old.log.gz | shunter judge job.toml -"},
          judge_logs};
}

}  // namespace shunter
