#include <algorithm>
#include <array>

#include "machine/kernel.hpp"
#include "machine/limits.hpp"
#include "machine/read.hpp"

namespace shunter {
namespace {

std::string cpu_file(int cpu, std::string_view name) {
  return fmt::format("sys/devices/system/cpu/cpu{}/{}", cpu, name);
}

std::string node_file(int id, std::string_view name) {
  return fmt::format("sys/devices/system/node/node{}/{}", id, name);
}

/// A set under its old name, which every kernel has, or its new one; as a list or as a mask.
std::optional<IdSet> read_topology(const Sysroot& root, int cpu, std::string_view old_name, std::string_view new_name) {
  for (const auto name : {old_name, new_name}) {
    const std::string path = cpu_file(cpu, fmt::format("topology/{}", name));
    auto cpus = root.read_list(path + "_list");
    if (!cpus) cpus = root.read_mask(path);
    if (cpus && cpus->contains(cpu)) return cpus;
  }
  return std::nullopt;
}

std::optional<IdSet> read_siblings(const Sysroot& root, int cpu) {
  return read_topology(root, cpu, "thread_siblings", "core_cpus");
}

IdSet numbered_entries(const Sysroot& root, const std::string& folder, std::string_view prefix) {
  IdSet ids;
  for (const std::string_view name : root.list(folder)) {
    if (name.starts_with(prefix)) ids.insert(parse_int(name.substr(prefix.size())).value_or(-1));
  }
  return ids;
}

void drop_impossible(IdSet& ids, int limit, std::string_view noun, Machine& machine) {
  if (ids.last() < limit) return;
  ids &= IdSet::range(0, limit - 1);
  machine.faults.push_back(fmt::format("{} beyond the limit of {} are left out", noun, limit));
}

void read_packages(const Sysroot& root, Machine& machine) {
  for (IdSet rest = machine.cpus; !rest.empty(); rest -= machine.packages.back()) {
    machine.packages.push_back(read_topology(root, rest.first(), "core_siblings", "package_cpus").value_or(rest) &
                               rest);
  }
}

void read_nodes(const Sysroot& root, Machine& machine) {
  IdSet online = root.read_list("sys/devices/system/node/online").value_or(IdSet{});
  if (online.empty()) online = numbered_entries(root, "sys/devices/system/node", "node");
  drop_impossible(online, most_numa_nodes, "NUMA nodes", machine);
  const auto with_memory = root.read_list("sys/devices/system/node/has_memory");
  const IdSet with_cpus =
      online.count() > 1 ? root.read_list("sys/devices/system/node/has_cpu").value_or(online) : online;
  IdSet homeless = machine.cpus;
  for (const int id : online.ids()) {
    NumaNode& node =
        machine.nodes.emplace_back(NumaNode{.id = id, .has_memory = !with_memory || with_memory->contains(id)});
    if (!with_cpus.contains(id)) continue;
    auto cpus = root.read_list(node_file(id, "cpulist"));
    if (!cpus) cpus = root.read_mask(node_file(id, "cpumap"));
    node.cpus = cpus.value_or(IdSet{}) & homeless;
    homeless -= node.cpus;
    if (online.count() == 1) continue;
    const std::string distances = root.read(node_file(id, "distance")).value_or("");
    for (const auto word : words(distances)) node.distances.push_back(parse_int(word).value_or(255));
  }
  if (!with_memory) read_memory_sizes(root, machine);
  if (online.empty() && machine.packages.size() == 1) {  // a kernel without NUMA, and nothing to get wrong
    machine.nodes.push_back({.cpus = machine.cpus});
  } else if (!homeless.empty()) {
    machine.faults.push_back(
        fmt::format("cannot read the NUMA node of CPUs {} in /sys/devices/system/node; no memory is bound for them",
                    homeless.list()));
  }
}

/// Tells fast cores from slow ones by the first kind of evidence that the machine has.
class SpeedReader {
 public:
  SpeedReader(const Sysroot& root, const Machine& machine) : root_(root) {
    efficient_ = root.read_list("sys/devices/cpu_atom/cpus").value_or(IdSet{});
    if (!efficient_.empty()) return;
    for (const char* name : {"cpu_capacity", "cpufreq/cpuinfo_max_freq"}) {
      if (file_.empty() && root.read_int(cpu_file(machine.cpus.first(), name))) file_ = name;
    }
  }

