#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "base/files.hpp"
#include "bind/watch_plan.hpp"
#include "cli/history.hpp"
#include "cli/running.hpp"
#include "report/digest.hpp"
#include "report/junit.hpp"
#include "run/compare_arms.hpp"

namespace shunter {
namespace {

constexpr std::array<std::string_view, 5> formats{"--html", "--markdown", "--junit", "--perflog", "--bencher"};

/// The folders of runs that a report reads. Runs named by their paths can lie in several.
class Archive {
 public:
  RunIndex& at(const std::string& root) { return indexes_.try_emplace(absolute_path(root), root).first->second; }

  Expected<std::vector<MetricTrend>> trends_up_to(const RunRecord& run) {
    const RunFilter filter{.job = run.job,
                           .name = run.result.name,
                           .site = run.site,
                           .until = run.started,
                           .compared = run.is_compared(),
                           .limit = runs_in_a_trend};
    SHUNTER_TRY(auto runs, at(parent_path(run.dir())).find(filter));
    std::erase_if(runs, [&](const RunRecord& other) { return !other.is_before(run); });
    std::reverse(runs.begin(), runs.end());
    runs.push_back(run);
    return trends_of(runs);
  }

  /// Warns of what is left out, and returns it for the report's readers.
  [[nodiscard]] Strings left_out() const {
    Strings notes;
    for (const auto& [root, index] : indexes_) {
      warn_of(index);
      if (index.unfinished() > 0) notes.push_back(unfinished_text(index));
      if (!index.problems().empty())
        notes.push_back(counted(index.problems().size(), "record") + " could not be used; 'shunter history' says why.");
    }
    return notes;
  }

