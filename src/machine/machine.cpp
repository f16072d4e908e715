#include "machine/machine.hpp"

#include <algorithm>
#include <array>
#include <climits>

namespace shunter {

const NumaNode* Machine::node(int id) const {
  const auto found = std::find_if(nodes.begin(), nodes.end(), [&](const NumaNode& n) { return n.id == id; });
  return found == nodes.end() ? nullptr : &*found;
}

IdSet Machine::nodes_of(const IdSet& some_cpus) const {
  IdSet found;
  for (const auto& n : nodes) {
    if (n.cpus.intersects(some_cpus)) found.insert(n.id);
  }
  return found;
}

IdSet Machine::cpus_of(const IdSet& some_nodes) const {
  IdSet found;
  for (const auto& n : nodes) {
    if (some_nodes.contains(n.id)) found |= n.cpus;
  }
  return found;
}

IdSet Machine::host_nodes() const {
  IdSet found;
  for (const auto& n : nodes) {
    if (n.has_memory && !n.cpus.empty() && allowed_mems.contains(n.id)) found.insert(n.id);
  }
  return found;
}

bool Machine::share_package(const IdSet& a, const IdSet& b) const {
  return std::any_of(packages.begin(), packages.end(),
                     [&](const IdSet& p) { return p.intersects(a) && p.intersects(b); });
}

int Machine::distance(int from_node, int to_node) const {
  const NumaNode* from = node(from_node);
  const NumaNode* to = node(to_node);
  if (from == nullptr || to == nullptr) return INT_MAX;
  if (from->distances.size() == nodes.size()) return from->distances[static_cast<std::size_t>(to - nodes.data())];
  return from == to ? 10 : share_package(from->cpus, to->cpus) ? 12 : 32;
}

IdSet Machine::nearest_nodes(const IdSet& from, const IdSet& candidates) const {
  IdSet nearest;
  int best = INT_MAX;
  for (const int candidate : candidates.ids()) {
    int away = INT_MAX;
    for (const int origin : from.ids()) away = std::min(away, distance(origin, candidate));
    if (away < best) nearest = {};
    if (away <= best) nearest.insert(candidate);
    best = std::min(best, away);
  }
  return nearest;
}

std::optional<Vendor> gpu_vendor(int pci_vendor) {
  switch (pci_vendor) {
    case pci_vendor_nvidia: return Vendor::nvidia;
    case pci_vendor_amd: return Vendor::amd;
    case pci_vendor_intel: return Vendor::intel;
    default: return std::nullopt;
  }
}

std::string_view name_of(Vendor vendor) {
  return std::array{"NVIDIA", "AMD", "Intel"}.at(static_cast<std::size_t>(vendor));
}

std::string_view name_of(Fabric fabric) {
  return std::array{"EFA", "Slingshot", "InfiniBand", "RoCE"}.at(static_cast<std::size_t>(fabric));
}

std::vector<Nic> job_fabric(std::vector<Nic> nics) {
  if (nics.empty()) return nics;
  std::sort(nics.begin(), nics.end(), [](const Nic& a, const Nic& b) { return a.pci.address < b.pci.address; });
  const auto same_network = [](const Nic& a, const Nic& b) {
    return a.fabric == b.fabric && (a.fabric != Fabric::roce || a.pci_vendor == b.pci_vendor);
  };
  const auto merit = [&](const Nic& nic) {
    const auto size =
        std::count_if(nics.begin(), nics.end(), [&](const Nic& other) { return same_network(nic, other); });
    return std::pair(nic.fabric, -size);
  };
  const Nic best =
      *std::min_element(nics.begin(), nics.end(), [&](const Nic& a, const Nic& b) { return merit(a) < merit(b); });
  std::erase_if(nics, [&](const Nic& nic) { return !same_network(nic, best); });
  return nics;
}

}  // namespace shunter
