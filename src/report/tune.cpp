#include "report/tune.hpp"

#include <algorithm>

#include "base/table.hpp"

namespace shunter {
namespace {

Json known(int count) { return count < 0 ? Json() : Json(count); }

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }
std::string time_text(double us) { return fmt::format("{:.{}f}", us, us < 1000 ? 2 : 0); }

/// Numbers line up on the right.
std::string table_of(std::vector<Strings> rows, std::initializer_list<std::size_t> numeric) {
  for (const std::size_t column : numeric) {
    std::size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row[column].size());
    for (auto& row : rows) row[column].insert(0, width - row[column].size(), ' ');
  }
  return format_table(rows, "  ");
}

std::string sizes_table(const FittedShape& fitted, bool has_calls) {
  std::vector<Strings> rows{{"size", "default us", "best other", "us", "gain", has_calls ? "calls" : "", "rule"}};
  for (const auto& size : fitted.sizes) {
    rows.push_back({size_text(size.bytes), time_text(size.default_us), size.best ? size.best->text() : "",
                    size.best ? time_text(size.best_us) : "", size.best ? percent(size.gain()) : "",
                    size.calls > 0 ? std::to_string(size.calls) : "", size.has_rule ? "yes" : size.why_not});
  }
  return table_of(rows, {0, 1, 3, 4, 5});
}

struct RuleUse {
  std::uint64_t calls = 0;
  double traffic = 0;
  std::string text{};
};

/// By line; 0 holds the calls that no rule took. Empty if nothing is known of rules.
std::map<int, RuleUse> rule_uses(const RequestsView& view) {
  std::map<int, RuleUse> uses;
  for (const auto& rule : view.rules) uses[rule.line].text = rule_text(rule);
  for (const auto& request : view.recording.requests) {
    if (request.rule_line < 0) continue;
    uses[request.rule_line].calls += request.calls;
    uses[request.rule_line].traffic += request.traffic();
  }
  return uses;
}

RuleUse total_of(const Recording& recording) {
  RuleUse total;
  for (const auto& request : recording.requests) {
    total.calls += request.calls;
    total.traffic += request.traffic();
  }
  return total;
}

double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

std::string rules_text(const RequestsView& view, double traffic) {
  const auto uses = rule_uses(view);
  if (uses.empty()) return "No table was in use. --table shows what one would do.\n";
  std::vector<Strings> rows{{"line", "calls", "traffic", "rule"}};
  Strings unused;
  for (const auto& [line, use] : uses) {
    if (use.calls == 0) {
      unused.push_back(std::to_string(line));
      continue;
    }
    rows.push_back({line == 0 ? "-" : std::to_string(line), std::to_string(use.calls),
                    percent(share(use.traffic, traffic)), line == 0 ? "none: the library chose" : use.text});
  }
  return fmt::format(
      "Rules that {}:\n{}{}", view.is_predicted ? "would be hit" : "were hit", table_of(rows, {0, 1, 2}),
      unused.empty()
          ? ""
          : wrapped(fmt::format("Never hit: line{} {}", unused.size() > 1 ? "s" : "", join(unused, ", ")), "", "  "));
}

}  // namespace

std::string sweep_text(const SweepFile& file) {
  std::vector<std::pair<std::string, std::vector<Strings>>> sections;
  for (const auto& test : file.tests) {
    for (const auto& row : test.rows) {
      const std::string title =
          fmt::format("{} ({})", shape_text(row.collective, row.nodes, row.ranks), excerpt(test.place, 200));
      if (sections.empty() || sections.back().first != title)
        sections.push_back({title, {{"size", "us", row.in_place_us ? "in place" : ""}}});
      sections.back().second.push_back(
          {size_text(row.bytes), time_text(row.time_us), row.in_place_us ? time_text(*row.in_place_us) : "",
           row.algorithm.empty() ? "" : excerpt(fmt::format("{}/{}", row.algorithm, row.protocol), 30)});
    }
  }
  Strings texts;
  for (const auto& [title, rows] : sections) texts.push_back(wrapped(title, "", "  ") + table_of(rows, {0, 1, 2}));
  return join(texts, "\n");
}

Json sweep_json(const SweepFile& file) {
  Json rows = Json::array();
  for (const auto& test : file.tests) {
    for (const auto& row : test.rows) {
      Json entry = Json::object({{"collective", row.collective},
                                 {"bytes", row.bytes},
                                 {"time_us", row.time_us},
                                 {"ranks", known(row.ranks)},
                                 {"nodes", known(row.nodes)}});
      if (!row.algorithm.empty()) entry.merge(Json::object({{"algorithm", row.algorithm}, {"protocol", row.protocol}}));
      if (row.channels > 0) entry.set("channels", row.channels);
      rows.push(std::move(entry));
    }
  }
  return Json::object({{"rows", rows}, {"left_out", file.left_out}, {"warnings", file.warnings}});
}

std::string fit_text(const TunerFit& fit, const std::string& table_path) {
  std::string text;
  for (const auto& fitted : fit.shapes)
    text += fmt::format("{}{}\n", wrapped(fitted.shape.text(), "", "  "),
                        sizes_table(fitted, fit.weighted_gain.has_value()));
  if (fit.weighted_gain) {
    text += wrapped(
        fmt::format("Weighted by the recorded calls, the table saves {} of the time in collectives. The measured sizes "
                    "carry {} of the recorded traffic.",
                    percent(*fit.weighted_gain), percent(fit.measured_traffic.value_or(0))));
  }
  return text + wrapped(fmt::format("Wrote {} to {}{}", counted(fit.rules.size(), "rule"), table_path,
                                    fit.rules.empty() ? ": no known pair beat the default." : "."));
}

