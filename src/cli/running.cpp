#include "cli/running.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/program.hpp"
#include "judge/diagnosis.hpp"
#include "launch/container.hpp"
#include "report/junit.hpp"
#include "report/result_text.hpp"
#include "report/run_view.hpp"
#include "run/run_all.hpp"
#include "run/setup.hpp"

namespace shunter {
namespace {

constexpr int usual_most_jobs = 8;
constexpr int any_number_of_jobs = 1'000'000;

std::string setup_text(const Case& resolved) {
  std::string text;
  for (const auto& step : resolved.setup) {
    text += fmt::format("# Set-up step {}, {}: {}\n", excerpt(step.name, 100),
                        path_exists(step.output) ? "done" : "to be run once",
                        script_line(setup_command(step, step.output)));
  }
  return text;
}

std::string edf_text(const PlannedRun& run) {
  const auto edf = run.launch.files.find(edf_path(run.folder));
  return edf == run.launch.files.end() ? "" : fmt::format("\n# {}:\n{}", script_word(edf->first), edf->second);
}

/// What would run each case. The script of a shared job stands with the first of its cases.
Checked<Strings> plan_all(const std::vector<Case>& cases, const RunOptions& options, LaunchContext context,
                          const Machine& machine) {
  constexpr int example_port = 29500;
  context.port = example_port;
  const RunFolder example(absolute_path(options.root) + "/RUN");
  Strings texts(cases.size());
  Errors errors;
  const auto plan = [&](const std::vector<const Case*>& group) {
    std::vector<RunFolder> folders(1, example);
    while (folders.size() < group.size())
      folders.emplace_back(fmt::format("{}.{}", example.path(), folders.size() + 1));
    const auto runs = plan_batch(group, folders, context);
    if (!runs) {
      errors.insert(errors.end(), runs.error().begin(), runs.error().end());
      return;
    }
    std::string& text = texts[static_cast<std::size_t>(group.front() - cases.data())];
    const PlannedRun& first = runs->front();
    text = first.launch.venue == Venue::batch ? batch_script(*runs, context).text
                                              : describe(*first.resolved, first.launch, context);
    for (const auto& run : *runs) text += edf_text(run);
  };
  std::vector<const Case*> sharing;
  std::set<Strings> signature_files{{}};
  for (const auto& each : cases) {
    if (!each.skipped.empty()) continue;
    for (auto& error : check_launch(each, example, context, machine)) errors.push_back(std::move(error));
    if (const Strings files = each.texts("launch.signatures"); signature_files.insert(files).second) {
      if (const auto loaded = read_signature_files(files).and_then(load_signatures); !loaded)
        errors.push_back(loaded.error());
    }
    if (options.shares_job && venue_of(each, context.env) == Venue::batch) {
      sharing.push_back(&each);
    } else {
      plan({&each});
    }
  }
  if (!sharing.empty()) plan(sharing);
  if (!errors.empty()) return tl::make_unexpected(std::move(errors));
  return texts;
}

void show_launches(const std::vector<Case>& cases, const Strings& commands, bool json) {
  Json listed = Json::array();
  std::string text;
  bool runs_any = false;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Case& each = cases[i];
    const bool is_skipped = !each.skipped.empty();
    runs_any = runs_any || !is_skipped;
    if (is_skipped) text += fmt::format("# {}\n# Skipped: {}\n\n", excerpt(each.name, 200), excerpt(each.skipped, 500));
    if (!commands[i].empty())
      text += fmt::format("# {}\n{}{}\n", excerpt(each.name, 200), setup_text(each), commands[i]);
    Json entry = to_json(Result{each.name, Verdict::skip, {is_skipped ? each.skipped : "dry run"}});
    entry.set("commands", commands[i]);
    listed.push(std::move(entry));
  }
  text += "# Dry run: nothing was started. The run folder and port are chosen at launch.\n";
  print(json ? Json::object({{"format", result_format},
                             {"verdict", runs_any ? "pass" : "fail"},
                             {"dry_run", true},
                             {"cases", listed}})
                   .pretty()
             : text);
}

/// What stands in the way of the call, whatever its jobs say.
void check_call(const std::vector<Case>& cases, const RunOptions& options, const Environment& env, Errors& errors) {
  for (const auto& each : cases) {
    if (!each.skipped.empty()) continue;
    const Venue venue = venue_of(each, env);
    if (options.detaches && venue != Venue::batch) {
      errors.push_back({venue == Venue::here ? "with no scheduler there is nothing to leave the job to"
                                             : "inside an allocation the job is not submitted",
                        "leave the option out", "--detach"});
    }
    const char* client = venue == Venue::batch ? "sbatch" : "srun";
    if (venue != Venue::here && !find_program(client, env)) {
      errors.push_back({fmt::format("shunter cannot submit to Slurm: there is no {} on PATH", client),
                        "run it on the cluster, or here with --set scheduler=local",
                        each.settings.origin("scheduler")});
    }
  }
}

void show_remarks(const std::vector<Case>& cases, const RunOptions& options, const LaunchContext& context) {
  warn_of(cases);
  std::set<std::string> warnings;
  std::set<std::string> notices;
  for (const auto& each : cases) {
    if (!each.skipped.empty()) continue;
    for (auto& warning : launch_warnings(each, context)) warnings.insert(std::move(warning));
    if (options.detaches && parse_int(each.text("launch.retries")) > 0)
      warnings.emplace("a detached run is not retried");
    for (const auto& notice : each.notices) {
      if (notices.insert(notice).second) write_err(fmt::format("note: {}\n", notice));
    }
  }
  warn({warnings.begin(), warnings.end()});
}

std::vector<Result> reject_all(const std::vector<Case>& cases, const Console& console) {
  warn_of(cases);
  std::vector<Result> results;
  for (const auto& each : cases) {
    if (each.rejections.empty()) {
      results.push_back(
          {each.name, Verdict::skip, {each.skipped.empty() ? "another case was rejected" : each.skipped}});
    } else {
      results.push_back({each.name, Verdict::fail, each.rejections});
      console.write(result_text(results.back(), console.colour) + "\n");
    }
  }
  return results;
}

}  // namespace

