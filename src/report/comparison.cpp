#include "report/comparison.hpp"

#include "base/table.hpp"
#include "run/compare_arms.hpp"

namespace shunter {
namespace {

std::string bounds_text(const Json& bounds, bool is_ratio) {
  if (bounds.items().size() != 2) return "";
  const double low = bounds.items()[0].number();
  const double high = bounds.items()[1].number();
  return is_ratio ? fmt::format("{:.4g} to {:.4g}", low, high)
                  : fmt::format("{} to {}", format_number(low), format_number(high));
}

}  // namespace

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
    legend += wrapped(rows[i][0], fmt::format("  ({}) ", i), "      ");
    rows[i][0] = fmt::format("({})", i);
  }
  std::string text = wrapped(excerpt(comparison_title(comparison), 600), "", "  ") + format_table(rows, "  ") + legend;
  for (const auto& caveat : comparison_caveats(comparison)) text += wrapped(caveat, "", "  ");
  return text + wrapped(excerpt(comparison["summary"].text(), 2000));
}

}  // namespace shunter
