#include <algorithm>
#include <climits>

#include "machine/limits.hpp"
#include "machine/pci.hpp"
#include "machine/read.hpp"

namespace shunter {
namespace {

constexpr std::string_view kfd_nodes = "sys/class/kfd/kfd/topology/nodes";

Strings devices_of_driver(const Sysroot& root, std::string_view driver) {
  Strings addresses = root.list(fmt::format("sys/bus/pci/drivers/{}", driver));
  std::erase_if(addresses, [](const std::string& name) { return !is_pci_address(name); });
  return addresses;
}

/// In PCI order, which is CUDA's under CUDA_DEVICE_ORDER=PCI_BUS_ID. Minors are in no order.
void read_nvidia(const Sysroot& root, Machine& machine) {
  for (const auto& name : root.list("proc/driver/nvidia/gpus")) {
    const std::string information = root.read(fmt::format("proc/driver/nvidia/gpus/{}/information", name)).value_or("");
    if (field(information, "GPU Excluded") == "Yes") continue;
    Gpu gpu{.pci = read_pci_device(root, machine, lower(name)),
            .model = std::string(field(information, "Model").value_or(""))};
    if (const auto uuid = field(information, "GPU UUID"); uuid && !contains(*uuid, "?")) gpu.uuid = *uuid;
    if (const auto minor = parse_int(field(information, "Device Minor").value_or(""))) {
      gpu.device_file = fmt::format("dev/nvidia{}", *minor);
      gpu.permitted = root.permits(gpu.device_file);
    } else {
      machine.faults.push_back(
          fmt::format("cannot read the device number of GPU {}; it is taken to be permitted", name));
    }
    machine.gpus.push_back(std::move(gpu));
  }
}

std::uint64_t property(std::string_view properties, std::string_view name) {
  return parse_uint64(field(properties, name).value_or("")).value_or(0);
}

/// A partition's number is folded into its function or its top bits, naming a device that may not exist.
std::string kfd_address(const Sysroot& root, std::string_view properties) {
  const std::uint64_t location = property(properties, "location_id");
  const std::string slot =
      fmt::format("{:04x}:{:02x}:{:02x}", property(properties, "domain"), location >> 8 & 0xFF, location >> 3 & 0x1F);
  if (const auto function = location & 7; function != 0) {
    std::string address = fmt::format("{}.{}", slot, function);
    const int pci_class = root.read_hex(pci_file(address, "class")).value_or(0) >> 16;
    if (pci_class == 0x03 || pci_class == 0x12) return address;  // a virtual function, not the card's audio
  }
  return slot + ".0";
}

/// The CPUs at the end of a GPU's lightest link.
IdSet linked_cpus(const Sysroot& root, const Machine& machine, int kfd_node, const IdSet& cpu_nodes) {
  IdSet cpus;
  std::uint64_t lightest = UINT64_MAX;
  const std::string links = fmt::format("{}/{}/io_links", kfd_nodes, kfd_node);
  for (const auto& link : root.list(links)) {
    const std::string properties = root.read(fmt::format("{}/{}/properties", links, link)).value_or("");
    const int target = parse_int(field(properties, "node_to").value_or("")).value_or(-1);
    if (!cpu_nodes.contains(target) || property(properties, "weight") >= lightest) continue;
    lightest = property(properties, "weight");
    cpus = machine.cpus_of({target});
  }
  return cpus;
}

Gpu kfd_gpu(const Sysroot& root, const Machine& machine, std::string_view properties) {
  const std::string address = kfd_address(root, properties);
  const bool another_partition = !machine.gpus.empty() && machine.gpus.back().pci.address == address;
  Gpu gpu{.pci = another_partition ? machine.gpus.back().pci : read_pci_device(root, machine, address),
          .vendor = Vendor::amd};
  const std::uint64_t gfx = property(properties, "gfx_target_version");
  if (gfx != 0) gpu.model = fmt::format("gfx{}{:x}{:x}", gfx / 10000, gfx / 100 % 100, gfx % 100);
  gpu.paired_units = gfx >= 100000;
  if (const auto id = property(properties, "unique_id"); id != 0) gpu.uuid = fmt::format("GPU-{:016x}", id);
  const std::uint64_t units =
      property(properties, "simd_count") / std::max<std::uint64_t>(property(properties, "simd_per_cu"), 1);
  gpu.compute_units = static_cast<int>(std::min<std::uint64_t>(units, IdSet::limit));
  gpu.device_file = fmt::format("dev/dri/renderD{}", property(properties, "drm_render_minor"));
  gpu.permitted = root.permits(gpu.device_file);
  return gpu;
}

/// A device cgroup hides a GPU's KFD node but not its PCI device. Knowing of it lets a rank leave
/// that GPU's share of the cores alone. Hidden partitions cannot be matched up, and are left out.
void add_withheld_amd(const Sysroot& root, Machine& machine, std::size_t hidden_nodes) {
  Strings addresses = devices_of_driver(root, "amdgpu");
  for (const auto& gpu : machine.gpus) std::erase(addresses, gpu.pci.address);
  if (addresses.size() != hidden_nodes) return;
  for (const auto& address : addresses) {
    machine.gpus.push_back({.pci = read_pci_device(root, machine, address), .vendor = Vendor::amd, .permitted = false});
  }
}

/// In the order of KFD's nodes, which is ROCm's. They are joined to PCI by address: the ids differ by kernel.
/// Returns whether the driver is there.
bool read_amd(const Sysroot& root, Machine& machine) {
  IdSet ids;
  for (const auto& name : root.list(std::string(kfd_nodes))) ids.insert(parse_int(name).value_or(-1));
  IdSet cpu_nodes;
  std::size_t hidden = 0;
  for (const int id : ids.ids()) {
    const auto properties = root.read(fmt::format("{}/{}/properties", kfd_nodes, id));
    if (!properties) {
      ++hidden;
      continue;
    }
    if (!field(*properties, "simd_count")) {
      machine.faults.push_back(
          fmt::format("cannot make sense of KFD node {}; if it is a GPU, those after it are misnumbered", id));
    }
    if (property(*properties, "simd_count") == 0) {
      cpu_nodes.insert(id);
      continue;
    }
    Gpu gpu = kfd_gpu(root, machine, *properties);
    if (gpu.pci.cpus.empty()) gpu.pci.cpus = linked_cpus(root, machine, id, cpu_nodes);
    machine.gpus.push_back(std::move(gpu));
  }
  if (hidden > 0) add_withheld_amd(root, machine, hidden);
  return !ids.empty();
}

/// An Intel processor's own graphics. In a virtual machine another vendor's GPU may have that address.
bool is_integrated(std::string_view address, Vendor vendor) {
  return vendor == Vendor::intel && address.ends_with(":00:02.0");
}

std::size_t count_numbered(const Strings& names, std::string_view prefix) {
  return static_cast<std::size_t>(std::count_if(names.begin(), names.end(), [&](std::string_view name) {
    return name.starts_with(prefix) && all_digits(name.substr(prefix.size()));
  }));
}

/// Discrete GPUs in PCI order, one entry for each tile.
void read_intel(const Sysroot& root, Machine& machine) {
  Strings addresses = devices_of_driver(root, "i915");
  for (auto& address : devices_of_driver(root, "xe")) addresses.push_back(std::move(address));
  std::sort(addresses.begin(), addresses.end());
  for (const auto& address : addresses) {
    if (is_integrated(address, Vendor::intel)) continue;
    Gpu gpu{.pci = read_pci_device(root, machine, address), .vendor = Vendor::intel, .permitted = false};
    std::size_t tiles = count_numbered(root.list(pci_file(address, "")), "tile");
    for (const auto& name : root.list(pci_file(address, "drm"))) {
      if (name.starts_with("renderD")) {
        gpu.device_file = "dev/dri/" + name;
        gpu.permitted = root.permits(gpu.device_file);
      } else if (name.starts_with("card") && tiles == 0) {
        tiles = count_numbered(root.list(pci_file(address, fmt::format("drm/{}/gt", name))), "gt");
      }
    }
    machine.gpus.insert(machine.gpus.end(), std::max<std::size_t>(tiles, 1), gpu);
  }
}

/// For a container that hides the drivers' files. Display adapters are left out: most drive only a console.
void read_accelerators_from_pci(const Sysroot& root, Machine& machine) {
  for (const auto& address : root.list("sys/bus/pci/devices")) {
    const int pci_class = root.read_hex(pci_file(address, "class")).value_or(0) >> 8;
    if (pci_class != 0x0302 && pci_class != 0x0380 && pci_class != 0x1200) continue;
    const auto vendor = gpu_vendor(root.read_hex(pci_file(address, "vendor")).value_or(0));
    if (!vendor || (pci_class == 0x1200 && vendor != Vendor::amd) || is_integrated(address, *vendor)) continue;
    machine.gpus.push_back({.pci = read_pci_device(root, machine, address), .vendor = *vendor});
  }
  if (machine.gpus.empty()) return;
  std::stable_sort(machine.gpus.begin(), machine.gpus.end(),
                   [](const Gpu& a, const Gpu& b) { return a.vendor < b.vendor; });
  machine.faults.push_back(
      fmt::format("found {} on the PCI bus but no GPU driver; assuming PCI order and that all are permitted",
                  counted(machine.gpus.size(), "GPU")));
}

}  // namespace

void read_gpus(const Sysroot& root, Machine& machine) {
  read_nvidia(root, machine);
  const bool has_kfd = read_amd(root, machine);
  read_intel(root, machine);
  if (machine.gpus.empty() && !has_kfd) read_accelerators_from_pci(root, machine);
  if (machine.gpus.size() <= most_devices) return;
  machine.gpus.resize(most_devices);
  machine.faults.push_back(fmt::format("GPUs beyond the limit of {} are left out", most_devices));
}

}  // namespace shunter