Json fit_json(const TunerFit& fit, const std::string& table_path) {
  Strings rules;
  for (const auto& rule : fit.rules) rules.push_back(rule_text(rule));
  Json sizes = Json::array();
  for (const auto& fitted : fit.shapes) {
    for (const auto& size : fitted.sizes) {
      sizes.push(Json::object({{"collective", nccl::collective_names[fitted.shape.collective]},
                               {"nodes", known(fitted.shape.nodes)},
                               {"ranks", known(fitted.shape.ranks)},
                               {"bytes", size.bytes},
                               {"default_us", size.default_us},
                               {"best", size.best ? Json(size.best->text()) : Json()},
                               {"best_us", size.best ? Json(size.best_us) : Json()},
                               {"gain", size.gain()},
                               {"rule", size.has_rule},
                               {"why_not", size.has_rule ? Json() : Json(size.why_not)},
                               {"calls", size.calls}}));
    }
  }
  return Json::object({{"table", table_path},
                       {"rules", rules},
                       {"sizes", sizes},
                       {"weighted_gain", fit.weighted_gain},
                       {"measured_traffic", fit.measured_traffic},
                       {"warnings", fit.warnings}});
}

std::string findings_text(const std::vector<TableFinding>& findings, const TunerTable& table, const std::string& path) {
  std::string text;
  std::size_t dead = 0;
  for (const auto& finding : findings) {
    dead += finding.is_dead ? 1 : 0;
    text += wrapped(fmt::format("{}:{}: {}{}", path, finding.line, finding.is_dead ? "" : "note: ", finding.message),
                    "", "  ");
    text += wrapped(finding.hint, "  ", "  ");
  }
  return text + fmt::format("{}{}; digest {}\n", counted(table.rules.size(), "rule"),
                            dead == 0 ? "" : fmt::format(", of which {} can never apply", dead), table.digest);
}

Json findings_json(const std::vector<TableFinding>& findings, const TunerTable& table) {
  Json problems = Json::array();
  for (const auto& finding : findings) {
    problems.push(Json::object({{"line", finding.line},
                                {"kind", finding.kind},
                                {"severity", finding.is_dead ? "error" : "note"},
                                {"message", finding.message},
                                {"fix", finding.hint}}));
  }
  return Json::object({{"rules", table.rules.size()}, {"digest", table.digest}, {"problems", problems}});
}

std::string requests_text(const RequestsView& view, std::size_t most_rows) {
  const Recording& recording = view.recording;
  const RuleUse total = total_of(recording);
  const std::string title =
      fmt::format("{} in {}\n", counted(total.calls, "call"), counted(recording.files, "recording"));
  if (total.calls == 0)
    return title + "The library never asked the tuner; docs/tuner.md lists the calls that bypass it.\n";
  const auto sizes = merged_by_size(recording.requests);
  std::map<std::tuple<std::string, int, int, std::uint64_t>, std::set<int>> lines;
  for (const auto& each : recording.requests) {
    if (each.rule_line >= 0) lines[{each.collective, each.nodes, each.ranks, each.bytes}].insert(each.rule_line);
  }
  std::vector<Strings> rows{{"collective", "nodes", "ranks", "size", "calls", "traffic", lines.empty() ? "" : "line"}};
  double rest = total.traffic;
  for (std::size_t i = 0; i < std::min(sizes.size(), most_rows); ++i) {
    const RecordedRequest& size = sizes[i];
    Strings rules;
    for (const int line : lines[{size.collective, size.nodes, size.ranks, size.bytes}])
      rules.push_back(line == 0 ? "-" : std::to_string(line));
    rows.push_back({size.collective, std::to_string(size.nodes), std::to_string(size.ranks), size_text(size.bytes),
                    std::to_string(size.calls), percent(share(size.traffic(), total.traffic)), join(rules, ",")});
    rest -= size.traffic();
  }
  const std::string more = sizes.size() <= most_rows ? ""
                                                     : fmt::format("  and {} with {} of the traffic; see --limit\n",
                                                                   counted(sizes.size() - most_rows, "other size"),
                                                                   percent(share(std::max(rest, 0.0), total.traffic)));
  return fmt::format("{}{}{}\n{}", title, table_of(rows, {1, 2, 3, 4, 5}), more, rules_text(view, total.traffic));
}

Json requests_json(const RequestsView& view) {
  const RuleUse total = total_of(view.recording);
  Json requests = Json::array();
  for (const auto& each : view.recording.requests) {
    requests.push(Json::object({{"collective", each.collective},
                                {"bytes", each.bytes},
                                {"nodes", each.nodes},
                                {"ranks", each.ranks},
                                {"pipe_ops", each.pipe_ops},
                                {"reg_buff", known(each.reg_buff)},
                                {"count", each.calls},
                                {"traffic", share(each.traffic(), total.traffic)},
                                {"rule", each.rule_line > 0 ? Json(each.rule_line) : Json()}}));
  }
  Json rules = Json::array();
  for (const auto& [line, use] : rule_uses(view)) {
    if (line == 0) continue;
    rules.push(Json::object({{"line", line},
                             {"rule", use.text.empty() ? Json() : Json(use.text)},
                             {"count", use.calls},
                             {"traffic", share(use.traffic, total.traffic)}}));
  }
  return Json::object({{"files", view.recording.files},
                       {"count", total.calls},
                       {"requests", requests},
                       {"rules", rules},
                       {"predicted", view.is_predicted},
                       {"warnings", view.recording.warnings}});
}

}  // namespace shunter