Parameter quiet_option() { return {"-q,--quiet", "", "leave out the ranks' output"}; }

std::vector<Parameter> with_run_options(std::vector<Parameter> parameters) {
  parameters.push_back(runs_folder_option());
  parameters.push_back({"--dry-run", "", "check the job and print its commands; start nothing"});
  parameters.push_back(quiet_option());
  return with_job_options(std::move(parameters));
}

std::string runs_root(const Arguments& arguments) {
  return arguments.has("--out") ? arguments.text("--out") : "shunter-runs";
}

Checked<std::vector<Result>> run_cases(const Resolution& jobs, Batching batching, const Arguments& arguments,
                                       const ResolveContext& resolving) {
  const LaunchContext context{resolving.env,  resolving.shunter_path,    wrapper_path(), 0,
                              geteuid() == 0, arguments.has("--dry-run")};
  const bool detaches = arguments.has("--detach");
  const auto most_jobs =
      arguments.integer("--max-jobs", detaches ? any_number_of_jobs : usual_most_jobs, 1, any_number_of_jobs);
  const RunOptions options{runs_root(arguments), batching == Batching::together, detaches, most_jobs.value_or(1)};
  const bool is_dry = arguments.has("--dry-run");
  const bool json = arguments.has("--json");

  const auto is_rejected = [](const Case& each) { return !each.rejections.empty(); };
  if (jobs.errors.empty() && std::any_of(jobs.cases.begin(), jobs.cases.end(), is_rejected))
    return reject_all(jobs.cases, Console::open(json, resolving.env));

  Errors errors = jobs.errors;
  if (!most_jobs) errors.push_back(most_jobs.error());
  const auto commands = plan_all(jobs.cases, options, context, resolving.machine);
  if (!commands) errors.insert(errors.end(), commands.error().begin(), commands.error().end());
  if (!is_dry) check_call(jobs.cases, options, context.env, errors);
  if (!errors.empty()) return tl::make_unexpected(tidy_errors(errors));
  show_remarks(jobs.cases, options, context);
  if (is_dry) {
    show_launches(jobs.cases, *commands, json);
    return std::vector<Result>{};
  }
  Interruptions interruptions;
  RunView view(Console::open(json, resolving.env), arguments.has("--quiet"), interruptions);
  return run_all(jobs.cases, options, context, interruptions, view);
}

Expected<void> check_junit_option(const Arguments& arguments) {
  SHUNTER_CHECK(arguments.names_a_file("--junit"));
  const std::string path = arguments.text("--junit");
  if (path.empty() || (is_directory(parent_path(path)) && !is_directory(path))) return {};
  // --out is made by the run.
  if (parent_path(path) == runs_root(arguments) && !is_directory(path)) return make_directories(parent_path(path));
  return fail(fmt::format("cannot write {}", path), "name a file in a folder that exists", "--junit");
}

Expected<int> end_dry_run(const std::vector<Result>& results, const Arguments& arguments, const Environment& env) {
  return results.empty() ? exit_good : report_results(results, arguments, env);
}

Expected<int> report_results(const std::vector<Result>& results, const Arguments& arguments, const Environment& env) {
  const bool json = arguments.has("--json");
  const bool passed = call_passed(results);
  if (results.size() != 1 || results.front().verdict == Verdict::skip)
    Console::open(json, env).write(summary_text(results));
  if (json) print(to_json(results, passed).pretty());
  if (arguments.has("--junit")) SHUNTER_CHECK(write_junit(arguments.text("--junit"), results));
  return passed ? exit_good : exit_negative_verdict;
}

}  // namespace shunter
