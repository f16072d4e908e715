#pragma once

#include "base/id_set.hpp"
#include "base/text.hpp"

namespace shunter {

/// A physical core.
struct Core {
  IdSet cpus;            ///< its hardware threads
  int l3 = -1;           ///< cores with one value share an L3 cache
  int speed = 0;         ///< comparable within one machine; 0 if unknown
  int highest_perf = 0;  ///< ACPI CPPC's figure; 0 if unknown
};

struct NumaNode {
  int id = 0;
  IdSet cpus{};  ///< empty for GPU memory, HBM, MCDRAM and CXL nodes; no CPU is in two nodes
  bool has_memory = true;
  bool is_gpu_memory = false;
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> free_bytes{};
  std::vector<int> distances{};  ///< in the order of Machine::nodes; empty if unknown
};

struct PciDevice {
  std::string address;
  IdSet cpus{};         ///< the CPUs near it; empty if unknown
  Strings bridges{};    ///< those above it, host bridge first
  bool is_far = false;  ///< known to be near none of the CPUs: its socket was cut out of a dump
};

enum class Vendor { nvidia, amd, intel };

/// One device of a GPU runtime: a whole GPU, an AMD partition or an Intel tile.
struct Gpu {
  PciDevice pci;
  Vendor vendor = Vendor::nvidia;
  bool permitted = true;  ///< false if a device cgroup or a container withholds it
  std::string model{};    ///< for AMD the gfx name
  std::string uuid{};     ///< "GPU-..."
  std::string device_file{};
  int compute_units = 0;
  bool paired_units = false;  ///< AMD work-group processors, which a CU mask must not split
};

/// In order of preference: a job runs on one fabric, and the others serve storage or management.
enum class Fabric { efa, slingshot, infiniband, roce };

struct Nic {
  PciDevice pci;
  std::string name{};
  Fabric fabric = Fabric::infiniband;
  int pci_vendor = 0;
  int port = 1;
  double gigabits = 0;
};

/// One node, as far as placement needs to know it.
struct Machine {
  std::string cpu_model;
  IdSet cpus;
  IdSet allowed_cpus;
  IdSet allowed_mems;
  std::vector<IdSet> packages;
  std::vector<NumaNode> nodes;  ///< by id
  std::vector<Core> cores;      ///< by lowest CPU; the wrapper reads only those that its rank needs
  std::vector<Gpu> gpus;        ///< NVIDIA, AMD, then Intel, each in its runtime's order
  std::vector<Nic> nics;        ///< of the job's fabric, by address
  Strings faults;               ///< what could not be read, and what was assumed instead

  [[nodiscard]] const NumaNode* node(int id) const;

  /// The nodes that hold any of these CPUs, and the CPUs of these nodes.
  [[nodiscard]] IdSet nodes_of(const IdSet& some_cpus) const;
  [[nodiscard]] IdSet cpus_of(const IdSet& some_nodes) const;

  /// Permitted nodes that have both CPUs and memory.
  [[nodiscard]] IdSet host_nodes() const;

  [[nodiscard]] bool share_package(const IdSet& a, const IdSet& b) const;

  /// The firmware's figure, else an estimate from the packages.
  [[nodiscard]] int distance(int from_node, int to_node) const;

  /// Those of the candidate nodes that are closest to any of `from`.
  [[nodiscard]] IdSet nearest_nodes(const IdSet& from, const IdSet& candidates) const;
};

inline constexpr int pci_vendor_nvidia = 0x10de;
inline constexpr int pci_vendor_amd = 0x1002;
inline constexpr int pci_vendor_intel = 0x8086;

std::optional<Vendor> gpu_vendor(int pci_vendor);
std::string_view name_of(Vendor vendor);
std::string_view name_of(Fabric fabric);

/// Keeps the NICs of the most preferred fabric; among RoCE NICs, those of the vendor with the most.
std::vector<Nic> job_fabric(std::vector<Nic> nics);

}  // namespace shunter