 private:
  std::map<std::string, RunIndex> indexes_;
};

/// The latest comparison of each case, site, setting and metric among these runs, which are newest first.
std::vector<Json> comparisons_in(const std::vector<RunRecord>& runs) {
  std::vector<Json> comparisons;
  std::set<Strings> seen;
  for (const auto& run : runs) {
    const std::string path = comparison_file(run.dir());
    if (!run.is_compared() || !path_exists(path)) continue;
    const Json found = read_json_file(path).value_or(Json());
    if (found["format"] != Json(result_format) || found["arms"].items().empty()) {
      warn({fmt::format("skipped {}: it is damaged, or of a newer format", excerpt(path, 4096))});
    } else if (seen.insert({found["name"].text(), run.site, found["key"].text(), found["metric"].text()}).second) {
      comparisons.push_back(found);
    }
  }
  return comparisons;
}

struct Subjects {
  std::vector<RunRecord> cases;   ///< each gets a verdict
  std::vector<Json> comparisons;  ///< documents of `compare --json`
  std::vector<RunRecord> logged;  ///< each gets a line of the performance log
};

Expected<Subjects> named_subjects(const Arguments& arguments) {
  for (const auto& option : with_filter_options({})) {
    if (option.name != "--out") SHUNTER_CHECK(arguments.at_most_one({"RUN", option.name}));
  }
  std::vector<RunRecord> runs;
  for (const auto& typed : arguments.all("RUN")) {
    SHUNTER_TRY(RunRecord run, find_run_folder(runs_root(arguments), typed).and_then(read_record));
    runs.push_back(std::move(run));
  }
  std::sort(runs.rbegin(), runs.rend(), [](const RunRecord& a, const RunRecord& b) { return a.is_before(b); });
  return Subjects{runs, comparisons_in(runs), runs};
}

Expected<Subjects> filtered_subjects(const Arguments& arguments, RunIndex& index) {
  constexpr std::size_t most_compared_runs = 2000;
  SHUNTER_TRY(RunFilter filter, read_filter(arguments));
  Subjects subjects;
  // The runs of comparisons get verdicts of their own only where there are no others.
  for (const bool compared : {false, true}) {
    if (!subjects.cases.empty()) break;
    filter.compared = compared;
    filter.latest_of_each_case = false;
    if (arguments.has("--perflog")) {
      SHUNTER_TRY(subjects.logged, find_runs(index, filter, arguments));
    }
    filter.latest_of_each_case = true;
    SHUNTER_TRY(subjects.cases, find_runs(index, filter, arguments));
  }
  filter.latest_of_each_case = false;
  filter.compared = true;
  filter.limit = most_compared_runs;
  SHUNTER_TRY(const auto compared, find_runs(index, filter, arguments));
  subjects.comparisons = comparisons_in(compared);
  return subjects;
}

/// The lists of runs are oldest first.
std::string render(std::string_view format, const Subjects& subjects, const RunDigest& digest) {
  if (format == "--html") return html_report(digest);
  if (format == "--markdown") return markdown_report(digest);
  if (format == "--perflog") return perflog_text(subjects.logged);
  if (format == "--bencher") return bencher_json(subjects.cases).pretty();
  std::vector<Result> results;
  std::vector<double> seconds;
  for (const auto& run : subjects.cases) {
    results.push_back(run.result);
    seconds.push_back(run.seconds);
  }
  return junit_xml(results, seconds);
}

Expected<std::map<std::string_view, std::string>> read_outputs(const Arguments& arguments) {
  std::map<std::string_view, std::string> outputs;
  std::set<std::string> paths;
  for (const auto format : formats) {
    if (!arguments.has(format)) continue;
    if (!paths.insert(outputs[format] = arguments.text(format)).second)
      return fail(fmt::format("two formats would be written to {}", outputs[format]), "give each its own file");
  }
  if (outputs.empty()) outputs["--html"] = "shunter-report.html";
  return outputs;
}

Expected<int> report(const Arguments& arguments, const Environment& /*env*/) {
  SHUNTER_TRY(const auto outputs, read_outputs(arguments));
  Archive archive;
  SHUNTER_TRY(Subjects subjects, arguments.has("RUN") ? named_subjects(arguments)
                                                      : filtered_subjects(arguments, archive.at(runs_root(arguments))));
  RunDigest digest{{}, subjects.comparisons};
  for (const auto& run : subjects.cases) {
    ReportedRun& reported = digest.runs.emplace_back(ReportedRun{run});
    if (outputs.contains("--html") || outputs.contains("--markdown")) {
      SHUNTER_TRY(reported.trends, archive.trends_up_to(run));
    }
  }
  std::stable_sort(digest.runs.begin(), digest.runs.end(), [](const ReportedRun& a, const ReportedRun& b) {
    return std::tuple(a.run.result.verdict != Verdict::fail, a.run.result.name) <
           std::tuple(b.run.result.verdict != Verdict::fail, b.run.result.name);
  });
  digest.notes = archive.left_out();
  if (digest.runs.empty()) {
    return fail(fmt::format("there is no finished run to report in {}", runs_root(arguments)),
                "'shunter history' lists the runs; --out names another folder of runs");
  }
  std::reverse(subjects.cases.begin(), subjects.cases.end());
  std::reverse(subjects.logged.begin(), subjects.logged.end());
  for (const auto& [format, path] : outputs) {
    const std::string text = render(format, subjects, digest);
    SHUNTER_CHECK(write_or_print(path, text));
    if (path != "-") write_err(fmt::format("Wrote {}: {}.\n", path, headline(digest)));
  }
  return exit_good;
}

}  // namespace

Subcommand report_subcommand() {
  return {"report",
          "Write runs as HTML, Markdown, JUnit, a perflog or Bencher",
          with_filter_options(
              {{"RUN", "", "runs to report (default: the latest of each case)", Parameter::Count::any},
               {"--html", "FILE", "write one page (with no format: shunter-report.html)"},
               {"--markdown", "FILE", "write for a pull request; any one FILE may be -, for standard output"},
               junit_option(),
               {"--perflog", "FILE", "write the columns of ReFrame's performance log"},
               {"--bencher", "FILE", "write Bencher's metric JSON"}}),
          {"shunter report", "shunter report --label commit=3f9a01c --markdown - --junit results.xml"},
          report};
}

}  // namespace shunter
