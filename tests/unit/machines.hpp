#pragma once

#include <gtest/gtest.h>

#include "base/format.hpp"
#include "place/plan.hpp"

namespace shunter {

inline IdSet ids(std::string_view list) { return IdSet::parse_list(list).value(); }

struct Shape {
  int packages = 2;
  int nodes_per_package = 1;
  int cores_per_node = 8;
  int threads = 2;  ///< CPU c and c + cores are siblings
  int cores_per_l3 = 1024;
  std::vector<int> gpu_nodes{};  ///< -1 for unknown
  std::vector<int> nic_nodes{};
  Vendor vendor = Vendor::nvidia;
};

inline Machine make_machine(const Shape& shape) {
  const int nodes = shape.packages * shape.nodes_per_package;
  const int cores = nodes * shape.cores_per_node;
  Machine machine;
  machine.packages.resize(static_cast<std::size_t>(shape.packages));
  for (int node = 0; node < nodes; ++node) {
    IdSet& cpus = machine.nodes.emplace_back(NumaNode{.id = node}).cpus;
    for (int i = 0; i < shape.cores_per_node; ++i) {
      const int first = node * shape.cores_per_node + i;
      Core& core = machine.cores.emplace_back(Core{{}, first - i % shape.cores_per_l3});
      for (int thread = 0; thread < shape.threads; ++thread) core.cpus.insert(first + thread * cores);
      cpus |= core.cpus;
    }
    machine.packages[static_cast<std::size_t>(node / shape.nodes_per_package)] |= cpus;
    machine.cpus |= cpus;
    machine.allowed_mems.insert(node);
  }
  machine.allowed_cpus = machine.cpus;
  for (const int node : shape.gpu_nodes) {
    const std::size_t i = machine.gpus.size();
    machine.gpus.push_back({.pci = {fmt::format("0000:{:02x}:00.0", 0x10 + i), machine.cpus_of({node})},
                            .vendor = shape.vendor,
                            .uuid = fmt::format("GPU-{:x}bcdef0123456789", i)});
  }
  for (const int node : shape.nic_nodes) {
    const std::size_t i = machine.nics.size();
    machine.nics.push_back(
        {{fmt::format("0000:{:02x}:00.0", 0x80 + i), machine.cpus_of({node})}, fmt::format("nic{}", i)});
  }
  return machine;
}

/// From options such as "cpus=numa".
inline Placement placement_of(const Strings& options) {
  Placement placement;
  for (const auto& option : options) {
    const auto parts = split(option, '=');
    EXPECT_TRUE(find_placement_option(parts[0])->set(placement, parts[1])) << option;
  }
  return placement;
}

inline Plan plan_for(const Machine& machine, int ranks, const Strings& options = {}) {
  return place(machine, make_request(machine, {}, placement_of(options), ranks).value());
}

}  // namespace shunter
