#pragma once

#include "cli/inputs.hpp"
#include "judge/result.hpp"

// What every subcommand that runs cases shares.
namespace shunter {

Parameter quiet_option();

/// The parameters given, then the job options, --out, --dry-run and --quiet.
std::vector<Parameter> with_run_options(std::vector<Parameter> parameters);

/// The folder that holds the run folders.
std::string runs_root(const Arguments& arguments);

enum class Batching {
  apart,     ///< each case may be a Slurm job of its own
  together,  ///< strictly in order, and under Slurm in one allocation, so that all get the same nodes
};

/// Checks that the cases can start, runs them and shows their progress. There is one result for each case, in order.
/// Under --dry-run it prints their commands and gives no results. Errors mean that nothing was started.
/// If a check has rejected a case, nothing starts either, and there are results also under --dry-run.
Checked<std::vector<Result>> run_cases(const Resolution& jobs, Batching batching, const Arguments& arguments,
                                       const ResolveContext& resolving);

/// Fails if --junit names a file that cannot be written, which is better known before a run than after it.
Expected<void> check_junit_option(const Arguments& arguments);

/// The exit status after run_cases under --dry-run. If a check has rejected a case, it reports that.
Expected<int> end_dry_run(const std::vector<Result>& results, const Arguments& arguments, const Environment& env);

/// The summary, and the documents that --json and --junit ask for. Returns the exit status.
Expected<int> report_results(const std::vector<Result>& results, const Arguments& arguments, const Environment& env);

}  // namespace shunter
