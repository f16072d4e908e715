#include "cli/running.hpp"

#include <unistd.h>

#include "report/console.hpp"

namespace shunter {
namespace {

Expected<void> show_launches(const std::vector<Case>& cases, const std::string& root, LaunchContext context,
                             bool json) {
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
  return print(
      json ? Json::object({{"format", result_format}, {"verdict", "pass"}, {"dry_run", true}, {"cases", listed}})
                 .pretty()
           : text);
}

}  // namespace

std::vector<Parameter> with_run_options(std::vector<Parameter> parameters) {
  parameters.push_back({"--out", "DIR", "where run folders go (default: shunter-runs)"});
  parameters.push_back({"--dry-run", "", "check the job and print its commands; start nothing"});
  parameters.push_back({"-q,--quiet", "", "show progress but not the program's output"});
  return with_job_options(std::move(parameters));
}

std::string runs_root(const Arguments& arguments) {
  return arguments.has("--out") ? arguments.text("--out") : "shunter-runs";
}

Checked<std::vector<Result>> run_cases(const Resolution& jobs, Batching, const Arguments& arguments,
                                       const ResolveContext& resolving) {
  const LaunchContext context{resolving.env, resolving.shunter_path, wrapper_path(), 0, geteuid() == 0};
  Errors errors = jobs.errors;
  for (const auto& each : jobs.cases) {
    if (!each.skipped.empty()) continue;
    for (auto& error : check_launch(each, context, resolving.machine)) errors.push_back(std::move(error));
  }
  if (!errors.empty()) return tl::make_unexpected(tidy_errors(errors));
  warn_of(jobs.cases);
  const bool json = arguments.has("--json");
  const std::string root = runs_root(arguments);
  std::vector<Result> results;
  if (arguments.has("--dry-run")) {
    if (const auto shown = show_launches(jobs.cases, root, context, json); !shown)
      return tl::make_unexpected(Errors{shown.error()});
    return results;
  }

  Interruptions interruptions;
  RunView view(Console::open(json, resolving.env), arguments.has("--quiet"), interruptions);
  for (const auto& each : jobs.cases) {
    if (interruptions.count() > 0 || !each.skipped.empty()) {
      results.push_back({each.name,
                         Verdict::skip,
                         {each.skipped.empty() ? "the run was interrupted before this case began" : each.skipped}});
      continue;
    }
    auto result = run_case(each, root, context, interruptions, view);
    if (!result && results.empty())
      return tl::make_unexpected(
          Errors{{result.error().message,
                  result.error().hint.empty() ? "choose another place with --out" : result.error().hint}});
    results.push_back(result
                          ? std::move(*result)
                          : Result{each.name, Verdict::fail, {"it could not be started: " + result.error().message}});
  }
  return results;
}

}  // namespace shunter
