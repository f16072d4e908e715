#include "dumps/devices.hpp"

#include <algorithm>

#include "machine/limits.hpp"
#include "machine/pci.hpp"

namespace shunter {
namespace {

struct PciType {
  int pci_class = 0;
  int vendor = 0;
  int device = 0;
};

/// "0302 [10de:20b0] ..."
std::optional<PciType> parse_pci_type(std::string_view text) {
  if (text.size() < 16) return std::nullopt;
  const auto pci_class = parse_int(text.substr(0, 4), 16);
  const auto vendor = parse_int(text.substr(6, 4), 16);
  const auto device = parse_int(text.substr(11, 4), 16);
  if (!pci_class || !vendor || !device) return std::nullopt;
  return PciType{*pci_class, *vendor, *device};
}

/// The device's OS devices with this prefix and then a digit, such as rsmi0 or opencl0d1.
std::vector<const XmlElement*> os_devices(const XmlElement& element, std::string_view prefix) {
  std::vector<const XmlElement*> found;
  for (const auto& child : element.children) {
    const std::string_view name = child["name"];
    if (child.name == "object" && name.size() > prefix.size() && name.starts_with(prefix) &&
        is_digit(name[prefix.size()]) && !contains(name, ".")) {
      found.push_back(&child);
    }
  }
  return found;
}

std::optional<int> trailing_number(std::string_view name) {
  return parse_int(name.substr(name.find_last_not_of("0123456789") + 1));
}

bool is_gpu(const XmlElement& element, const PciType& type, Vendor vendor) {
  if (type.pci_class == 0x1200) return vendor == Vendor::amd;
  if (type.pci_class >> 8 != 0x03) return false;
  if (type.pci_class != 0x0300 || vendor == Vendor::nvidia) return true;
  // A VGA device may only drive a console; a compute runtime's device shows that it does more.
  const auto has = [&](std::string_view prefix) { return !os_devices(element, prefix).empty(); };
  return vendor == Vendor::amd ? has("rsmi") || has("opencl") || has("renderD") : has("ze");
}

/// Format 3 gives an OS device's types as bits, the older formats as one number.
const XmlElement* network_device(const XmlElement& element, bool verbs) {
  for (const auto& child : element.children) {
    const std::string_view type = child["osdev_type"];
    if (verbs ? type == "3" || type == "48" || type == "32" : type == "2" || type == "16") return &child;
  }
  return nullptr;
}

std::optional<Fabric> fabric_of(const XmlElement& element, const PciType& type) {
  constexpr int amazon = 0x1d0f;
  constexpr int mellanox = 0x15b3;
  if (type.vendor == amazon && type.device >> 4 == 0xefa) return Fabric::efa;
  if ((type.vendor == 0x17db && type.device == 0x0501) || (type.vendor == 0x1590 && type.device == 0x0371))
    return Fabric::slingshot;
  if (type.pci_class == 0x0207 || type.pci_class == 0x0c06 || (type.pci_class == 0x0280 && type.vendor == mellanox))
    return Fabric::infiniband;
  const XmlElement* verbs = network_device(element, true);
  if (type.pci_class == 0x0200 && verbs != nullptr && !contains((*verbs)["name"], "usnic")) return Fabric::roce;
  return std::nullopt;
}

/// The first such value on the element or its OS devices.
std::string first_info(const XmlElement& element, std::string_view name) {
  for (const auto& child : element.children) {
    if (const auto value = info_of(child, name); !value.empty()) return std::string(value);
  }
  return std::string(info_of(element, name));
}

}  // namespace

std::string_view info_of(const XmlElement& element, std::string_view name) {
  for (const auto& child : element.children) {
    if (child.name == "info" && child["name"] == name) return trim(child["value"]);
  }
  return {};
}

bool DumpDevices::add(const XmlElement& element, const PciDevice& pci) {
  const auto type = parse_pci_type(element["pci_type"]);
  if (!type || !is_pci_address(pci.address)) return false;
  if (const auto vendor = gpu_vendor(type->vendor); vendor && is_gpu(element, *type, *vendor)) {
    add_gpus(element, pci, *vendor);
  } else if (const auto fabric = fabric_of(element, *type)) {
    // A port's state in a dump is that of some past moment, so it is not held against the NIC.
    const XmlElement* named = network_device(element, true);
    if (named == nullptr) named = network_device(element, false);
    nics_.push_back({pci, named != nullptr ? std::string((*named)["name"]) : "", *fabric, type->vendor});
  }
  return true;
}

bool DumpDevices::is_past_limit() const { return std::max(gpus_.size(), nics_.size()) > most_devices; }

/// One GPU for each of the runtime's devices on this PCI function: AMD's partitions and Intel's flat tiles.
void DumpDevices::add_gpus(const XmlElement& element, const PciDevice& pci, Vendor vendor) {
  Gpu gpu{.pci = pci,
          .vendor = vendor,
          .model = first_info(element, "GPUModel"),
          .uuid = first_info(element, "NVIDIAUUID")};
  for (const auto* name : {"LevelZeroModel", "PCIDevice"}) {
    if (gpu.model.empty()) gpu.model = first_info(element, name);
  }
  std::vector<const XmlElement*> devices;
  if (vendor == Vendor::intel) devices = os_devices(element, "ze");
  if (vendor == Vendor::amd) {
    // OpenCL counts as ROCm does; rocm-smi may not.
    devices = os_devices(element, "opencl");
    if (auto listed = os_devices(element, "rsmi"); listed.size() > devices.size()) devices = std::move(listed);
    if (const auto id = first_info(element, "AMDUUID"); !id.empty()) gpu.uuid = "GPU-" + id;
  }
  if (devices.empty()) gpus_.push_back({gpu, std::nullopt});
  for (const XmlElement* device : devices) {
    if (!is_past_limit()) gpus_.push_back({gpu, trailing_number((*device)["name"])});
  }
}

void DumpDevices::move_into(Machine& machine) && {
  std::stable_sort(gpus_.begin(), gpus_.end(), [](const NumberedGpu& a, const NumberedGpu& b) {
    const auto key = [](const NumberedGpu& g) {
      return std::tuple(g.gpu.vendor, !g.number, g.number, g.gpu.pci.address.size(), g.gpu.pci.address);
    };
    return key(a) < key(b);
  });
  for (auto& numbered : gpus_) machine.gpus.push_back(std::move(numbered.gpu));
  machine.nics = job_fabric(std::move(nics_));
}

}  // namespace shunter
