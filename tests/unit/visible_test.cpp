#include <gtest/gtest.h>

#include "machines.hpp"

namespace shunter {
namespace {

Machine four(Vendor vendor) { return make_machine({.gpu_nodes = {0, 0, 1, 1}, .vendor = vendor}); }

/// The machine's GPUs in the order that a program sees them: "20" is GPU 2, then GPU 0.
std::string seen(const Machine& machine, Strings variables) {
  std::string order;
  for (const auto& device : visible_gpus(machine, Environment(std::move(variables))).gpus)
    order += device.gpu ? std::to_string(*device.gpu) : "?";
  return order;
}

TEST(Visible, CudaReadsItsListAsTheDriverDoes) {
  const std::map<std::string, std::string> expected{
      {"2,0", "20"},          {"", ""},        {"0,2,-1,1", "02"}, {"1gpu", "1"}, {"0,1,0", ""},
      {"0,7,1", "0"},         {"GPU-3b", "3"}, {"GPU-", ""},       {"GPU-9", ""}, {"MIG-GPU-2bc/1/0", "2"},
      {"MIG-aa,MIG-bb", "??"}};
  for (const auto& [value, order] : expected)
    EXPECT_EQ(seen(four(Vendor::nvidia), {"CUDA_VISIBLE_DEVICES=" + value}), order) << value;
}

TEST(Visible, RocrReadsItsListAsTheRuntimeDoes) {
  const std::map<std::string, std::string> expected{{"3,1", "31"},  {"", ""},         {"0x2,01", "21"},
                                                    {"1,1,2", "1"}, {"gpu-2BC", "2"}, {"1gpu", ""}};
  for (const auto& [value, order] : expected)
    EXPECT_EQ(seen(four(Vendor::amd), {"ROCR_VISIBLE_DEVICES=" + value}), order) << value;
}

TEST(Visible, HipPicksFromWhatRocrLeft) {
  const Machine machine = four(Vendor::amd);
  EXPECT_EQ(seen(machine, {"ROCR_VISIBLE_DEVICES=2,3", "HIP_VISIBLE_DEVICES=1"}), "3");
  EXPECT_EQ(seen(machine, {"ROCR_VISIBLE_DEVICES=2,3", "HIP_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES=0"}), "2");
  EXPECT_EQ(seen(machine, {"HIP_VISIBLE_DEVICES=1", "CUDA_VISIBLE_DEVICES=2"}), "1");
  EXPECT_EQ(seen(machine, {"ROCR_VISIBLE_DEVICES=1", "CUDA_VISIBLE_DEVICES=1"}), "");
}

TEST(Visible, ACgroupRenumbersFromZero) {
  Machine machine = four(Vendor::nvidia);
  machine.gpus[0].permitted = machine.gpus[2].permitted = false;
  EXPECT_EQ(seen(machine, {}), "13");
  EXPECT_EQ(seen(machine, {"CUDA_VISIBLE_DEVICES=1"}), "3");
}

TEST(Visible, IntelTilesAreDevicesUnlessComposite) {
  Machine machine = four(Vendor::intel);
  machine.gpus[1].pci = machine.gpus[0].pci;
  machine.gpus[3].pci = machine.gpus[2].pci;
  EXPECT_EQ(seen(machine, {"ZE_AFFINITY_MASK=3,1"}), "13");
  EXPECT_EQ(seen(machine, {"ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"}), "02");
  EXPECT_EQ(seen(machine, {"ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "ZE_AFFINITY_MASK=1.0,1.1"}), "2");
}

TEST(Visible, WhatIsExportedLeavesExactlyTheChosenDevice) {
  for (const Vendor vendor : {Vendor::nvidia, Vendor::amd, Vendor::intel}) {
    Machine machine = make_machine({.gpu_nodes = {0, 0, 0, 1, 1, 1}, .vendor = vendor});
    machine.gpus[1].permitted = false;
    const Environment env({"ROCR_VISIBLE_DEVICES=4,1,2", "CUDA_VISIBLE_DEVICES=2,0", "ZE_AFFINITY_MASK=1,3"});
    const Visibility visibility = visible_gpus(machine, env);
    ASSERT_EQ(visibility.gpus.size(), 2U);
    for (const auto& device : visibility.gpus) {
      Environment narrowed = env;
      narrowed.apply(expose_only({device}, visibility));
      EXPECT_EQ(seen(machine, narrowed.entries()), std::to_string(device.gpu.value()));
    }
  }
}

TEST(Visible, OnAMixedMachineEachVendorsDeviceCanBeSelectedAlone) {
  Machine machine = four(Vendor::nvidia);
  machine.gpus[2].vendor = machine.gpus[3].vendor = Vendor::amd;
  const Visibility visibility = visible_gpus(machine, {});
  for (const auto& device : visibility.gpus) {
    Environment env;
    env.apply(expose_only({device}, visibility));
    EXPECT_EQ(seen(machine, env.entries()), std::to_string(device.gpu.value()));
  }
}

}  // namespace
}  // namespace shunter
