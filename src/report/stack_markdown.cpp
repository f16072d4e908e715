#include <algorithm>
#include <map>
#include <set>

#include "report/escape.hpp"
#include "report/stack_text.hpp"

namespace shunter {
namespace {

std::string escaped(std::string_view text) { return markdown_text(excerpt(text, 400)); }

std::string verdict(const BuildOutcome& outcome) {
  return outcome.status == "success" ? "SUCCESS" : outcome.status == "fail" ? "**FAIL**" : "not built";
}

}  // namespace

std::string build_report_markdown(const BuildReport& report) {
  std::string text =
      fmt::format("Test report from {}, {}: **{}**\n\n{} of {} succeeded\n\n{}\n\n", escaped(report.cluster),
                  report.time, report.successes() == report.outcomes.size() ? "SUCCESS" : "FAILED", report.successes(),
                  report.outcomes.size(), escaped(report.host.line()));
  for (const auto& each : report.outcomes) {
    text += fmt::format("- {} {}\n", verdict(each), escaped(each.file));
    for (const auto* note : {&each.reason, &each.job}) {
      if (!note->empty()) text += fmt::format("  - {}\n", escaped(*note));
    }
  }
  return text;
}

std::string build_matrix_markdown(const std::vector<BuildReport>& clusters) {
  std::map<std::string, Strings> cells;
  std::map<std::string, std::set<std::string>> digests;
  Strings heading{"Easyconfig"};
  Strings totals{"Succeeded"};
  std::string hosts;
  std::string notes;
  for (std::size_t column = 0; column < clusters.size(); ++column) {
    const BuildReport& report = clusters[column];
    const auto same_name = [&](const BuildReport& each) { return each.cluster == report.cluster; };
    const bool is_shared = std::count_if(clusters.begin(), clusters.end(), same_name) > 1;
    const std::string name =
        escaped(is_shared ? fmt::format("{} ({})", report.cluster, report.host.name) : report.cluster);
    heading.push_back(name);
    totals.push_back(fmt::format("{} of {}", report.successes(), report.outcomes.size()));
    hosts += fmt::format("- **{}**, {}: {}\n", name, escaped(report.time), escaped(report.host.line()));
    for (const auto& each : report.outcomes) {
      cells.try_emplace(each.file, clusters.size(), "-").first->second[column] = verdict(each);
      digests[each.file].insert(each.digest);
      for (const auto* note : {&each.reason, &each.job}) {
        if (!note->empty()) notes += fmt::format("- {} on {}: {}\n", escaped(each.file), name, escaped(*note));
      }
    }
  }
  std::vector<Strings> rows{heading};
  for (auto& [file, row] : cells) {
    row.insert(row.begin(), escaped(file));
    rows.push_back(row);
    if (digests[file].size() > 1) notes += fmt::format("- {} was not the same text on every cluster\n", escaped(file));
  }
  rows.push_back(totals);
  return fmt::format("{}\nClusters:\n\n{}{}{}", markdown_table(rows), hosts, notes.empty() ? "" : "\nNotes:\n\n",
                     notes);
}

}  // namespace shunter
