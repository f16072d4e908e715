#pragma once

#include "machine/machine.hpp"
#include "machine/sysroot.hpp"

namespace shunter {

/// "0000:c1:00.0", with a domain of any length.
bool is_pci_address(std::string_view text);

std::string pci_file(std::string_view address, std::string_view name);

/// A device with the CPUs near it. They stay unknown where the firmware gives no NUMA node.
PciDevice read_pci_device(const Sysroot& root, const Machine& machine, const std::string& address);

Strings read_pci_bridges(const Sysroot& root, std::string_view address);

}  // namespace shunter
