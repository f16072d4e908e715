#include "report/history_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <tuple>

#include "base/duration.hpp"
#include "base/table.hpp"
#include "report/escape.hpp"

namespace shunter {
namespace {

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

std::size_t widest(const Strings& cells) {
  std::size_t width = 0;
  for (const auto& cell : cells) width = std::max(width, width_of(cell));
  return width;
}

/// By column, heading first: the run, the facts about it, then every metric that one of the runs has.
std::vector<Strings> run_columns(const std::vector<RunRecord>& runs) {
  std::vector<Strings> columns{{"run"}, {"started"}, {"verdict"}};
  if (runs.back().is_compared()) columns.push_back({"arm"});
  for (const auto& run : runs) {
    const std::string arm = run.label(arm_label);
    const Strings facts{short_run_name(run.folder), format_local_time("%Y-%m-%d %H:%M", run.started),
                        std::string(name_of(run.result.verdict)), excerpt(arm.substr(arm.find('=') + 1), 200)};
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(facts[i]);
  }
  std::set<std::string> seen;
  for (auto latest = runs.rbegin(); latest != runs.rend(); ++latest) {
    for (const auto& metric : latest->result.metrics) {
      if (!seen.insert(metric.name).second) continue;
      Strings& column = columns.emplace_back(1, excerpt(metric.name, 200));
      for (const auto& run : runs) {
        const Measurement* own = run.metric(metric.name);
        column.push_back(own != nullptr && own->value ? format_number(*own->value) : "-");
      }
    }
  }
  return columns;
}

/// Columns that do not fit go on in another table.
std::string runs_table(const std::vector<RunRecord>& runs) {
  const std::vector<Strings> columns = run_columns(runs);
  std::string text;
  for (std::size_t next = 1; next < columns.size();) {
    std::vector<Strings> rows;
    for (const auto& name : columns.front()) rows.push_back({name});
    for (std::size_t used = 2 + widest(columns.front()); next < columns.size(); ++next) {
      used += 2 + widest(columns[next]);
      if (used > screen_width && rows.front().size() > 1) break;
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(columns[next][i]);
    }
    text += format_table(rows, "  ");
  }
  return text;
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
    rows.push_back({excerpt(trend.name, 200), sparkline(values),
                    excerpt(fmt::format("{} to {} {}", format_number(*low), format_number(*high), trend.unit), 200)});
    if (trend.shift) shifts += wrapped(excerpt(describe_shift(trend), 600), "  shift: ", "    ");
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
    text += width_of(line) <= screen_width
                ? line
                : fmt::format("  {}:\n{}{}", key, wrapped(shown(each.a), "    A  ", "       "),
                              wrapped(shown(each.b), "    B  ", "       "));
  }
  if (of_placement > most_of_placement)
    text += fmt::format("  and {} more, which --json lists\n", of_placement - most_of_placement);
  return text.empty() ? "\nThe settings, nodes, versions and placement are the same.\n" : text;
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

std::string history_text(const std::vector<RunRecord>& runs) {
  Strings blocks;
  for (const auto& group : by_case(runs)) {
    const RunRecord& last = group.back();
    const std::string arm = last.label(arm_label);
    const std::string title =
        last.is_compared() ? fmt::format("{} on {}, comparing {}", last.job, last.site, arm.substr(0, arm.find('=')))
                           : fmt::format("{} on {}", last.result.name, last.site);
    std::string block = wrapped(excerpt(title, 300), "", "    ") + runs_table(group);
    if (!last.is_compared() && group.size() > 1) block += trends_text(group);
    if (!last.result.reasons.empty())
      block += wrapped(excerpt(last.result.reasons.front(), 300), "  last run: ", "    ");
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
    rows.push_back({excerpt(name, 200), figure(metric["a"]), figure(metric["b"]), excerpt(metric["unit"].text(), 200),
                    metric["ratio"].is_null() ? "" : fmt::format("{:+.1f}%", 100 * (metric["ratio"].number() - 1))});
  }
  return fmt::format("A  {}\nB  {}\n\n{}{}", excerpt(diff.a.folder, 200), excerpt(diff.b.folder, 200),
                     format_table(rows, "  "), differences_text(diff));
}

}  // namespace shunter
