#include "report/layout.hpp"

#include <algorithm>

#include "machine/priority_cores.hpp"

namespace shunter {
namespace {

std::string memory_text(const NumaNode& node, const Machine& machine) {
  if (!node.has_memory) return "no memory";
  std::string text = node.bytes > 0 ? format_bytes(node.bytes) : "memory";
  if (node.free_bytes) text += fmt::format(" ({} free)", format_bytes(*node.free_bytes));
  return machine.allowed_mems.contains(node.id) ? text : text + ", not permitted";
}

class Arranger {
 public:
  Arranger(const Machine& machine, const Visibility& visibility, const std::vector<RankPlan>& ranks)
      : machine_(machine), visibility_(visibility), ranks_(ranks) {
    if (PriorityCores found = find_priority_cores(machine, {}); !found.is_guess) priority_ = std::move(found.cpus);
  }

  Layout arrange() {
    const auto with_cpus = static_cast<std::size_t>(machine_.nodes_of(machine_.cpus).count());
    const std::string counts =
        fmt::format("{}, {}, {}, {}", counted(machine_.packages.size(), "socket"), counted(with_cpus, "NUMA node"),
                    counted(machine_.cores.size(), "core"), counted(machine_.gpus.size(), "GPU"));
    Layout layout{
        .title = machine_.cpu_model.empty() ? counts : fmt::format("{}: {}", excerpt(machine_.cpu_model, 50), counts),
        .ranks = static_cast<int>(ranks_.size())};
    for (const auto& package : machine_.packages) {
      SocketBox socket{fmt::format("socket {}", layout.sockets.size())};
      IdSet rest = package;
      for (const auto& node : machine_.nodes) {
        if (node.cpus.intersects(package))
          socket.nodes.push_back(
              node_box(fmt::format("NUMA {}", node.id), memory_text(node, machine_), node.cpus & package));
        rest -= node.cpus;
      }
      if (!rest.empty()) socket.nodes.push_back(node_box("NUMA ?", "no known memory", rest));
      layout.sockets.push_back(std::move(socket));
    }
    NodeBox loose{"no known NUMA node"};
    add_devices(loose, [](const IdSet& cpus) { return cpus.empty(); });
    if (!loose.gpus.empty() || !loose.nics.empty()) layout.sockets.push_back({"elsewhere", {std::move(loose)}});
    add_footnotes(layout);
    return layout;
  }

 private:
  template <class Holds>
  [[nodiscard]] IdSet ranks_that(Holds holds) const {
    IdSet found;
    for (const auto& rank : ranks_) {
      if (holds(rank)) found.insert(rank.local_rank);
    }
    return found;
  }

  [[nodiscard]] NodeBox node_box(std::string title, const std::string& memory, const IdSet& cpus) const {
    NodeBox box{std::move(title), fmt::format("{}, CPUs {}", memory, cpus.list())};
    std::map<int, std::vector<Part>> groups;
    for (const auto& core : machine_.cores) {
      if (!cpus.contains(core.cpus.first())) continue;
      groups[core.l3].push_back({"", "CPUs " + core.cpus.list(), core.cpus.intersects(machine_.allowed_cpus),
                                 core.cpus.intersects(priority_),
                                 ranks_that([&](const RankPlan& rank) { return rank.cpus.intersects(core.cpus); })});
    }
    for (auto& [l3, cores] : groups) box.l3_groups.push_back(std::move(cores));
    add_devices(box, [&](const IdSet& near) { return cpus.contains(near.first()); });
    return box;
  }

  template <class Belongs>
  void add_devices(NodeBox& box, Belongs belongs) const {
    for (std::size_t i = 0; i < machine_.gpus.size(); ++i) {
      const Gpu& gpu = machine_.gpus[i];
      if (!belongs(gpu.pci.cpus)) continue;
      const auto is_it = [&](const VisibleGpu& device) { return device.gpu == i; };
      const auto seen = std::find_if(visibility_.gpus.begin(), visibility_.gpus.end(), is_it);
      const bool visible = seen != visibility_.gpus.end();
      const std::string model = gpu.model.empty() ? std::string(name_of(gpu.vendor)) : excerpt(gpu.model, 28);
      box.gpus.push_back({visible ? fmt::format("GPU {}", seen->index) : "GPU -",
                          fmt::format("{} {}{}", gpu.pci.address, model,
                                      visible         ? ""
                                      : gpu.permitted ? " (hidden)"
                                                      : " (not permitted)"),
                          visible, false, ranks_that([&](const RankPlan& rank) {
                            return std::any_of(rank.gpus.begin(), rank.gpus.end(), is_it);
                          })});
    }
    for (std::size_t i = 0; i < machine_.nics.size(); ++i) {
      const Nic& nic = machine_.nics[i];
      if (!belongs(nic.pci.cpus)) continue;
      box.nics.push_back({nic.name.empty() ? "NIC" : excerpt(nic.name, 16),
                          fmt::format("{} {}", nic.pci.address, name_of(nic.fabric)), true, false,
                          ranks_that([&](const RankPlan& rank) {
                            return std::find(rank.nics.begin(), rank.nics.end(), i) != rank.nics.end();
                          })});
    }
  }

  void add_footnotes(Layout& layout) const {
    IdSet gpu_memory;
    IdSet other_memory;
    for (const auto& node : machine_.nodes) {
      if (node.cpus.empty() && node.has_memory) (node.is_gpu_memory ? gpu_memory : other_memory).insert(node.id);
    }
    if (!gpu_memory.empty())
      layout.footnotes.push_back(fmt::format("GPU memory, never used for ranks: NUMA {}", gpu_memory.list()));
    if (!other_memory.empty())
      layout.footnotes.push_back(fmt::format("Memory without CPUs, not used for ranks: NUMA {}", other_memory.list()));
    if (!priority_.empty()) layout.footnotes.push_back(fmt::format("Priority cores: {}", priority_.list()));
  }

  const Machine& machine_;
  const Visibility& visibility_;
  const std::vector<RankPlan>& ranks_;
  IdSet priority_;
};

}  // namespace

Layout lay_out(const Machine& machine, const Visibility& visibility, const std::vector<RankPlan>& ranks) {
  return Arranger(machine, visibility, ranks).arrange();
}

}  // namespace shunter
