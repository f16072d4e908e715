#include "stack/build_host.hpp"

#include <array>
#include <map>

#include "machine/read.hpp"

namespace shunter {
namespace {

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
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + mark.size());
  return std::string(trim(text.substr(0, text.find_first_of(ends))));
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

}  // namespace shunter
