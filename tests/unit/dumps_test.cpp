#include "dumps/dumps.hpp"

#include <gtest/gtest.h>

namespace shunter {
namespace {

Machine read(const std::string& inside, const std::string& version = R"( version="2.0")") {
  return machine_from_xml(
             fmt::format(R"(<topology{}><object type="Machine" cpuset="0xf">{}</object></topology>)", version, inside),
             "t.xml")
      .value();
}

std::string pci(int bus, std::string_view type, const Strings& names = {}, int os_type = 5) {
  std::string text =
      fmt::format(R"(<object type="PCIDev" pci_busid="0000:{:02x}:00.0" pci_type="{} [0000:0000] 00">)", bus, type);
  for (const auto& name : names)
    text += fmt::format(R"(<object type="OSDev" name="{}" osdev_type="{}"/>)", name, os_type);
  return text + "</object>";
}

TEST(Dumps, SyntheticStrings) {
  const Machine machine = load_topology("pack:2 numa:2 l3:2 core:3 pu:2").value();
  EXPECT_EQ(machine.packages.size(), 2U);
  EXPECT_EQ(machine.host_nodes().list(), "0-3");
  ASSERT_EQ(machine.cores.size(), 24U);
  EXPECT_EQ(machine.cores[3].cpus.list(), "6-7");
  EXPECT_NE(machine.cores[2].l3, machine.cores[3].l3);
  EXPECT_FALSE(load_topology("pack:two"));
  EXPECT_FALSE(load_topology("pack:100000 core:100000 pu:2"));
}

TEST(Dumps, DramOwnsTheCpusThatHbmAndGpuMemoryShareWithIt) {
  const Machine machine = read(R"(<object type="NUMANode" os_index="0" cpuset="0x3" subtype="HBM" local_memory="1"/>
                                  <object type="NUMANode" os_index="1" subtype="GPUMemory" local_memory="1"/>
                                  <object type="NUMANode" os_index="2" local_memory="1"/>)");
  EXPECT_EQ(machine.host_nodes().list(), "2");
}

TEST(Dumps, Format1NestsCpusInNodesAndMayHaveNoNode) {
  const Machine machine =
      read(R"(<object type="NUMANode" os_index="8" cpuset="0xf" local_memory="1"><object type="Socket" cpuset="0xf">
      <object type="Cache" depth="3" cpuset="0xc"><object type="Core" cpuset="0xc"/></object></object></object>)",
           "");
  EXPECT_EQ(machine.host_nodes().list(), "8");
  EXPECT_EQ(machine.cores.back().l3, 2);
  EXPECT_EQ(read("", "").host_nodes().list(), "0");
}

TEST(Dumps, CountsPartitionsAndTilesButNoConsolesOrSwitches) {
  const Machine machine =
      read(pci(1, "0300 [1002:515e]", {"card0"}) + pci(2, "0680 [10de:1ac2]") +
           pci(3, "1200 [1002:74a0]", {"rsmi2", "rsmi3"}) + pci(4, "1200 [1002:74a0]", {"rsmi0", "rsmi1"}) +
           pci(5, "0380 [8086:0bd6]", {"ze0", "ze1", "opencl0d0"}));
  Strings buses;
  for (const auto& gpu : machine.gpus) buses.push_back(gpu.pci.address.substr(6, 1));
  EXPECT_EQ(join(buses, ""), "443355");
}

TEST(Dumps, TellsASocketThatWasCutOutFromAnUnknownOne) {
  const auto in_package = [](std::string_view cpuset, int bus) {
    return fmt::format(R"(<object type="Package" cpuset="{}">{}</object>)", cpuset, pci(bus, "0302 [10de:1db1]"));
  };
  const Machine machine = read(in_package("0xf", 1) + in_package("0x0", 2) + pci(3, "0302 [10de:1db1]"));
  EXPECT_EQ(machine.gpus.at(0).pci.cpus.list(), "0-3");
  EXPECT_TRUE(machine.gpus.at(1).pci.is_far);
  EXPECT_TRUE(machine.gpus.at(2).pci.cpus.empty() && !machine.gpus.at(2).pci.is_far);
}

TEST(Dumps, KeepsOneFabric) {
  const std::string roce = pci(1, "0200 [15b3:101d]", {"mlx5_0"}, 3) + pci(2, "0200 [14e4:1760]", {"bnxt_re0"}, 3) +
                           pci(3, "0200 [14e4:1760]", {"bnxt_re1"}, 3);
  EXPECT_EQ(read(roce).nics.size(), 2U);
  EXPECT_EQ(read(roce + pci(4, "0207 [15b3:1021]", {"mlx5_1"}, 48), R"( version="3.0")").nics.at(0).name, "mlx5_1");
}

TEST(Dumps, BrokenOnesNameTheLine) {
  const std::map<std::string, std::string> expected{
      {"", "t.xml:1"},
      {"<topology>\n<object", "t.xml:2"},
      {"<html/>", "t.xml:1"},
      {"<topology>\n\n<object cpuset='zz'/></topology>", "t.xml:3"},
      {"<topology version='9.0'><object cpuset='0x1'/></topology>", "t.xml:1"},
      {"<topology><object cpuset='0x1'>\n<object type='NUMANode'/></object></topology>", "t.xml:2"},
      {"<!DOCTYPE t [\n<!ENTITY a 'b'>]><topology/>", "t.xml:2"}};
  for (const auto& [text, place] : expected) {
    const auto machine = machine_from_xml(text, "t.xml");
    ASSERT_FALSE(machine) << text;
    EXPECT_EQ(machine.error().place, place) << text;
  }
}

}  // namespace
}  // namespace shunter
