#include "report/junit.hpp"

#include <algorithm>
#include <numeric>

#include "base/files.hpp"
#include "history/run_record.hpp"
#include "report/escape.hpp"
#include "report/result_text.hpp"

namespace shunter {
namespace {

std::string properties_xml(const Result& result) {
  std::string xml;
  for (const auto& metric : result.metrics) {
    if (metric.value)
      xml += fmt::format("        <property name=\"{}\" value=\"{}\"/>\n", xml_text(metric.name), *metric.value);
  }
  return xml.empty() ? "" : fmt::format("      <properties>\n{}      </properties>\n", xml);
}

std::string verdict_xml(const Result& result) {
  const std::string message = xml_text(result.reasons.empty() ? "" : excerpt(result.reasons.front(), 500));
  if (result.verdict == Verdict::pass) return "";
  if (result.verdict == Verdict::skip) return fmt::format("      <skipped message=\"{}\"/>\n", message);
  Strings lines = result.reasons;
  for (const auto* part : {"summary", "text", "advice"}) {
    if (!result.cause[part].text().empty()) lines.push_back(result.cause[part].text());
  }
  const std::string& kind = result.cause["kind"].text();
  return fmt::format("      <failure message=\"{}\" type=\"{}\">{}</failure>\n", message,
                     xml_text(kind.empty() ? "failed" : kind), xml_text(join(lines, "\n")));
}

std::string output_xml(const Result& result) {
  Strings lines;
  for (const auto& metric : result.metrics)
    lines.push_back(fmt::format("{}: {}", metric.name, measurement_text(metric)));
  for (const auto& note : result.notes) lines.push_back("note: " + note);
  if (result.dir) lines.push_back("run folder: " + *result.dir);
  return lines.empty() ? "" : fmt::format("      <system-out>{}</system-out>\n", xml_text(join(lines, "\n")));
}

double recorded_seconds(const Result& result) {
  if (!result.dir) return 0;
  const auto record = read_result_document(*result.dir);
  return record ? (*record)["seconds"].number() : 0;
}

}  // namespace

std::string junit_xml(const std::vector<Result>& results, const std::vector<double>& seconds) {
  std::string cases;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Result& result = results[i];
    cases += fmt::format("    <testcase name=\"{}\" classname=\"{}\" time=\"{:.3f}\">\n{}{}{}    </testcase>\n",
                         xml_text(result.name), xml_text(result.name.substr(0, result.name.find('['))), seconds[i],
                         properties_xml(result), verdict_xml(result), output_xml(result));
  }
  const std::string totals =
      fmt::format(R"(name="shunter" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}")", results.size(),
                  count_verdicts(results, Verdict::fail), count_verdicts(results, Verdict::skip),
                  std::accumulate(seconds.begin(), seconds.end(), 0.0));
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n{1}  </testsuite>\n"
      "</testsuites>\n",
      totals, cases);
}

Expected<void> write_junit(const std::string& path, const std::vector<Result>& results) {
  std::vector<double> seconds(results.size());
  std::transform(results.begin(), results.end(), seconds.begin(), recorded_seconds);
  return write_file(path, junit_xml(results, seconds));
}

}  // namespace shunter
