#include "stack/build_report.hpp"

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "bind/secrets.hpp"

namespace shunter {
namespace {

constexpr int report_format = 1;
constexpr std::size_t most_report_bytes = std::size_t{4} << 20;
constexpr auto npos = std::string_view::npos;

bool sounds_secret(std::string_view name) {
  const auto signs = words("key secret token passw api auth credential private licen");
  return std::any_of(signs.begin(), signs.end(), [&](std::string_view sign) { return contains(lower(name), sign); });
}

}  // namespace

std::size_t BuildReport::successes() const {
  return static_cast<std::size_t>(std::count_if(outcomes.begin(), outcomes.end(),
                                                [](const BuildOutcome& each) { return each.status == "success"; }));
}

Json to_json(const BuildReport& report) {
  Json results = Json::array();
  for (const auto& each : report.outcomes) {
    results.push(Json::object({{"file", each.file},
                               {"digest", each.digest},
                               {"status", each.status},
                               {"reason", each.reason},
                               {"job", each.job}}));
  }
  return Json::object({{"format", report_format},
                       {"cluster", report.cluster},
                       {"time", report.time},
                       {"succeeded", report.successes()},
                       {"total", report.outcomes.size()},
                       {"host", to_json(report.host)},
                       {"easyconfigs", results}});
}

Expected<BuildReport> read_build_report(const std::string& path) {
  const auto wrong = [&](const std::string& why) {
    return fail("this is not a test report: " + why, "give the .json file that 'shunter stack test' wrote", path);
  };
  SHUNTER_TRY(const std::string text, read_text_file(path, most_report_bytes));
  const auto json = Json::parse(text);
  if (!json) return wrong(json.error().message);
  const Json& results = (*json)["easyconfigs"];
  if (results.kind() != Json::Kind::array || (*json)["cluster"].text().empty()) return wrong("it lists no easyconfigs");
  if ((*json)["format"] != Json(report_format))
    return fail("the report has another format", "use a newer shunter", path);
  BuildReport report{(*json)["cluster"].text(), (*json)["time"].text(), build_host_from((*json)["host"])};
  for (const Json& each : results.items()) {
    const std::string& status = each["status"].text();
    if (each["file"].text().empty() || (status != "success" && status != "fail" && status != "not built"))
      return wrong("an entry lacks its file or status");
    report.outcomes.push_back(
        {each["file"].text(), each["digest"].text(), status, each["reason"].text(), each["job"].text()});
  }
  return report;
}

std::vector<BuildReport> merge_build_reports(std::vector<BuildReport> reports) {
  const auto kind = [](const BuildReport& each) {
    return std::tie(each.cluster, each.host.os, each.host.arch, each.host.cpu, each.host.gpus);
  };
  std::stable_sort(reports.begin(), reports.end(), [&](const BuildReport& a, const BuildReport& b) {
    return kind(a) != kind(b) ? kind(a) < kind(b) : a.time < b.time;
  });
  std::vector<BuildReport> merged;
  std::map<std::string, std::size_t> positions;
  for (auto& report : reports) {
    if (merged.empty() || kind(merged.back()) != kind(report)) {
      merged.push_back({report.cluster, "", {}});
      positions.clear();
    }
    BuildReport& into = merged.back();
    into.time = report.time;
    into.host = report.host;
    for (auto& outcome : report.outcomes) {
      const auto [position, is_new] = positions.try_emplace(outcome.file, into.outcomes.size());
      BuildOutcome& kept = is_new ? into.outcomes.emplace_back() : into.outcomes[position->second];
      if (is_new || outcome.status != "not built" || outcome.digest != kept.digest) kept = std::move(outcome);
    }
  }
  return merged;
}

std::string without_secrets(std::string_view text, const Environment& env) {
  constexpr std::size_t shortest = 4;
  const std::string clean = redacted(text, secrets_in(env, sounds_secret), shortest, "***");
  Strings kept;
  for (const auto word : words(clean)) {
    std::string each(word);
    if (const auto scheme = each.find("://"); scheme != npos) {
      if (const auto query = each.find('?', scheme); query != npos) each.replace(query, npos, "?***");
      if (const auto at = each.rfind('@'); at != npos && at > scheme) each.replace(scheme + 3, at - scheme - 3, "***");
    }
    if (const auto equals = each.find('='); equals != npos && sounds_secret(each.substr(0, equals)))
      each.replace(equals, npos, "=***");
    kept.push_back(std::move(each));
  }
  return join(kept, " ");
}

}  // namespace shunter
