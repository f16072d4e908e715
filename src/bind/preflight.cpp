#include "bind/preflight.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "base/files.hpp"
#include "base/program.hpp"
#include "machine/read.hpp"
#include "machine/visible.hpp"

namespace shunter {
namespace {

void check_gpus(const NodeNeeds& needs, const Sysroot& root, Strings& problems) {
  Machine machine = read_outline(root);
  read_gpus(root, machine);
  const std::size_t usable = visible_gpus(machine, {}).gpus.size();
  const std::size_t present = std::max(machine.gpus.size(), usable);
  if (present < static_cast<std::size_t>(needs.gpus)) {
    problems.push_back(fmt::format("it has {}, but node.gpus is {}", counted(present, "GPU"), needs.gpus));
  } else if (usable < static_cast<std::size_t>(needs.usable_gpus)) {
    problems.push_back(
        fmt::format("the job can open {} there, but needs {}", counted(usable, "GPU"), needs.usable_gpus));
  }
}

Json read_versions(const Sysroot& root) {
  Json versions = Json::object();
  for (const auto& [name, path] : {std::pair("kernel", "proc/sys/kernel/osrelease"),
                                   {"gpu_driver", "sys/module/amdgpu/version"},
                                   {"gpu_driver", "sys/module/nvidia/version"}}) {
    if (const auto text = root.read(path)) versions.set(name, excerpt(trim(*text), 80));
  }
  return versions;
}

std::string gpu_variables_file(const RunFiles& files) {
  return fmt::format("{}/gpus/{}.json", files.path(), host_name());
}

/// The preflight is a step of its own, so it has the variables that Slurm sets for this node.
Expected<void> note_gpu_variables(const RunFiles& files, const Environment& env) {
  Json variables = Json::object();
  for (const auto name : visibility_variables) variables.set(std::string(name), env.get(name));
  for (const auto* name : {"GPU_DEVICE_ORDINAL", "SLURM_STEP_GPUS"}) variables.set(name, env.get(name));
  SHUNTER_CHECK(make_directories(parent_path(gpu_variables_file(files))));
  return write_file(gpu_variables_file(files), variables.line());
}

}  // namespace

void take_gpu_variables(const RunFiles& files, Environment& env) {
  const Json variables = read_json_file(gpu_variables_file(files)).value_or(Json());
  for (const auto& name : variables.keys()) {
    if (variables[name].is_null()) {
      env.unset(name);
    } else {
      env.set(name, variables[name].text());
    }
  }
}

NodeReport check_node(const NodeNeeds& needs, const Sysroot& root, const Environment& env) {
  NodeReport report{0, host_name(), host_name()};
  report.versions = read_versions(root);
  for (const auto& path : needs.paths) {
    if (access(path.c_str(), F_OK) != 0)
      report.problems.push_back(fmt::format("{}: {}", excerpt(path, 200), std::strerror(errno)));
  }
  for (const auto& [path, digest] : needs.digests) {
    constexpr std::size_t largest = 64 << 20;
    const auto bytes = read_file(path, largest);
    if (!bytes || stable_hash(*bytes) != digest)
      report.problems.push_back(bytes ? fmt::format("{} is not the file that was submitted", path)
                                      : bytes.error().message);
  }
  if (!needs.program.empty()) {
    Environment lookup = env;
    if (!needs.extra_path.empty()) lookup.prepend("PATH", needs.extra_path);
    if (const auto found = find_program(needs.program, lookup); !found)
      report.problems.push_back(found.error().message);
  }
  if (needs.gpus > 0) check_gpus(needs, root, report.problems);
  return report;
}

Expected<int> report_node(const RunFiles& files, const Environment& env) {
  SHUNTER_TRY(const Sysroot root, Sysroot::open(""));
  const auto plan = read_watch_plan(files);
  NodeReport report = check_node(plan ? plan->needs : NodeNeeds{}, root, env);
  if (!plan) report.problems.push_back(plan.error().message + "; --out must be on a file system that all nodes share");
  if (plan && !plan->uses_srun && !plan->runs_once && env.has_text("SLURM_STEP_GPUS")) {
    if (const auto noted = note_gpu_variables(files, env); !noted) report.problems.push_back(noted.error().message);
  }
  const auto line = [&] {
    return Json::object({{"index", env.integer("SLURM_NODEID").value_or(0)},
                         {"name", env.get("SLURMD_NODENAME").value_or(report.name)},
                         {"host", report.host},
                         {"port", find_free_port().value_or(0)},
                         {"problems", report.problems},
                         {"versions", report.versions}})
        .line();
  };
  // srun may mix longer lines with those of other nodes.
  constexpr std::size_t longest_line = 1000;
  while (line().size() > longest_line && report.problems.size() > 1) report.problems.pop_back();
  write_out(line());
  return 0;
}

std::vector<NodeReport> parse_node_reports(std::string_view output) {
  std::map<int, NodeReport> by_index;
  for (const auto line : split(output, '\n')) {
    const auto parsed = Json::parse(line.substr(std::min(line.find('{'), line.size())));
    if (!parsed || (*parsed)["name"].text().empty()) continue;
    const Json& json = *parsed;
    const auto index = static_cast<int>(json["index"].integer());
    by_index[index] = {index,
                       json["name"].text(),
                       json["host"].text(),
                       static_cast<int>(json["port"].integer()),
                       texts_of(json["problems"]),
                       json["versions"]};
  }
  std::vector<NodeReport> reports;
  reports.reserve(by_index.size());
  for (auto& entry : by_index) reports.push_back(std::move(entry.second));
  return reports;
}

Strings preflight_failures(const std::vector<NodeReport>& reports) {
  std::map<std::string, Strings> nodes_with;
  for (const auto& report : reports) {
    for (const auto& problem : report.problems) nodes_with[problem].push_back(report.name);
  }
  Strings failures;
  for (const auto& [problem, nodes] : nodes_with)
    failures.push_back(fmt::format("the preflight failed on {}: {}", join(nodes, ", "), problem));
  return failures;
}

Json merged_versions(const std::vector<NodeReport>& reports) {
  std::map<std::string, std::set<std::string>> seen;
  for (const auto& report : reports) {
    for (const auto& name : report.versions.keys()) seen[name].insert(report.versions[name].text());
  }
  Json versions = Json::object();
  for (const auto& [name, values] : seen) versions.set(name, join({values.begin(), values.end()}, ", "));
  return versions;
}

Expected<int> find_free_port() {
  const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (!probe.is_open() || ::bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0) {
    return fail_errno("cannot find a free port", "set MASTER_PORT under [env]");
  }
  return ntohs(address.sin_port);
}

}  // namespace shunter
