#include "report/result_text.hpp"

#include <algorithm>

#include "base/duration.hpp"
#include "base/table.hpp"
#include "report/console.hpp"

namespace shunter {
namespace {

std::string verdict_word(Verdict verdict, bool colour) {
  if (verdict == Verdict::pass) return highlighted("PASS", Hue::green, colour);
  return verdict == Verdict::fail ? highlighted("FAIL", Hue::red, colour) : highlighted("SKIP", Hue::yellow, colour);
}

}  // namespace

std::string measurement_text(const Measurement& metric) {
  if (!metric.value) return "no value";
  return fmt::format("{}{}{}", format_number(*metric.value), metric.unit.empty() ? "" : " ", metric.unit);
}

std::string reference_text(const Measurement& metric) {
  Strings parts;
  if (metric.reference) parts.push_back(format_number(*metric.reference));
  if (metric.lowest_allowed) parts.push_back("at least " + format_number(*metric.lowest_allowed));
  if (metric.highest_allowed) parts.push_back("at most " + format_number(*metric.highest_allowed));
  return join(parts, ", ");
}

std::string result_text(const Result& result, bool colour, double seconds) {
  std::vector<Strings> rows;
  rows.reserve(result.metrics.size());
  for (const auto& metric : result.metrics) {
    rows.push_back({metric.name, measurement_text(metric), counted(metric.samples, "sample"),
                    (metric.reference ? "reference " : "") + reference_text(metric)});
  }
  std::string text =
      fmt::format("{} {}{}\n{}", verdict_word(result.verdict, colour), excerpt(result.name, 200),
                  seconds > 0 ? fmt::format(" ({})", format_duration(seconds)) : "", format_table(rows, "  "));
  for (const auto& reason : result.reasons) text += wrapped(reason, "  - ", "    ");
  if (const std::string& advice = result.cause["advice"].text(); !advice.empty())
    text += wrapped(advice, "  next: ", "        ");
  for (const auto& note : result.notes) text += wrapped(note, "  note: ", "        ");
  return text;
}

std::string summary_text(const std::vector<Result>& results) {
  const std::size_t skipped = count_verdicts(results, Verdict::skip);
  std::string text =
      fmt::format("{} of {} passed", count_verdicts(results, Verdict::pass), counted(results.size(), "case"));
  if (skipped > 0) text += fmt::format("; {} not started", skipped);
  text += skipped == results.size() ? ". Nothing ran, which is not a pass.\n" : ".\n";
  for (const auto& result : results) {
    if (result.verdict != Verdict::fail) continue;
    const std::string reason = result.reasons.empty() ? "" : ": " + excerpt(result.reasons.front(), 200);
    text += wrapped(excerpt(result.name, 200) + reason, "  failed: ", "    ");
  }
  return text;
}

std::size_t count_verdicts(const std::vector<Result>& results, Verdict verdict) {
  return static_cast<std::size_t>(
      std::count_if(results.begin(), results.end(), [&](const Result& result) { return result.verdict == verdict; }));
}

}  // namespace shunter
