#include "report/placement.hpp"

#include <algorithm>

#include "base/table.hpp"
#include "machine/priority_cores.hpp"

namespace shunter {
namespace {

Json locality_json(const Machine& machine, const PciDevice& device) {
  const auto known = [&](std::string text) { return device.cpus.empty() ? Json() : Json(std::move(text)); };
  return Json::object(
      {{"numa_nodes", known(machine.nodes_of(device.cpus).list())}, {"cpus", known(device.cpus.list())}});
}

Json gpus_json(const Machine& machine, const Visibility& visibility) {
  Json gpus = Json::array();
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) {
    const Gpu& gpu = machine.gpus[i];
    const auto seen = std::find_if(visibility.gpus.begin(), visibility.gpus.end(),
                                   [&](const VisibleGpu& device) { return device.gpu == i; });
    Json json = Json::object({{"pci", gpu.pci.address},
                              {"index", seen == visibility.gpus.end() ? Json() : Json(seen->index)},
                              {"vendor", lower(name_of(gpu.vendor))},
                              {"model", gpu.model},
                              {"uuid", gpu.uuid},
                              {"permitted", gpu.permitted}});
    json.merge(locality_json(machine, gpu.pci));
    gpus.push(std::move(json));
  }
  return gpus;
}

}  // namespace

Json machine_json(const Machine& machine, const Visibility& visibility) {
  Json packages = Json::array();
  for (const auto& package : machine.packages) packages.push(Json::object({{"cpus", package.list()}}));
  Json nodes = Json::array();
  for (const auto& node : machine.nodes) {
    const std::string_view kind = node.is_gpu_memory  ? "gpu"
                                  : !node.has_memory  ? "memoryless"
                                  : node.cpus.empty() ? "cpuless"
                                                      : "host";
    nodes.push(Json::object({{"id", node.id},
                             {"kind", kind},
                             {"cpus", node.cpus.list()},
                             {"bytes", node.bytes},
                             {"free_bytes", node.free_bytes}}));
  }
  Json cores = Json::array();
  for (const auto& core : machine.cores)
    cores.push(Json::object({{"cpus", core.cpus.list()}, {"l3", core.l3 < 0 ? Json() : Json(core.l3)}}));
  Json nics = Json::array();
  for (const auto& nic : machine.nics) {
    Json json = Json::object({{"pci", nic.pci.address}, {"name", nic.name}, {"fabric", lower(name_of(nic.fabric))}});
    json.merge(locality_json(machine, nic.pci));
    nics.push(std::move(json));
  }
  Strings warnings = machine.faults;
  warnings.insert(warnings.end(), visibility.warnings.begin(), visibility.warnings.end());
  const PriorityCores priority = find_priority_cores(machine, {});
  return Json::object({{"cpu_model", machine.cpu_model},
                       {"cpus", machine.cpus.list()},
                       {"allowed_cpus", machine.allowed_cpus.list()},
                       {"allowed_mems", machine.allowed_mems.list()},
                       {"priority_cpus", priority.cpus.list()},
                       {"priority_cpus_are_guess", priority.is_guess},
                       {"packages", packages},
                       {"numa_nodes", nodes},
                       {"cores", cores},
                       {"gpus", gpus_json(machine, visibility)},
                       {"nics", nics},
                       {"warnings", warnings}});
}

std::string rank_table(const Json& ranks, std::string_view indent) {
  std::vector<Strings> rows{{"rank", "", "CPUs", "memory", "", ""}};
  for (const auto& rank : ranks.items()) {
    Strings gpus;
    Strings nics;
    for (const auto& gpu : rank["gpus"].items()) gpus.push_back(std::to_string(gpu["index"].integer()));
    if (gpus.size() == 1) gpus.front() += fmt::format(" ({})", rank["gpus"].items().front()["pci"].text());
    for (const auto& nic : rank["nics"].items())
      nics.push_back(excerpt(nic[nic["name"].text().empty() ? "pci" : "name"].text(), 32));
    std::string memory = rank["mem_policy"].text() == "none"
                             ? "no policy"
                             : fmt::format("{} {}", rank["mem_policy"].text(), rank["mems"].text());
    if (const auto bytes = rank["reachable_bytes"].integer(); bytes > 0)
      memory += fmt::format(" (max {})", format_bytes(static_cast<std::uint64_t>(bytes)));
    const Json& number = rank[rank["rank"].kind() == Json::Kind::null ? "local_rank" : "rank"];
    rows.push_back({std::to_string(number.integer()), rank["host"].text(), rank["cpus"].text(), memory, join(gpus, ","),
                    join(nics, " ")});
    for (const auto& [column, title] : {std::pair(1U, "node"), {4U, "GPU"}, {5U, "NIC"}}) {
      if (!rows.back()[column].empty()) rows.front()[column] = title;
    }
  }
  return format_table(rows, indent);
}

Expected<std::string> srun_options(const Plan& plan) {
  Strings cpus;
  Strings mems;
  for (const auto& rank : plan.ranks) {
    cpus.push_back("0x" + rank.cpus.hex());
    mems.push_back("0x" + rank.mems.hex());
  }
  const std::string options =
      fmt::format("--ntasks-per-node={} --cpu-bind=mask_cpu:{}", plan.ranks.size(), join(cpus, ","));
  const bool one_node_each =
      std::all_of(plan.ranks.begin(), plan.ranks.end(), [](const RankPlan& rank) { return rank.mems.count() == 1; });
  switch (plan.ranks.front().mem) {
    case MemMode::bind:
    case MemMode::host: return fmt::format("{} --mem-bind=mask_mem:{}", options, join(mems, ","));
    case MemMode::interleave: return fail("srun cannot interleave memory", "choose another --mem, or use shunter-bind");
    // srun can prefer only one node. Its "local" is strict, so with several the kernel's default is nearer.
    case MemMode::preferred:
      return one_node_each ? fmt::format("{} --mem-bind=prefer,mask_mem:{}", options, join(mems, ",")) : options;
    default: return options;
  }
}

}  // namespace shunter
