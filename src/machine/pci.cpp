#include "machine/pci.hpp"

namespace shunter {

bool is_pci_address(std::string_view text) {
  const std::size_t size = text.size();
  return size >= 12 && text[size - 2] == '.' && text[size - 5] == ':' && text[size - 8] == ':' &&
         text.find_first_not_of("0123456789abcdef:.") == std::string_view::npos;
}

std::string pci_file(std::string_view address, std::string_view name) {
  return fmt::format("sys/bus/pci/devices/{}/{}", address, name);
}

PciDevice read_pci_device(const Sysroot& root, const Machine& machine, const std::string& address) {
  const NumaNode* node = machine.node(root.read_int(pci_file(address, "numa_node")).value_or(-1));
  if (node != nullptr && !node->cpus.empty()) return {address, node->cpus};

  auto listed = root.read_list(pci_file(address, "local_cpulist"));
  if (!listed) listed = root.read_mask(pci_file(address, "local_cpus"));
  const IdSet near = listed.value_or(IdSet{}) & machine.cpus;
  // For an unknown node the kernel lists every CPU.
  if (!near.empty() && near != machine.cpus) return {address, near};
  if (node == nullptr) return {address};

  // The device hangs from a node that has only memory. Only nodes with CPUs have their distances read.
  const NumaNode* nearest = nullptr;
  for (const auto& other : machine.nodes) {
    if (other.cpus.empty() || other.distances.empty()) continue;
    if (nearest == nullptr || machine.distance(other.id, node->id) < machine.distance(nearest->id, node->id))
      nearest = &other;
  }
  return {address, nearest != nullptr ? nearest->cpus : IdSet{}};
}

Strings read_pci_bridges(const Sysroot& root, std::string_view address) {
  Strings bridges;
  const std::string path = root.link_target(fmt::format("sys/bus/pci/devices/{}", address)).value_or("");
  for (const auto part : split(path, '/')) {
    if ((part.starts_with("pci") && contains(part, ":")) || (is_pci_address(part) && part != address))
      bridges.emplace_back(part);
  }
  return bridges;
}

}  // namespace shunter
