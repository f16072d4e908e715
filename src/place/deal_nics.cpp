#include "place/deal_nics.hpp"

#include <algorithm>
#include <tuple>

namespace shunter {
namespace {

using Nics = std::vector<std::size_t>;

/// Order: the lowest shared PCI bridge, the same NUMA node, the same package; then the fastest link.
Nics closest_nics(const Machine& machine, const PciDevice& device) {
  const IdSet near = device.cpus.empty() ? machine.cpus : device.cpus;
  const IdSet node_cpus = near | machine.cpus_of(machine.nodes_of(near));
  const auto distance = [&](const Nic& nic) {
    const auto& bridges = nic.pci.bridges;
    const auto [own, other] =
        std::mismatch(device.bridges.begin(), device.bridges.end(), bridges.begin(), bridges.end());
    if (other != bridges.begin())
      return std::tuple(0, device.bridges.end() - own, bridges.end() - other, -nic.gigabits);
    if (nic.pci.is_far != device.is_far) return std::tuple(3, 0L, 0L, -nic.gigabits);
    const bool same_node = nic.pci.cpus.empty() || nic.pci.cpus.intersects(node_cpus);
    return std::tuple(same_node ? 1 : machine.share_package(near, nic.pci.cpus) ? 2 : 3, 0L, 0L, -nic.gigabits);
  };
  Nics closest;
  auto best = distance(machine.nics.front());
  for (std::size_t i = 0; i < machine.nics.size(); ++i) {
    const auto away = distance(machine.nics[i]);
    if (away < best) closest.clear();
    if (away <= best) closest.push_back(i);
    best = std::min(best, away);
  }
  return closest;
}

/// One NIC that a rank is owed.
struct Need {
  std::size_t rank = 0;
  Nics choices;
  std::optional<std::size_t> held{};
};

std::vector<Need> list_needs(const Machine& machine, const std::vector<IdSet>& home_cpus,
                             const std::vector<RankPlan>& ranks) {
  std::vector<Nics> of_gpu;
  of_gpu.reserve(machine.gpus.size());
  for (const auto& gpu : machine.gpus) of_gpu.push_back(closest_nics(machine, gpu.pci));
  std::vector<Need> needs;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const std::size_t before = needs.size();
    for (const auto& device : ranks[rank].gpus) {
      if (!device.gpu) continue;
      const Nics& choices = of_gpu[*device.gpu];
      const auto rivals = static_cast<std::size_t>(std::count(of_gpu.begin(), of_gpu.end(), choices));
      // Only NICs on the GPU's own switch are its to keep; more distant ones may be closer to others.
      const auto& bridges = machine.nics[choices.front()].pci.bridges;
      const auto& own = machine.gpus[*device.gpu].pci.bridges;
      const bool on_own_bridge = !own.empty() && !bridges.empty() && own.front() == bridges.front();
      needs.insert(needs.end(), on_own_bridge ? std::max<std::size_t>(choices.size() / rivals, 1) : 1,
                   Need{rank, choices});
    }
    if (needs.size() == before) needs.push_back({rank, closest_nics(machine, {"", home_cpus[rank]})});
  }
  return needs;
}

}  // namespace

void deal_nics(const Machine& machine, const std::vector<IdSet>& home_cpus, std::vector<RankPlan>& ranks) {
  if (machine.nics.empty()) return;
  std::vector<Need> needs = list_needs(machine, home_cpus, ranks);
  std::vector<int> load(machine.nics.size());
  // Each need takes its least used NIC, and moves while another has two users fewer. Every move lowers the
  // sum of squared loads, so this ends.
  for (bool moved = true; moved;) {
    moved = false;
    for (auto& need : needs) {
      Nics& held = ranks[need.rank].nics;
      std::optional<std::size_t> best;
      for (const std::size_t nic : need.choices) {
        if (std::find(held.begin(), held.end(), nic) == held.end() && (!best || load[nic] < load[*best])) best = nic;
      }
      if (!best || (need.held && load[*need.held] - load[*best] < 2)) continue;
      if (need.held) {
        --load[*need.held];
        std::erase(held, *need.held);
      }
      need.held = best;
      ++load[*best];
      held.push_back(*best);
      moved = true;
    }
  }
  for (auto& rank : ranks) std::sort(rank.nics.begin(), rank.nics.end());
}

std::string nic_fault(const Machine& machine, NicMode mode) {
  if (mode == NicMode::none) return "";
  if (machine.nics.empty()) return "--nic is given, but this node has no active RDMA or Slingshot NIC";
  const bool is_unusable = mode == NicMode::ucx && machine.nics.front().fabric == Fabric::slingshot;
  return is_unusable ? "UCX cannot use Slingshot NICs, so none is exported; use --nic libfabric" : "";
}

}  // namespace shunter
