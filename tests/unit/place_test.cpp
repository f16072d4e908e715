#include <gtest/gtest.h>

#include "machine/priority_cores.hpp"
#include "machines.hpp"

namespace shunter {
namespace {

/// Each rank's CPUs or memory nodes, separated by spaces.
std::string all(const Plan& plan, IdSet RankPlan::*what = &RankPlan::cpus) {
  Strings lists;
  for (const auto& rank : plan.ranks) lists.push_back((rank.*what).list());
  return join(lists, " ");
}

bool warns(const Plan& plan, std::string_view text) {
  for (const auto& warning : plan.warnings) {
    if (contains(warning.text, text)) return true;
  }
  return false;
}

TEST(Place, DealsWholeCoresBesideEachGpu) {
  const Plan plan = plan_for(make_machine({.gpu_nodes = {1, 1, 0}}), 3);
  EXPECT_EQ(all(plan), "8-11,24-27 12-15,28-31 0-7,16-23");
  EXPECT_EQ(all(plan, &RankPlan::mems), "1 1 0");
  EXPECT_TRUE(plan.warnings.empty());
}

TEST(Place, SplitsANodeWithoutGpusAlongNumaBoundaries) {
  const Machine machine = make_machine({.nodes_per_package = 2, .cores_per_node = 4, .threads = 1});
  EXPECT_EQ(all(plan_for(machine, 1)), "0-15");
  EXPECT_EQ(all(plan_for(machine, 2)), "0-7 8-15");
  EXPECT_EQ(all(plan_for(machine, 5)), "0-1 2-3 4-7 8-11 12-15");
}

TEST(Place, SharesEndOnL3Boundaries) {
  Machine machine = make_machine({.packages = 1, .cores_per_node = 14, .threads = 1, .cores_per_l3 = 7});
  EXPECT_EQ(all(plan_for(machine, 4)), "0-3 4-6 7-10 11-13");
  machine.allowed_cpus = ids("1-13");
  EXPECT_EQ(all(plan_for(machine, 2)), "1-6 7-13");
}

TEST(Place, AGpuThatHangsFromACacheGetsThatCache) {
  Machine machine = make_machine({.packages = 1, .threads = 1, .cores_per_l3 = 4, .gpu_nodes = {0, 0}});
  machine.gpus[0].pci.cpus = ids("4-7");
  machine.gpus[1].pci.cpus = ids("0-3");
  EXPECT_EQ(all(plan_for(machine, 2)), "4-7 0-3");
}

TEST(Place, SlowCoresAreUsedOnlyWhenFastOnesRunOut) {
  Machine machine = make_machine({.packages = 1, .threads = 1});
  for (auto& core : machine.cores) core.speed = core.cpus.first() % 2 == 1 ? 1000 + core.cpus.first() : 700;
  EXPECT_EQ(all(plan_for(machine, 2)), "1,3 5,7");
  EXPECT_EQ(all(plan_for(machine, 6)), "1,4 3,6 5 7 0 2");
}

TEST(Place, SmallDifferencesAndAFewFavouredCoresAreNoKind) {
  Machine machine = make_machine({.packages = 1, .cores_per_node = 16, .threads = 1});
  for (auto& core : machine.cores) core.speed = 3400 + core.cpus.first();
  EXPECT_EQ(all(plan_for(machine, 1)), "0-15");
  machine.cores[0].speed = machine.cores[1].speed = 4600;
  EXPECT_EQ(all(plan_for(machine, 1)), "0-15");
  machine.allowed_cpus = ids("0-3");
  EXPECT_EQ(all(plan_for(machine, 1)), "0-3");
}

TEST(Place, MoreRanksThanCoresShareAndAreTold) {
  const Plan plan = plan_for(make_machine({.packages = 1, .cores_per_node = 2}), 4);
  EXPECT_EQ(all(plan), "0,2 1,3 0,2 1,3");
  EXPECT_TRUE(warns(plan, "must share"));
}

TEST(Place, CpuModes) {
  const Machine machine =
      make_machine({.nodes_per_package = 2, .cores_per_node = 4, .threads = 1, .gpu_nodes = {1, 1, 2}});
  EXPECT_EQ(all(plan_for(machine, 3, {"cpus=numa"})), "4-7 4-7 8-11");
  EXPECT_EQ(all(plan_for(machine, 3, {"cpus=package"})), "0-1,4-5 2-3,6-7 8-15");
  EXPECT_EQ(all(plan_for(machine, 2, {"cpus=none"})), "0-15 0-15");
  EXPECT_EQ(all(plan_for(machine, 2, {"cpus=none"}), &RankPlan::mems), "1 1");
  const Plan listed = plan_for(machine, 2, {"cpus=4-5:12"});
  EXPECT_EQ(all(listed), "4-5 12");
  EXPECT_EQ(all(listed, &RankPlan::mems), "1 3");
  EXPECT_TRUE(warns(listed, "rank 1 are remote"));
}

TEST(Place, MemoryAvoidsGpuMemorylessAndForbiddenNodes) {
  Machine machine = make_machine({.nodes_per_package = 2, .gpu_nodes = {1, 2}});
  machine.nodes[1].has_memory = false;
  machine.nodes.push_back({.id = 8, .is_gpu_memory = true});
  machine.nodes.push_back({.id = 9});
  machine.allowed_mems = ids("0-1,3,8-9");
  EXPECT_EQ(all(plan_for(machine, 2), &RankPlan::mems), "0 3");
  EXPECT_EQ(all(plan_for(machine, 1, {"mem=host"}), &RankPlan::mems), "0,3");
  EXPECT_EQ(all(plan_for(machine, 1, {"mem=interleave"}), &RankPlan::mems), "0,3");
}

TEST(Place, AGpuWithNoPermittedCpuGetsTheNearestAndAWarning) {
  Machine machine = make_machine({.nodes_per_package = 2, .cores_per_node = 4, .threads = 1, .gpu_nodes = {3}});
  machine.allowed_cpus = ids("0-11");
  const Plan plan = plan_for(machine, 1);
  EXPECT_EQ(all(plan), "8-11");
  EXPECT_TRUE(warns(plan, "no permitted CPU is near"));
}

TEST(Place, UnknownLocalityIsNotNodeZero) {
  const Plan plan = plan_for(make_machine({.threads = 1, .gpu_nodes = {-1, -1}}), 2);
  EXPECT_EQ(all(plan), "0-7 8-15");
  EXPECT_TRUE(warns(plan, "unknown"));
  EXPECT_TRUE(plan_for(make_machine({.packages = 1, .gpu_nodes = {-1}}), 1).warnings.empty());
}

TEST(Place, SeveralGpusAndAnotherOrder) {
  const Machine machine = make_machine({.threads = 1, .gpu_nodes = {0, 0, 1, 1}});
  EXPECT_EQ(all(plan_for(machine, 2, {"gpus-per-rank=2"})), "0-7 8-15");
  const Plan crossed = plan_for(machine, 2, {"gpus-per-rank=2", "gpu-order=0,2,1,3"});
  EXPECT_EQ(all(crossed), "0-3,8-11 4-7,12-15");
  EXPECT_EQ(crossed.ranks[0].gpus[1].index, 2);
  EXPECT_TRUE(warns(plan_for(machine, 3, {"gpus-per-rank=2"}), "overlap"));
}

TEST(Place, ImpossibleRequestsAreRefused) {
  Machine machine = make_machine({.gpu_nodes = {0, 1}});
  machine.allowed_cpus = ids("0-7");
  for (const auto* option : {"cpus=0-3", "cpus=0:999", "cpus=8:9", "gpus-per-rank=3", "gpu-order=0", "gpu-order=0,2",
                             "priority-cores=999", "numa-from=visible"}) {
    EXPECT_FALSE(make_request(machine, {}, placement_of({option}), 2)) << option;
  }
  const Request forced = make_request(machine, {}, placement_of({"numa-from=rank"}), 3).value();
  EXPECT_TRUE(check_seat(machine, forced, 1));
  EXPECT_FALSE(check_seat(machine, forced, 2));
}

TEST(Place, NicsOnTheGpusSwitchBeatThoseOnItsNode) {
  Machine machine = make_machine({.gpu_nodes = {0, 0, 1}, .nic_nodes = {0, 0, 0, 1}});
  machine.gpus[0].pci.bridges = machine.nics[1].pci.bridges = machine.nics[2].pci.bridges = {"root", "switch"};
  const Plan plan = plan_for(machine, 3);
  EXPECT_EQ(plan.ranks[0].nics, (std::vector<std::size_t>{1, 2}));
  EXPECT_EQ(plan.ranks[1].nics, std::vector<std::size_t>{0});
  EXPECT_EQ(plan.ranks[2].nics, std::vector<std::size_t>{3});
}

Machine xeon(int priority_perf, int other_perf) {
  Machine machine = make_machine({.cores_per_node = 32, .gpu_nodes = {0, 0, 1, 1}});
  machine.cpu_model = "Intel(R) Xeon(R) 6776P";
  for (auto& core : machine.cores) core.highest_perf = core.cpus.first() % 32 < 4 ? priority_perf : other_perf;
  return machine;
}

TEST(PriorityCores, AListBeatsEvidenceWhichBeatsTheTable) {
  EXPECT_EQ(all(plan_for(xeon(46, 39), 4, {"priority-cores=8-9,72-73,40-41"})), "8 9 40 41");
  EXPECT_EQ(all(plan_for(xeon(46, 39), 4, {"priority-cores=on"})), "0-1 2-3 32-33 34-35");
  const Plan guessed = plan_for(xeon(46, 46), 4, {"priority-cores=on", "cpus=numa"});
  EXPECT_EQ(all(guessed), "0-1 16-17 32-33 48-49");
  EXPECT_TRUE(warns(guessed, "guess"));
}

TEST(PriorityCores, WithNoneOrTooFewRanksAreBoundAsUsual) {
  const Plan none = plan_for(xeon(39, 39), 4, {"priority-cores=on"});
  EXPECT_EQ(all(none), all(plan_for(xeon(39, 39), 4)));
  EXPECT_TRUE(warns(none, "no priority cores"));
  const Plan few = plan_for(xeon(46, 39), 4, {"priority-cores=0,32-33"});
  EXPECT_EQ(all(few), "0-15,64-79 16-31,80-95 32 33");
  EXPECT_TRUE(warns(few, "as usual"));
}

TEST(PriorityCores, APreferredCoreRankingIsNoEvidence) {
  Machine machine = make_machine({});
  for (auto& core : machine.cores) core.highest_perf = 166 + 5 * core.cpus.first();
  EXPECT_TRUE(find_priority_cores(machine, {}).cpus.empty());
}

}  // namespace
}  // namespace shunter
