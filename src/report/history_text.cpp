#include "report/history_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "base/duration.hpp"
#include "base/table.hpp"
#include "report/escape.hpp"
#include "run/compare_arms.hpp"

namespace shunter {
namespace {

constexpr std::size_t screen_width = 80;

/// The runs of each case, oldest first; the case that ran last comes last.
std::vector<std::vector<RunRecord>> by_case(const std::vector<RunRecord>& runs) {
  std::map<std::tuple<std::string, std::string, std::string>, std::size_t> places;
  std::vector<std::vector<RunRecord>> groups;
  for (const auto& run : runs) {
    const std::string comparison = run.label(comparison_label);
    const auto [place, is_new] =
        places.try_emplace({run.is_compared() ? run.job : run.result.name, run.site, comparison}, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(run);
  }
  for (auto& group : groups) std::reverse(group.begin(), group.end());
  std::reverse(groups.begin(), groups.end());
  return groups;
}

/// As many of the metrics as fit.
std::string runs_table(const std::vector<RunRecord>& runs) {
  const bool is_comparison = runs.back().is_compared();
  std::vector<Strings> rows{{"run", "started", "verdict", is_comparison ? "arm" : ""}};
  for (const auto& run : runs) {
    const std::string arm = run.label(arm_label);
    rows.push_back({short_run_name(run.folder), format_local_time("%Y-%m-%d %H:%M", run.started),
                    std::string(name_of(run.result.verdict)), excerpt(arm.substr(arm.find('=') + 1), 16)});
  }
  std::string table = format_table(rows, "  ");
  for (const auto& metric : runs.back().result.metrics) {
    rows.front().push_back(excerpt(metric.name, 18));
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const Measurement* own = runs[i].metric(metric.name);
      rows[i + 1].push_back(own != nullptr && own->value ? format_number(*own->value) : "-");
    }
    std::string wider = format_table(rows, "  ");
    const auto lines = split(wider, '\n');
    if (std::any_of(lines.begin(), lines.end(), [](std::string_view line) { return line.size() > screen_width; }))
      break;
    table = std::move(wider);
  }
  return table;
}

std::string trends_text(const std::vector<RunRecord>& runs) {
  constexpr std::size_t longest_sparkline = 24;
  std::vector<Strings> rows;
  std::string shifts;
  for (const auto& trend : trends_of(runs)) {
    std::vector<double> values;
    for (const auto& point : trend.points) values.push_back(point.value);
    if (values.empty()) continue;
    values.erase(values.begin(), values.end() - static_cast<long>(std::min(values.size(), longest_sparkline)));
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    rows.push_back({excerpt(trend.name, 14), sparkline(values),
                    excerpt(fmt::format("{} to {} {}", format_number(*low), format_number(*high), trend.unit), 32)});
    if (trend.shift) shifts += wrap(excerpt(describe_shift(trend), 600), "  shift: ", "    ");
  }
  return format_table(rows, "  ") + shifts;
}

std::string shown(const Json& value) {
  return value.is_null() ? "(none)" : value == Json("") ? "''" : excerpt(plain_text(value), 2000);
}

std::string differences_text(const RunDiff& diff) {
  constexpr std::size_t most_of_placement = 16;
  std::string text;
  std::string section;
  std::size_t of_placement = 0;
  for (const auto& each : diff.differences) {
    if (std::exchange(section, each.section) != each.section) text += fmt::format("\n{}\n", section);
    if (section == "placement" && ++of_placement > most_of_placement) continue;
    const std::string key = excerpt(each.key, 200);
    const std::string line = fmt::format("  {}: {} -> {}\n", key, shown(each.a), shown(each.b));
    text += line.size() <= screen_width
                ? line
                : fmt::format("  {}:\n    A  {}\n    B  {}\n", key, shown(each.a), shown(each.b));
  }
  if (of_placement > most_of_placement)
    text += fmt::format("  and {} more, which --json lists\n", of_placement - most_of_placement);
  return text.empty() ? "\nThe settings, nodes, versions and placement are the same.\n" : text;
}

std::string bounds_text(const Json& bounds, bool is_ratio) {
  if (bounds.items().size() != 2) return "";
  const double low = bounds.items()[0].number();
  const double high = bounds.items()[1].number();
  return is_ratio ? fmt::format("{:.4g} to {:.4g}", low, high)
                  : fmt::format("{} to {}", format_number(low), format_number(high));
}

}  // namespace

std::string sparkline(const std::vector<double>& values) {
  constexpr std::array blocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  std::string line;
  for (const double value : values) {
    const double share = *high / 2 > *low / 2 ? (value / 2 - *low / 2) / (*high / 2 - *low / 2) : 0.45;
    line += blocks.at(static_cast<std::size_t>(std::lround(share * 7)));
  }
  return line;
}

std::string measurement_text(const Measurement& metric) {
  if (!metric.value) return "no value";
  return fmt::format("{}{}{}", format_number(*metric.value), metric.unit.empty() ? "" : " ", metric.unit);
}

std::string history_text(const std::vector<RunRecord>& runs) {
  Strings blocks;
  for (const auto& group : by_case(runs)) {
    const RunRecord& last = group.back();
    const std::string arm = last.label(arm_label);
    const std::string title =
        last.is_compared() ? fmt::format("{} on {}, comparing {}", last.job, last.site, arm.substr(0, arm.find('=')))
                           : fmt::format("{} on {}", last.result.name, last.site);
    std::string block = fmt::format("{}\n{}", excerpt(title, 300), runs_table(group));
    if (!last.is_compared() && group.size() > 1) block += trends_text(group);
    if (!last.result.reasons.empty()) block += wrap(excerpt(last.result.reasons.front(), 300), "  last run: ", "    ");
    blocks.push_back(std::move(block));
  }
  return join(blocks, "\n");
}

Json history_json(const std::vector<RunRecord>& runs) {
  Json listed = Json::array();
  for (const auto& run : runs) listed.push(to_json(run));
  Json shifts = Json::array();
  for (const auto& group : by_case(runs)) {
    for (const auto& trend : group.back().is_compared() ? std::vector<MetricTrend>{} : trends_of(group)) {
      if (!trend.shift) continue;
      shifts.push(Json::object({{"name", group.back().result.name},
                                {"site", group.back().site},
                                {"metric", trend.name},
                                {"run", trend.points[trend.shift->first].run},
                                {"before", trend.shift->before},
                                {"after", trend.shift->after}}));
    }
  }
  Json json = Json::object();
  json.set("runs", std::move(listed));
  json.set("shifts", std::move(shifts));
  return json;
}

std::string history_csv(const std::vector<RunRecord>& runs) {
  std::string csv =
      "run,started,job,case,site,verdict,seconds,nodes,labels,reason,metric,value,unit,reference,min,max\n";
  const auto number = [](const std::optional<double>& value) { return value ? fmt::format("{}", *value) : ""; };
  for (const auto& run : runs) {
    Strings labels;
    for (const auto& [name, value] : run.labels) labels.push_back(fmt::format("{}={}", name, value));
    const std::string common = fmt::format(
        "{},{},{},{},{},{},{:.3f},{},{},{}", csv_text(run.folder), format_utc(run.started), csv_text(run.job),
        csv_text(run.result.name), csv_text(run.site), name_of(run.result.verdict), run.seconds,
        csv_text(join(run.nodes, " ")), csv_text(join(labels, " ")), csv_text(join(run.result.reasons, ". ")));
    if (run.result.metrics.empty()) csv += fmt::format("{},,,,,,\n", common);
    for (const auto& metric : run.result.metrics) {
      csv += fmt::format("{},{},{},{},{},{},{}\n", common, csv_text(metric.name), number(metric.value),
                         csv_text(metric.unit), number(metric.reference), number(metric.lowest_allowed),
                         number(metric.highest_allowed));
    }
  }
  return csv;
}

std::string diff_text(const RunDiff& diff) {
  std::vector<Strings> rows{
      {"", "A", "B", "", ""},
      {"verdict", std::string(name_of(diff.a.result.verdict)), std::string(name_of(diff.b.result.verdict))},
      {"time", format_duration(diff.a.seconds), format_duration(diff.b.seconds)}};
  const Json metrics = compared_metrics(diff);
  const auto figure = [](const Json& value) { return value.is_null() ? "-" : format_number(value.number()); };
  for (const auto& name : metrics.keys()) {
    const Json& metric = metrics[name];
    rows.push_back({excerpt(name, 20), figure(metric["a"]), figure(metric["b"]), excerpt(metric["unit"].text(), 14),
                    metric["ratio"].is_null() ? "" : fmt::format("{:+.1f}%", 100 * (metric["ratio"].number() - 1))});
  }
  return fmt::format("A  {}\nB  {}\n\n{}{}", excerpt(diff.a.folder, 200), excerpt(diff.b.folder, 200),
                     format_table(rows, "  "), differences_text(diff));
}

std::vector<Strings> comparison_rows(const Json& comparison) {
  std::vector<Strings> rows{{"arm", "runs", "median", "interval", "ratio", "interval"}};
  for (const auto& arm : comparison["arms"].items()) {
    rows.push_back({arm_name(arm["value"]), std::to_string(arm["runs"].integer()),
                    arm["median"].is_null() ? "-" : format_number(arm["median"].number()),
                    bounds_text(arm["interval"], false),
                    arm["ratio"].is_null() ? "-" : fmt::format("{:.3f}", arm["ratio"].number()),
                    bounds_text(arm["ratio_interval"], true)});
  }
  return rows;
}

std::string comparison_title(const Json& comparison) {
  const std::string& unit = comparison["unit"].text();
  return fmt::format("{} of {} by {} ({}{} is better)", comparison["metric"].text(), comparison["name"].text(),
                     comparison["key"].text(), unit.empty() ? "" : unit + ", ", comparison["better"].text());
}

Strings comparison_caveats(const Json& comparison) {
  Strings caveats;
  for (const auto& arm : comparison["arms"].items()) {
    if (arm["failed"].integer() > 0) {
      caveats.push_back(fmt::format("{} cannot win: {} failed; the first: {}", arm_name(arm["value"]),
                                    counted(static_cast<std::size_t>(arm["failed"].integer()), "run"),
                                    excerpt(arm["failure"].text(), 300)));
    }
  }
  for (const auto& warning : comparison["warnings"].items()) caveats.push_back("warning: " + warning.text());
  return caveats;
}

std::string comparison_text(const Json& comparison) {
  constexpr std::size_t widest_arm = 16;
  auto rows = comparison_rows(comparison);
  std::string legend;
  for (std::size_t i = 1; i < rows.size(); ++i) {
    if (rows[i][0].size() <= widest_arm) continue;
    legend += fmt::format("  ({}) {}\n", i, rows[i][0]);
    rows[i][0] = fmt::format("({})", i);
  }
  std::string text = wrap(excerpt(comparison_title(comparison), 600), "", "  ") + format_table(rows, "  ") + legend;
  for (const auto& caveat : comparison_caveats(comparison)) text += wrap(caveat, "", "  ");
  return text + wrap(excerpt(comparison["summary"].text(), 2000), "", "");
}

}  // namespace shunter