  [[nodiscard]] int speed(int cpu) const {
    if (!efficient_.empty()) return efficient_.contains(cpu) ? 1 : 2;
    return file_.empty() ? 0 : root_.read_int(cpu_file(cpu, file_)).value_or(0);
  }

 private:
  const Sysroot& root_;
  IdSet efficient_;
  std::string file_;
};

/// The CPUs that share an L3 cache with this one; none if there is no such cache.
IdSet read_l3_group(const Sysroot& root, int cpu) {
  for (const int index : {3, 2, 4}) {
    const std::string cache = cpu_file(cpu, fmt::format("cache/index{}/", index));
    if (root.read_int(cache + "level") != 3) continue;
    const auto cpus = root.read_list(cache + "shared_cpu_list");
    return cpus ? *cpus : root.read_mask(cache + "shared_cpu_map").value_or(IdSet{});
  }
  return {};
}

/// An Arm kernel gives no name, only the numbers of the core's maker and design. Grace has Neoverse V2 cores.
std::string cpu_model(std::string_view cpuinfo) {
  if (const auto name = field(cpuinfo, "model name")) return std::string(*name);
  const auto maker = field(cpuinfo, "CPU implementer");
  const auto part = field(cpuinfo, "CPU part");
  if (!maker || !part) return {};
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> neoverse{
      {{"0xd0c", "N1"}, {"0xd40", "V1"}, {"0xd49", "N2"}, {"0xd4f", "V2"}}};
  for (const auto& [number, name] : neoverse) {
    if (maker == "0x41" && part == number) return fmt::format("Arm Neoverse {}", name);
  }
  return fmt::format("Arm implementer {} part {}", *maker, *part);
}

std::optional<std::uint64_t> meminfo_bytes(std::string_view text, int node, std::string_view name) {
  const auto parts = words(field(text, fmt::format("Node {} {}", node, name)).value_or(""));
  const auto kilobytes = parts.empty() ? std::nullopt : parse_uint64(parts.front());
  return kilobytes ? std::optional(*kilobytes * 1024) : std::nullopt;
}

}  // namespace

Machine read_outline(const Sysroot& root) {
  Machine machine;
  const std::string status = root.read("proc/self/status").value_or("");
  const auto limit = [&](std::string_view key) {
    return IdSet::parse_list(field(status, key).value_or("")).value_or(IdSet{}) & IdSet::range(0, most_cpus - 1);
  };
  machine.allowed_cpus = limit("Cpus_allowed_list");
  machine.allowed_mems = limit("Mems_allowed_list");
  if (machine.allowed_cpus.empty() && root.is_live()) machine.allowed_cpus = kernel::affinity().value_or(IdSet{});

  machine.cpus = root.read_list("sys/devices/system/cpu/online").value_or(IdSet{});
  if (machine.cpus.empty()) machine.cpus = numbered_entries(root, "sys/devices/system/cpu", "cpu");
  if (machine.cpus.empty()) {
    machine.faults.emplace_back("cannot read /sys/devices/system/cpu; the permitted CPUs are split by number");
    machine.cpus = machine.allowed_cpus;
  }
  // LXCFS shows a container CPU numbers of its own, which are not those that the kernel binds to.
  if (!machine.allowed_cpus.empty() && !machine.allowed_cpus.intersects(machine.cpus)) {
    machine.faults.push_back(
        fmt::format("the permitted CPUs {} are not among the online CPUs {}; using the permitted ones",
                    machine.allowed_cpus.list(), machine.cpus.list()));
    machine.cpus = machine.allowed_cpus;
  }
  drop_impossible(machine.cpus, most_cpus, "CPUs", machine);
  machine.allowed_cpus = machine.allowed_cpus.empty() ? machine.cpus : machine.allowed_cpus & machine.cpus;

  read_packages(root, machine);
  read_nodes(root, machine);
  if (machine.allowed_mems.empty()) {
    for (const auto& node : machine.nodes) machine.allowed_mems.insert(node.id);
  }
  return machine;
}

IdSet read_cores(const Sysroot& root, const IdSet& cpus, Machine& machine) {
  if (cpus.empty()) return {};
  const SpeedReader speeds(root, machine);
  IdSet unread;
  IdSet seen;
  std::vector<IdSet> l3_groups;
  bool has_l3 = true;
  for (const int cpu : cpus.ids()) {
    if (seen.contains(cpu)) continue;
    const auto siblings = read_siblings(root, cpu);
    if (!siblings) unread.insert(cpu);
    Core core{.cpus = (siblings.value_or(IdSet{cpu}) & machine.cpus) - seen, .speed = speeds.speed(cpu)};
    seen |= core.cpus;
    auto group = std::find_if(l3_groups.begin(), l3_groups.end(), [&](const IdSet& g) { return g.contains(cpu); });
    if (group == l3_groups.end() && has_l3) {
      group = l3_groups.insert(group, read_l3_group(root, cpu));
      has_l3 = !group->empty();
    }
    if (group != l3_groups.end()) core.l3 = group->first();
    machine.cores.push_back(std::move(core));
  }
  return unread;
}

bool can_read_core(const Sysroot& root, int cpu) { return read_siblings(root, cpu).has_value(); }

std::string unread_cores_fault(const IdSet& cpus) {
  return fmt::format("cannot read which CPUs of {} share a core; each counts as a core of its own", cpus.list());
}

void read_priority_evidence(const Sysroot& root, Machine& machine) {
  // The kernel samples every CPU's frequency to write all of cpuinfo; the first page names the model.
  machine.cpu_model = cpu_model(root.read("proc/cpuinfo", 4096).value_or(""));
  for (auto& core : machine.cores) {
    const auto perf = root.read_int(cpu_file(core.cpus.first(), "acpi_cppc/highest_perf"));
    if (!perf) break;
    core.highest_perf = *perf;
  }
}

void read_memory_sizes(const Sysroot& root, Machine& machine) {
  for (auto& node : machine.nodes) {
    const std::string text = root.read(node_file(node.id, "meminfo")).value_or("");
    const auto total = meminfo_bytes(text, node.id, "MemTotal");
    if (!total) continue;
    node.bytes = *total;
    node.has_memory = node.has_memory && *total > 0;
    node.free_bytes = meminfo_bytes(text, node.id, "MemFree");
  }
  for (const auto& gpu : machine.gpus) {
    if (gpu.vendor != Vendor::nvidia) continue;
    const std::string status =
        root.read(fmt::format("proc/driver/nvidia/gpus/{}/numa_status", gpu.pci.address)).value_or("");
    const auto id = parse_int(field(status, "Node").value_or(""));
    for (auto& node : machine.nodes) node.is_gpu_memory = node.is_gpu_memory || (node.id == id && node.cpus.empty());
  }
}

Machine read_machine(const Sysroot& root) {
  Machine machine = read_outline(root);
  read_gpus(root, machine);
  const IdSet unread = read_cores(root, machine.cpus, machine);
  if (!unread.empty()) machine.faults.push_back(unread_cores_fault(unread));
  read_priority_evidence(root, machine);
  read_nics(root, machine);
  read_memory_sizes(root, machine);
  return machine;
}

}  // namespace shunter
