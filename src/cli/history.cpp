#include "cli/history.hpp"

#include <algorithm>

#include "base/duration.hpp"
#include "base/files.hpp"
#include "base/table.hpp"
#include "cli/running.hpp"
#include "report/history_text.hpp"

namespace shunter {
namespace {

using Count = Parameter::Count;

/// A date, a date and time, or an age. `is_end` makes a date mean the last second of its day.
Expected<std::time_t> read_moment(const Arguments& arguments, std::string_view option, bool is_end) {
  const std::string text = arguments.text(option);
  if (const auto time = parse_time(is_end && text.size() == 10 ? text + "T23:59:59" : text)) return *time;
  constexpr double oldest = 1e10;
  if (const auto age = text.find_first_of(":-") == std::string::npos ? parse_duration(text) : std::nullopt)
    return std::time(nullptr) - static_cast<std::time_t>(std::min(*age, oldest));
  return fail(fmt::format("'{}' is not a date", excerpt(text, 60)),
              "write it like 2026-01-31 or 2026-01-31T12:00, or as an age such as 7d", std::string(option));
}

/// `run` takes a file where history takes a name, so a file stands for the name in it.
std::string name_or_file(const std::string& typed, Source (*read)(const std::string&), std::string_view key) {
  if (!typed.ends_with(".toml") || !path_exists(typed)) return typed;
  for (const auto& [own_key, setting] : read(typed).settings) {
    if (own_key == key) return setting.value.text;
  }
  return typed;
}

std::string nothing_found(RunIndex& index, const RunFilter& filter, const std::string& root) {
  const Strings jobs = index.jobs();
  if (jobs.empty()) return fmt::format("No run has finished in {}.\n", root);
  const bool is_known = filter.job.empty() || is_among(filter.job, jobs);
  const std::string hint = is_known ? "" : excerpt(suggest(filter.job, jobs), 200);
  return fmt::format("No run matches{}\n", hint.empty() ? "." : "; " + hint);
}

Json history_document(const std::vector<RunRecord>& runs, bool has_more, const RunIndex& index) {
  Json skipped = Json::array();
  for (const auto& problem : index.problems()) skipped.push(trim(describe({problem.message, "", problem.place})));
  Json document = Json::object({{"format", result_format}});
  document.merge(history_json(runs));
  document.merge(Json::object({{"more", has_more}, {"unfinished", index.unfinished()}, {"skipped", skipped}}));
  return document;
}

Expected<int> list_runs(const Arguments& arguments, const Environment& /*env*/) {
  SHUNTER_CHECK(arguments.at_most_one({"--json", "--csv"}));
  const bool is_for_people = !arguments.has("--json") && !arguments.has("--csv");
  SHUNTER_TRY(RunFilter filter, read_filter(arguments));
  if (arguments.text("--limit") != "all") {
    SHUNTER_TRY(const int limit, arguments.integer("--limit", is_for_people ? 40 : 1000, 1, 1 << 30));
    filter.limit = static_cast<std::size_t>(limit) + 1;
  }
  RunIndex index(runs_root(arguments));
  if (arguments.has("--rebuild")) index.forget();
  SHUNTER_TRY(auto runs, find_runs(index, filter, arguments));
  const bool has_more = runs.size() == filter.limit;
  if (has_more) runs.pop_back();
  warn_of(index);

  const std::string more =
      has_more ? fmt::format("These are the latest {}; --limit all shows the rest.\n", counted(runs.size(), "run"))
               : "";
  if (!is_for_people) {
    print(arguments.has("--csv") ? history_csv(runs) : history_document(runs, has_more, index).pretty());
    write_err(more);
    return exit_good;
  }
  const std::string text = runs.empty() ? nothing_found(index, filter, runs_root(arguments)) : history_text(runs);
  const std::string footnotes = more + (index.unfinished() > 0 ? wrapped(unfinished_text(index)) : "");
  print(footnotes.empty() ? text : fmt::format("{}\n{}", text, footnotes));
  return exit_good;
}

Expected<int> show_diff(const Arguments& arguments, const Environment& /*env*/) {
  SHUNTER_TRY(const std::string a, find_run_folder(runs_root(arguments), arguments.text("A")));
  SHUNTER_TRY(const std::string b, find_run_folder(runs_root(arguments), arguments.text("B")));
  SHUNTER_TRY(const RunDiff diff, diff_runs(a, b));
  print(arguments.has("--json") ? to_json(diff).pretty() : diff_text(diff));
  return exit_good;
}

Expected<int> accept(const Arguments& arguments, const Environment& /*env*/) {
  SHUNTER_TRY(const RunRecord run, find_run_folder(runs_root(arguments), arguments.text("RUN")).and_then(read_record));
  SHUNTER_CHECK(accept_level(run));
  print(wrapped(excerpt(
      fmt::format("The history of {} on {} now begins with {}.", run.result.name, run.site, run.folder), 1000)));
  return exit_good;
}

}  // namespace

std::vector<Parameter> with_filter_options(std::vector<Parameter> parameters) {
  parameters.insert(parameters.end(), {runs_folder_option(),
                                       {"--job", "JOB", "only runs of this job: its name or file"},
                                       {"--case", "NAME", "only runs of this case of a matrix"},
                                       {"--label", "NAME=VALUE", "only runs with this label; may repeat", Count::any},
                                       {"--site", "SITE", "only runs on this site: its name or file"},
                                       {"--verdict", "WORD", "only runs that pass, or that fail"},
                                       {"--since", "DATE", "from 2026-01-31, 2026-01-31T12:00, or an age: 7d"},
                                       {"--until", "DATE", "up to and including this date"}});
  return parameters;
}

Expected<RunFilter> read_filter(const Arguments& arguments) {
  for (const auto* option : {"--job", "--case", "--site", "--verdict", "--since", "--until"}) {
    if (arguments.all(option).size() > 1) return fail(fmt::format("{} can be given only once", option));
  }
  RunFilter filter{name_or_file(arguments.text("--job"), read_job_file, "name"), arguments.text("--case"),
                   name_or_file(arguments.text("--site"), read_site_file, "site.name"),
                   lower(arguments.text("--verdict")), arguments.all("--label")};
  if (!filter.verdict.empty() && !is_one_of(filter.verdict, "pass fail skip"))
    return fail(fmt::format("'{}' is not a verdict", excerpt(filter.verdict, 40)), "write pass or fail", "--verdict");
  constexpr std::size_t most_labels = 32;
  if (filter.labels.size() > most_labels)
    return fail(fmt::format("--label can be given at most {} times", most_labels));
  for (const auto& label : filter.labels) {
    if (!contains(label, "="))
      return fail(fmt::format("'{}' is not NAME=VALUE", excerpt(label, 60)), "write it like family=llama", "--label");
  }
  if (arguments.has("--since")) {
    SHUNTER_TRY(filter.since, read_moment(arguments, "--since", false));
  }
  if (arguments.has("--until")) {
    SHUNTER_TRY(filter.until, read_moment(arguments, "--until", true));
  }
  if (filter.since > filter.until) return fail("--since is after --until", "swap them");
  return filter;
}

Expected<std::vector<RunRecord>> find_runs(RunIndex& index, const RunFilter& filter, const Arguments& arguments) {
  const std::string root = runs_root(arguments);
  if (path_exists(root + "/result.json") && path_exists(root + "/output.log"))
    return fail("this is one run's folder", "give --out the folder above it", root);
  if (is_directory(root)) return index.find(filter);
  if (!arguments.has("--out") && !path_exists(root)) return std::vector<RunRecord>{};
  return fail("there is no such folder", "give --out the folder that 'shunter run' wrote to", root);
}

void warn_of(const RunIndex& index) {
  constexpr std::size_t most_named = 20;
  const Errors& problems = index.problems();
  std::string text;
  for (const auto& note : index.notes()) text += fmt::format("note: {}\n", note);
  for (std::size_t i = 0; i < std::min(problems.size(), most_named); ++i) {
    text += fmt::format("warning: skipped {}{}{}\n", excerpt(problems[i].place, 4096),
                        problems[i].place.empty() ? "a run: " : ": ", excerpt(problems[i].message, 4096));
  }
  if (problems.size() > most_named)
    text +=
        fmt::format("warning: skipped {} more, which 'shunter history --json' names\n", problems.size() - most_named);
  write_err(text);
}

std::string unfinished_text(const RunIndex& index) {
  if (index.unfinished() == 0) return "";
  return fmt::format("{} no result: still running, not yet collected, or killed.",
                     index.unfinished() == 1 ? "1 run has" : fmt::format("{} runs have", index.unfinished()));
}

Subcommands history_subcommands() {
  const std::string run_help = "a run: its folder, or its name in 'shunter history'";
  std::vector<Parameter> listing = with_filter_options({});
  listing.insert(listing.end(), {{"--limit", "N", "the latest N or all (default: 40; 1000 as JSON or CSV)"},
                                 json_option(),
                                 {"--csv", "", "print CSV, with a row for each metric of each run"},
                                 {"--rebuild", "", "read every run folder again"}});
  return {compare_subcommand(),
          {"history",
           "List earlier runs, with sparklines and lasting shifts",
           listing,
           {"shunter history --job tiny-gpt --since 7d", "shunter history --label family=llama --limit all --csv",
            "shunter history diff 3f9a01c2 b7e4d655"},
           list_runs},
          {"history diff",
           "Show what differed between two runs",
           {{"A", "", run_help, Count::required},
            {"B", "", "another", Count::required},
            runs_folder_option(),
            json_option()},
           {"shunter history diff 3f9a01c2 shunter-runs/20260131-120000-tiny-gpt"},
           show_diff},
          {"history accept",
           "Start a case's history reference afresh at a run",
           {{"RUN", "", run_help, Count::required}, runs_folder_option()},
           {"shunter history accept b7e4d655"},
           accept},
          report_subcommand()};
}

}  // namespace shunter
