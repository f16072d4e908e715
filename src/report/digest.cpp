#include "report/digest.hpp"

#include <algorithm>
#include <cmath>

namespace shunter {

std::string headline(const RunDigest& digest) {
  const auto passed = std::count_if(digest.runs.begin(), digest.runs.end(),
                                    [](const ReportedRun& each) { return each.run.result.verdict == Verdict::pass; });
  return fmt::format("{} of {} passed", passed, counted(digest.runs.size(), "case"));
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

}  // namespace shunter
