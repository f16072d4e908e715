#include <algorithm>

#include "machine/limits.hpp"
#include "machine/pci.hpp"
#include "machine/read.hpp"

namespace shunter {
namespace {

/// The PCI function behind an entry of /sys/class; none for a software device.
std::optional<PciDevice> device_behind(const Sysroot& root, const Machine& machine, const std::string& entry) {
  for (const auto& link : {entry + "/device", entry}) {
    const std::string target = root.link_target(link).value_or("");
    const auto parts = split(target, '/');
    const auto address = std::find_if(parts.rbegin(), parts.rend(), is_pci_address);
    if (address == parts.rend()) continue;
    PciDevice device = read_pci_device(root, machine, std::string(*address));
    device.bridges = read_pci_bridges(root, *address);
    return device;
  }
  return std::nullopt;
}

std::optional<int> first_active_port(const Sysroot& root, const std::string& entry) {
  for (const auto& port : root.list(entry + "/ports")) {
    if (root.read(fmt::format("{}/ports/{}/state", entry, port)).value_or("").starts_with("4")) return parse_int(port);
  }
  return std::nullopt;
}

std::optional<Nic> read_verbs_nic(const Sysroot& root, const Machine& machine, const std::string& name) {
  constexpr int pci_vendor_amazon = 0x1d0f;
  const std::string entry = "sys/class/infiniband/" + name;
  const std::string type = root.read(entry + "/node_type").value_or("");
  if (type.starts_with("4") || type.starts_with("5") || type.starts_with("6")) return std::nullopt;  // iWARP, usNIC
  const auto port = first_active_port(root, entry);
  if (!port) return std::nullopt;
  auto device = device_behind(root, machine, entry);
  if (!device) return std::nullopt;

  Nic nic{.pci = std::move(*device), .name = name, .port = *port};
  nic.pci_vendor = root.read_hex(pci_file(nic.pci.address, "vendor")).value_or(0);
  const std::string port_folder = fmt::format("{}/ports/{}/", entry, *port);
  if (nic.pci_vendor == pci_vendor_amazon) {
    nic.fabric = Fabric::efa;
  } else if (root.read(port_folder + "link_layer") == "Ethernet") {
    nic.fabric = Fabric::roce;
  }
  const std::string rate = root.read(port_folder + "rate").value_or("");
  nic.gigabits = parse_double(std::string_view(rate).substr(0, rate.find(' '))).value_or(0);
  return nic;
}

}  // namespace

void read_nics(const Sysroot& root, Machine& machine) {
  std::vector<Nic> nics;
  for (const auto& name : root.list("sys/class/infiniband")) {
    if (auto nic = read_verbs_nic(root, machine, name)) nics.push_back(std::move(*nic));
  }
  for (const auto& name : root.list("sys/class/cxi")) {
    auto device = device_behind(root, machine, "sys/class/cxi/" + name);
    if (device) nics.push_back({.pci = std::move(*device), .name = name, .fabric = Fabric::slingshot});
  }
  if (nics.size() > most_devices) {
    nics.resize(most_devices);
    machine.faults.push_back(fmt::format("NICs beyond the limit of {} are left out", most_devices));
  }
  machine.nics = job_fabric(std::move(nics));
  if (machine.nics.empty()) return;
  for (auto& gpu : machine.gpus) gpu.pci.bridges = read_pci_bridges(root, gpu.pci.address);
}

}  // namespace shunter
