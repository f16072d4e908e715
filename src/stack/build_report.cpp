#include "stack/build_report.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "bind/secrets.hpp"
#include "machine/read.hpp"

namespace shunter {
namespace {

constexpr int report_format = 1;
constexpr std::size_t most_report_bytes = std::size_t{4} << 20;
constexpr auto npos = std::string_view::npos;

constexpr std::array<std::pair<std::string_view, std::string BuildHost::*>, 8> host_fields{{
    {"name", &BuildHost::name},
    {"os", &BuildHost::os},
    {"arch", &BuildHost::arch},
    {"cpu", &BuildHost::cpu},
    {"gpus", &BuildHost::gpus},
    {"driver", &BuildHost::driver},
    {"python", &BuildHost::python},
    {"easybuild", &BuildHost::easybuild},
}};

/// What follows the first `mark`, up to one of the `ends`.
std::string between(std::string_view text, std::string_view mark, std::string_view ends) {
  const std::size_t at = text.find(mark);
  if (at == npos) return "";
  text.remove_prefix(at + mark.size());
  return std::string(trim(text.substr(0, text.find_first_of(ends))));
}

bool sounds_secret(std::string_view name) {
  const auto signs = words("key secret token passw api auth credential private licen");
  return std::any_of(signs.begin(), signs.end(), [&](std::string_view sign) { return contains(lower(name), sign); });
}

}  // namespace

std::string BuildHost::line() const {
  Strings parts{os,
                arch,
                cpu,
                gpus,
                driver.empty() ? "" : "driver " + driver,
                python.empty() ? "" : "Python " + python,
                easybuild.empty() ? "" : "EasyBuild " + easybuild};
  std::erase(parts, "");
  return name.empty() ? "no node was reached" : fmt::format("{} - {}", name, join(parts, ", "));
}

std::size_t BuildReport::successes() const {
  return static_cast<std::size_t>(std::count_if(outcomes.begin(), outcomes.end(),
                                                [](const BuildOutcome& each) { return each.status == "success"; }));
}

BuildHost read_build_host(const Sysroot& root) {
  const Machine machine = read_machine(root);
  BuildHost host;
  host.os = replace_all(between(root.read("etc/os-release").value_or(""), "PRETTY_NAME=", "\n"), "\"", "");
  host.cpu = machine.cpu_model;
  std::map<std::string, int> models;
  for (const auto& gpu : machine.gpus)
    ++models[gpu.model.empty() ? fmt::format("{} GPU", name_of(gpu.vendor)) : gpu.model];
  Strings kinds;
  for (const auto& [model, count] : models) kinds.push_back(fmt::format("{} x {}", count, model));
  host.gpus = join(kinds, " + ");
  if (machine.gpus.empty()) return host;
  const Vendor vendor = machine.gpus.front().vendor;
  const auto* module = vendor == Vendor::nvidia ? "nvidia" : vendor == Vendor::amd ? "amdgpu" : "i915";
  const auto version = root.read(fmt::format("sys/module/{}/version", module));
  // A driver that came with the kernel has no version of its own.
  const auto kernel = vendor != Vendor::nvidia ? root.read("proc/sys/kernel/osrelease") : std::nullopt;
  host.driver = version ? *version : kernel ? "of Linux " + *kernel : "";
  return host;
}

void add_easybuild_facts(std::string_view version_output, std::string_view system_info, BuildHost& host) {
  host.easybuild = between(version_output, "This is EasyBuild ", " \n");
  host.python = between(system_info, "Python version: ", " \n");
  if (host.cpu.empty()) host.cpu = between(system_info, "-> model: ", "\n");
}

Json to_json(const BuildHost& host) {
  Json json = Json::object();
  for (const auto& [key, field] : host_fields) json.set(key, host.*field);
  return json;
}

BuildHost build_host_from(const Json& json) {
  BuildHost host;
  for (const auto& [key, field] : host_fields) host.*field = json[key].text();
  return host;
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
  for (auto& report : reports) {
    if (merged.empty() || kind(merged.back()) != kind(report)) merged.push_back({report.cluster, "", {}});
    BuildReport& into = merged.back();
    into.time = report.time;
    into.host = report.host;
    for (auto& outcome : report.outcomes) {
      const auto same = std::find_if(into.outcomes.begin(), into.outcomes.end(),
                                     [&](const BuildOutcome& each) { return each.file == outcome.file; });
      if (same == into.outcomes.end()) {
        into.outcomes.push_back(std::move(outcome));
      } else if (outcome.status != "not built" || outcome.digest != same->digest) {
        *same = std::move(outcome);
      }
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
