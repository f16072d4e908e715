#include "report/comparison.hpp"
#include "report/digest.hpp"
#include "report/escape.hpp"
#include "report/history_text.hpp"
#include "report/result_text.hpp"

namespace shunter {
namespace {

std::string table_of(std::vector<Strings> rows) {
  for (auto& row : rows) {
    for (auto& cell : row) cell = markdown_text(cell);
  }
  return markdown_table(rows);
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
  return "\n" + table_of(rows);
}

}  // namespace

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
    text += fmt::format("\n### {}\n\n{}\n{}", markdown_text(comparison_title(comparison)),
                        table_of(comparison_rows(comparison)), markdown_item("Result", comparison["summary"].text()));
    for (const auto& caveat : comparison_caveats(comparison)) text += markdown_item("Note", caveat);
  }
  if (!digest.notes.empty()) text += "\n### Left out\n\n";
  for (const auto& note : digest.notes) text += markdown_item("Note", note);
  return text;
}

}  // namespace shunter
