#include "report/digest.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/duration.hpp"
#include "report/escape.hpp"
#include "report/history_text.hpp"

namespace shunter {
namespace {

std::string markdown_table(const std::vector<Strings>& rows) {
  std::string text;
  for (const auto& row : rows) {
    const bool is_heading = text.empty();
    for (const auto& cell : row) text += fmt::format("| {} ", markdown_text(cell));
    text += "|\n";
    if (is_heading) text += fmt::format("|{}|\n", join(Strings(row.size(), "---"), "|"));
  }
  return text;
}

/// With a label before it, so that the text cannot start a block of its own.
std::string markdown_item(std::string_view label, std::string_view text) {
  return fmt::format("- {}: {}\n", label, markdown_text(excerpt(text, 600)));
}

std::string markdown_verdicts(const RunDigest& digest) {
  constexpr std::size_t longest_sparkline = 12;
  std::vector<Strings> rows{{"Verdict", "Case", "Site", "Metric", "Value", "Reference", "Change", "History"}};
  for (const auto& [run, trends] : digest.runs) {
    Strings row{run.result.verdict == Verdict::fail ? "FAIL" : std::string(name_of(run.result.verdict)),
                excerpt(run.result.name, 200),
                run.site,
                "",
                "",
                "",
                "",
                ""};
    if (run.result.metrics.empty()) rows.push_back(row);
    for (const auto& metric : run.result.metrics) {
      std::vector<double> values;
      for (const auto& trend : trends) {
        for (std::size_t i = 0; trend.name == metric.name && i < trend.points.size(); ++i) {
          if (i + longest_sparkline >= trend.points.size()) values.push_back(trend.points[i].value);
        }
      }
      rows.push_back({row[0], row[1], row[2], metric.name, measurement_text(metric), reference_text(metric),
                      deviation_text(metric), values.size() > 1 ? sparkline(values) : ""});
      row.assign(3, "");
    }
  }
  return "\n" + markdown_table(rows);
}

std::string perflog_field(std::string_view text) {
  std::string field = replace_all(excerpt(text, text.size()), "|", "/");
  if (field.find_first_of("=+-@\"") == field.find_first_not_of(' ') && !trim(field).empty()) field.insert(0, "'");
  return field;
}

/// ReFrame's thresholds are fractions of the reference, or absolute beside a reference of 0.
std::string perflog_metric(const Measurement* metric) {
  if (metric == nullptr) return "null|null|null|null|null";
  const double reference = metric->reference.value_or(0);
  const auto threshold = [&](const std::optional<double>& bound) -> std::string {
    if (!bound) return "None";
    return fmt::format("{:.10g}", reference == 0 ? *bound : (*bound - reference) / std::abs(reference));
  };
  return fmt::format("{}|{}|{}|{}|{}", metric->value ? fmt::format("{}", *metric->value) : "null",
                     perflog_field(metric->unit), reference, threshold(metric->lowest_allowed),
                     threshold(metric->highest_allowed));
}

std::string perflog_line(const RunRecord& run, const Strings& metrics) {
  const auto document = read_result_document(run.dir());
  const Json settings = document ? (*document)["settings"] : Json();
  const auto setting = [&](std::string_view key) { return perflog_field(plain_text(settings[key]["value"])); };
  const auto or_null = [](const std::string& text) { return text.empty() ? "null" : perflog_field(text); };
  const double ended = static_cast<double>(run.started) + run.seconds;
  const double tasks =
      settings["resources.nodes"]["value"].number() * settings["resources.ranks_per_node"]["value"].number();
  const std::string name = perflog_field(run.result.name);
  Strings fields{std::string(name_of(run.result.verdict)),
                 format_local_time("%Y-%m-%dT%H:%M:%S", static_cast<std::time_t>(ended)),
                 perflog_field(settings["description"]["value"].text()),
                 "{}",
                 "builtin",
                 settings["slurm.exclusive"]["value"].is_true() ? "true" : "false",
                 "{}",
                 fmt::format("{:.3f}", ended),
                 run.result.exit_code ? std::to_string(*run.result.exit_code) : "null",
                 perflog_field(join(run.nodes, ",")),
                 "null",
                 or_null(run.slurm_job),
                 "",
                 name,
                 "null",
                 setting("node.gpus"),
                 format_number(tasks),
                 "null",
                 setting("resources.ranks_per_node"),
                 "null",
                 settings["slurm.partition"].is_null() ? "default" : setting("slurm.partition")};
  for (const auto& metric : metrics) fields.push_back(perflog_metric(run.metric(metric)));
  fields.insert(fields.end(), {name, perflog_field(run.site), name, "null"});
  return join(fields, "|") + "\n";
}

}  // namespace

std::string headline(const RunDigest& digest) {
  const auto passed = std::count_if(digest.runs.begin(), digest.runs.end(),
                                    [](const ReportedRun& each) { return each.run.result.verdict == Verdict::pass; });
  return fmt::format("{} of {} passed", passed, counted(digest.runs.size(), "case"));
}

std::string reference_text(const Measurement& metric) {
  Strings parts;
  if (metric.reference) parts.push_back(format_number(*metric.reference));
  if (metric.lowest_allowed) parts.push_back("at least " + format_number(*metric.lowest_allowed));
  if (metric.highest_allowed) parts.push_back("at most " + format_number(*metric.highest_allowed));
  return join(parts, ", ");
}

std::string deviation_text(const Measurement& metric) {
  if (!metric.value || metric.reference.value_or(0) == 0) return "";
  return fmt::format("{:+.1f}%", 100 * (*metric.value - *metric.reference) / std::abs(*metric.reference));
}

std::string cause_summary(const Json& cause) {
  Strings where;
  for (const auto* part : {"rank", "node", "line"}) {
    if (!cause[part].is_null() && cause[part] != Json(""))
      where.push_back(fmt::format("{} {}", part, plain_text(cause[part])));
  }
  const std::string& summary = cause["summary"].text();
  return where.empty() || summary.empty() ? summary : fmt::format("{} ({})", summary, join(where, ", "));
}

Strings remarks_on(const ReportedRun& reported) {
  Strings remarks = reported.run.result.notes;
  for (const auto& trend : reported.trends) {
    const std::string shift = describe_shift(trend);
    const auto names_it = [&](const std::string& note) { return note.starts_with(shift); };
    if (trend.shift && std::none_of(remarks.begin(), remarks.end(), names_it)) remarks.push_back(shift);
  }
  return remarks;
}

std::string markdown_report(const RunDigest& digest) {
  std::string text = fmt::format("## shunter: {}\n{}", headline(digest), markdown_verdicts(digest));
  for (const auto& reported : digest.runs) {
    const Result& result = reported.run.result;
    std::string items;
    if (const std::string cause = cause_summary(result.cause); !cause.empty()) items += markdown_item("Cause", cause);
    for (const auto& [label, part] : {std::pair("Log", "text"), {"Advice", "advice"}}) {
      if (!result.cause[part].text().empty()) items += markdown_item(label, result.cause[part].text());
    }
    for (const auto& reason : result.reasons) items += markdown_item("Failed", reason);
    for (const auto& remark : remarks_on(reported)) items += markdown_item("Note", remark);
    if (!items.empty()) {
      text += fmt::format("\n### {} on {}\n\n{}", markdown_text(excerpt(result.name, 200)),
                          markdown_text(reported.run.site), items);
    }
  }
  for (const auto& comparison : digest.comparisons) {
    text +=
        fmt::format("\n### {}\n\n{}\n{}", markdown_text(comparison_title(comparison)),
                    markdown_table(comparison_rows(comparison)), markdown_item("Result", comparison["summary"].text()));
    for (const auto& caveat : comparison_caveats(comparison)) text += markdown_item("Note", caveat);
  }
  if (!digest.notes.empty()) text += "\n### Left out\n\n";
  for (const auto& note : digest.notes) text += markdown_item("Note", note);
  return text;
}

std::string perflog_text(const std::vector<RunRecord>& runs) {
  Strings metrics;
  std::set<std::string> seen;
  std::string text =
      "result|job_completion_time|descr|env_vars|environ|exclusive_access|extra_resources|job_completion_time_unix|"
      "job_exitcode|job_nodelist|job_submit_time|jobid|modules|name|num_cpus_per_task|num_gpus_per_node|num_tasks|"
      "num_tasks_per_core|num_tasks_per_node|num_tasks_per_socket|partition|";
  for (const auto& run : runs) {
    for (const auto& metric : run.result.metrics) {
      if (!seen.insert(metric.name).second) continue;
      metrics.push_back(metric.name);
      text += fmt::format("{0}_value|{0}_unit|{0}_ref|{0}_lower_thres|{0}_upper_thres|", perflog_field(metric.name));
    }
  }
  text += "short_name|system|unique_name|use_multithreading\n";
  for (const auto& run : runs) text += perflog_line(run, metrics);
  return text;
}

Json bencher_json(const std::vector<RunRecord>& runs) {
  std::map<std::string, std::set<std::string>> sites;
  for (const auto& run : runs) sites[run.result.name].insert(run.site);
  Json benchmarks = Json::object();
  for (const auto& run : runs) {
    Json measures = Json::object();
    for (const auto& metric : run.result.metrics) {
      if (metric.value) measures.set(metric.name, Json::object({{"value", metric.value}}));
    }
    // A run that crashed measured only a part of the work.
    if (measures.keys().empty() || run.result.exit_code.value_or(0) != 0) continue;
    const std::string& name = run.result.name;
    benchmarks.set(sites[name].size() > 1 ? fmt::format("{} on {}", name, run.site) : name, std::move(measures));
  }
  return benchmarks;
}

}  // namespace shunter
