#include <algorithm>

#include "base/duration.hpp"
#include "report/charts.hpp"
#include "report/comparison.hpp"
#include "report/digest.hpp"
#include "report/escape.hpp"
#include "report/layout.hpp"
#include "report/result_text.hpp"
#include "version.hpp"

namespace shunter {
namespace {

constexpr std::string_view style_sheet =
#include "data/report.css.inc"
    ;

/// So that a page of a large matrix stays small enough to open.
constexpr std::size_t most_detailed_runs = 100;
constexpr std::size_t most_drawn_hosts = 4;

/// `text` stays text.
std::string element(std::string_view tag, std::string_view text, std::string_view style = "") {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, style.empty() ? "" : fmt::format(R"( class="{}")", style),
                     xml_text(text));
}

std::string badge(Verdict verdict) {
  return element("span", name_of(verdict), fmt::format("badge {}", name_of(verdict)));
}

std::string list_of(const Strings& items, std::string_view style) {
  std::string html;
  for (const auto& item : items) html += element("li", excerpt(item, 1000));
  return items.empty() ? "" : fmt::format("<ul class=\"{}\">{}</ul>\n", style, html);
}

std::string table_of(const Strings& headings, std::string_view rows) {
  std::string html;
  for (const auto& heading : headings) html += element("th", heading);
  return fmt::format("<div class=\"wide\"><table><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table></div>\n", html,
                     rows);
}

std::string verdicts_html(const RunDigest& digest) {
  std::string rows;
  for (std::size_t i = 0; i < digest.runs.size(); ++i) {
    const RunRecord& run = digest.runs[i].run;
    const std::string name = xml_text(excerpt(run.result.name, 300));
    std::string start = fmt::format("<tr class=\"first\"><td>{}</td><td>{}</td>{}", badge(run.result.verdict),
                                    i < most_detailed_runs ? fmt::format(R"(<a href="#run-{}">{}</a>)", i, name) : name,
                                    element("td", run.site));
    if (run.result.metrics.empty()) rows += fmt::format("{}<td colspan=\"4\"></td></tr>\n", start);
    for (const auto& metric : run.result.metrics) {
      rows += fmt::format("{}{}{}{}{}</tr>\n", std::exchange(start, R"(<tr><td colspan="3"></td>)"),
                          element("td", metric.name), element("td", measurement_text(metric), "figure"),
                          element("td", reference_text(metric), "faint"), element("td", deviation_text(metric)));
    }
  }
  return fmt::format("<section>{}</section>\n",
                     table_of({"Verdict", "Case", "Site", "Metric", "Value", "Reference", "Change"}, rows));
}

std::string facts_html(const RunRecord& run) {
  Strings facts{run.site,
                format_local_time("%Y-%m-%d %H:%M %Z", run.started),
                format_duration(run.seconds),
                run.nodes.size() > 4 ? counted(run.nodes.size(), "node") : join(run.nodes, ", "),
                run.gpu,
                run.image,
                run.slurm_job.empty() ? "" : "Slurm job " + run.slurm_job};
  for (const auto& [name, value] : run.labels) facts.push_back(fmt::format("{}={}", name, value));
  facts.push_back(run.folder);
  std::erase(facts, "");
  return element("p", join(facts, " · "), "facts");
}

std::string failure_html(const RunRecord& run) {
  const Result& result = run.result;
  if (result.reasons.empty()) return "";
  std::string html;
  if (const std::string cause = cause_summary(result.cause); !cause.empty()) html += element("strong", cause);
  if (!result.cause["text"].text().empty()) html += element("pre", excerpt(result.cause["text"].text(), 1000));
  if (!result.cause["advice"].text().empty()) html += element("p", result.cause["advice"].text());
  html += list_of(result.reasons, "reasons");
  if (const Strings lines = run.only_regressed ? Strings{} : last_log_lines(run); !lines.empty())
    html +=
        fmt::format("<details><summary>The end of the log</summary>{}</details>", element("pre", join(lines, "\n")));
  return fmt::format("<div class=\"failure\">{}</div>\n", html);
}

std::string figure(std::string_view caption, std::string_view content) {
  return fmt::format("<figure>{}{}</figure>\n", element("figcaption", caption), content);
}

std::string metrics_html(const ReportedRun& reported) {
  const auto curves = read_curves(reported.run);
  std::string html;
  for (const auto& metric : reported.run.result.metrics) {
    const auto curve = curves.find(metric.name);
    const auto trend = std::find_if(reported.trends.begin(), reported.trends.end(),
                                    [&](const MetricTrend& each) { return each.name == metric.name; });
    const bool has_samples = curve != curves.end() && !curve->second.buckets.empty();
    const bool has_history = trend != reported.trends.end() && !trend->points.empty();
    if (!has_samples && !has_history) continue;
    html +=
        fmt::format("<h3>{} {}</h3><div class=\"pair\">{}{}</div>\n", xml_text(metric.name),
                    element("span", measurement_text(metric), "faint"),
                    figure("Per step", has_samples ? samples_chart(curve->second, metric)
                                                   : element("p", "The log has no samples.")),
                    has_history ? figure("Over " + counted(trend->points.size(), "run"), history_chart(*trend)) : "");
  }
  return html;
}

std::string placement_html(const RunRecord& run, bool is_open) {
  const auto layouts = lay_out_reports(read_recorded_ranks(run.dir()));
  if (layouts.empty()) return "";
  std::string html;
  for (std::size_t i = 0; i < std::min(layouts.size(), most_drawn_hosts); ++i) html += draw_svg(layouts[i]);
  if (layouts.size() > most_drawn_hosts)
    html += element("p", fmt::format("{} more placements are in placement.json.", layouts.size() - most_drawn_hosts));
  // Inside HTML the namespace is implied, and without it the page holds no address at all.
  return fmt::format("<details class=\"placement\"{}><summary>Placement</summary>{}</details>\n",
                     is_open ? " open" : "", replace_all(html, R"( xmlns="http://www.w3.org/2000/svg")", ""));
}

std::string run_html(const ReportedRun& reported, std::size_t number) {
  const RunRecord& run = reported.run;
  return fmt::format("<section id=\"run-{}\"><h2>{} {}</h2>{}\n{}{}{}{}</section>\n", number, badge(run.result.verdict),
                     xml_text(excerpt(run.result.name, 300)), facts_html(run), failure_html(run),
                     list_of(remarks_on(reported), "notes"), metrics_html(reported), placement_html(run, number == 0));
}

std::string comparison_html(const Json& comparison) {
  const auto cells = comparison_rows(comparison);
  std::string rows;
  for (std::size_t i = 1; i < cells.size(); ++i) {
    rows += "<tr class=\"first\">";
    for (const auto& cell : cells[i]) rows += element("td", cell);
    rows += "</tr>\n";
  }
  const auto& arms = comparison["arms"].items();
  const bool has_values =
      std::any_of(arms.begin(), arms.end(), [](const Json& arm) { return !arm["median"].is_null(); });
  const auto started = parse_time(comparison["started"].text());
  return fmt::format("<section><h2>{} {}</h2>{}{}{}<div class=\"pair\">{}{}</div></section>\n",
                     element("span", "compare", "badge"), xml_text(comparison_title(comparison)),
                     element("p",
                             fmt::format("{} · {}", comparison["site"].text(),
                                         format_local_time("%Y-%m-%d %H:%M %Z", started.value_or(0))),
                             "facts"),
                     element("p", comparison["summary"].text(), "figure"),
                     list_of(comparison_caveats(comparison), "notes"), table_of(cells.front(), rows),
                     has_values ? figure("Each run, the median and its interval", comparison_chart(comparison)) : "");
}

}  // namespace

std::string html_report(const RunDigest& digest) {
  Strings notes = digest.notes;
  if (digest.runs.size() > most_detailed_runs)
    notes.push_back(fmt::format("Only the first {} cases are shown in detail.", most_detailed_runs));
  std::string body = list_of(notes, "notes") + verdicts_html(digest);
  for (const auto& comparison : digest.comparisons) body += comparison_html(comparison);
  for (std::size_t i = 0; i < std::min(digest.runs.size(), most_detailed_runs); ++i)
    body += run_html(digest.runs[i], i);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>shunter: {0}</title>
<style>
{1}</style>
</head>
<body>
<h1>{0}</h1>
{2}<footer>In the charts, green is the allowed range, the dashed line the reference, grey the warm-up, and a red diamond
a failed run. Made by shunter {3}.</footer>
</body>
</html>
)",
                     headline(digest), style_sheet, body, SHUNTER_VERSION);
}

}  // namespace shunter
