#include <gtest/gtest.h>

#include "bind/inherited.hpp"
#include "machines.hpp"

namespace shunter {
namespace {

Environment env_of(std::string_view variables) {
  const auto entries = words(variables);
  return Environment(Strings(entries.begin(), entries.end()));
}

/// "launcher rank/size"
std::string who(const std::string& variables) {
  const auto found = identify(env_of(variables));
  if (!found) return "error";
  if (!*found) return "no rank";
  const Identity& identity = **found;
  return fmt::format("{} {}/{}", name_of(identity.source), identity.local_rank,
                     identity.local_size ? std::to_string(*identity.local_size) : "?");
}

const std::string srun = "SLURM_JOB_ID=7 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=2 SLURM_GTIDS=0,1 ";
const std::string one_task = "SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=1(x2) SLURM_STEP_NUM_TASKS=2 ";
const std::string open_mpi = "OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2 ";

TEST(Identity, KnowsEveryLauncher) {
  EXPECT_EQ(who("LOCAL_RANK=1 LOCAL_WORLD_SIZE=4 TORCHELASTIC_RUN_ID=x"), "torchrun 1/4");
  EXPECT_EQ(who("LOCAL_RANK=1 LOCAL_SIZE=4"), "deepspeed 1/4");
  EXPECT_EQ(who("HOROVOD_LOCAL_RANK=1 HOROVOD_LOCAL_SIZE=4"), "horovod 1/4");
  EXPECT_EQ(who(open_mpi), "openmpi 1/2");
  EXPECT_EQ(who("MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_LOCAL_SIZE=4"), "mvapich 1/4");
  EXPECT_EQ(who("MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4"), "mpich 1/4");
  EXPECT_EQ(who("PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4"), "pals 1/4");
  EXPECT_EQ(who("PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=4"), "pals 1/4");
  EXPECT_EQ(who("JSM_NAMESPACE_LOCAL_RANK=1 JSM_NAMESPACE_LOCAL_SIZE=4"), "jsrun 1/4");
  EXPECT_EQ(who("FLUX_TASK_LOCAL_ID=1 FLUX_JOB_SIZE=8 FLUX_JOB_NNODES=2"), "flux 1/4");
  EXPECT_EQ(who("FLUX_TASK_LOCAL_ID=1 FLUX_JOB_SIZE=7 FLUX_JOB_NNODES=2"), "flux 1/?");
  EXPECT_EQ(who(srun), "srun 1/2");
  EXPECT_EQ(who("SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=2(x3),1 SLURM_NODEID=3"), "srun 0/1");
}

TEST(Identity, TheInnermostLauncherWins) {
  EXPECT_EQ(who(one_task + open_mpi), "openmpi 1/2");
  EXPECT_EQ(who(srun + open_mpi + "LOCAL_RANK=3 LOCAL_WORLD_SIZE=4 TORCHELASTIC_RUN_ID=x"), "torchrun 3/4");
  EXPECT_EQ(who(one_task + "LOCAL_RANK=0 WORLD_SIZE=8"), "torchrun-style 0/?");
}

TEST(Identity, ACopyOfTheOuterRankTakesTheOuterSize) {
  EXPECT_EQ(who(srun + "LOCAL_RANK=1"), "srun 1/2");
  EXPECT_EQ(who(srun + "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=2"), "srun 1/2");
  EXPECT_EQ(who(srun + "LOCAL_RANK=1 LOCAL_WORLD_SIZE=4"), "torchrun-style 1/4");
  EXPECT_EQ(who(one_task + "LOCAL_RANK=0 WORLD_SIZE=2"), "srun 0/1");
  EXPECT_EQ(who(open_mpi + "LOCAL_RANK=0 SHUNTER_LOCAL_RANK=1"), "openmpi 1/2");
}

TEST(Identity, ScriptsAndShellsOfAnAllocationAreNoRanks) {
  EXPECT_EQ(who("SLURM_LOCALID=0 SLURM_PROCID=0 SLURM_GTIDS=0 SLURM_TASKS_PER_NODE=4"), "no rank");
  EXPECT_EQ(who(one_task + "SLURM_STEP_ID=4294967290"), "no rank");
  EXPECT_EQ(who("PMI_RANK=1 LOCAL_RANK=-1"), "no rank");
}

TEST(Identity, VirtualLocalRanksAreRecovered) {
  const std::string worker =
      "TORCHELASTIC_RUN_ID=x LOCAL_RANK=0 LOCAL_WORLD_SIZE=4 RANK=6 CUDA_VISIBLE_DEVICES=2 GROUP_WORLD_SIZE=2 ";
  EXPECT_EQ(who(worker + "WORLD_SIZE=8"), "torchrun 2/4");
  EXPECT_EQ(who(worker + "WORLD_SIZE=10"), "torchrun 0/4");  // the nodes differ, so RANK says nothing
}

TEST(Identity, ADamagedTaskListGivesNoSize) {
  for (const auto* list : {"2,-1", "-1(x2)", "-1,2", "2(x3)?,2", "2(x0),2,2", "2"}) {
    EXPECT_EQ(who(fmt::format("SLURM_LOCALID=0 SLURM_NODEID=1 SLURM_STEP_TASKS_PER_NODE={}", list)), "srun 0/?")
        << list;
  }
}

TEST(Identity, ContradictionsAreErrors) {
  for (const auto* variables : {"LOCAL_RANK=4 LOCAL_WORLD_SIZE=4", "LOCAL_RANK=x", "LOCAL_RANK=0 LOCAL_WORLD_SIZE=0",
                                "MPI_LOCALRANKID=-2", "PALS_LOCAL_RANKID=0 PMI_LOCAL_SIZE=x"}) {
    EXPECT_EQ(who(variables), "error") << variables;
  }
}

/// On a machine with CPUs 0-15.
std::string granted(const std::string& variables, std::string_view inherited, std::string_view launcher,
                    Insistence insist = Insistence::none) {
  const Environment env = env_of(variables);
  const Masks masks{ids("0-15"), ids(inherited), ids("0-15"),
                    launcher.empty() ? std::nullopt : std::optional(ids(launcher))};
  const CpuGrant grant = grant_cpus(identify(env).value().value(), env, masks, insist);
  return fmt::format("{} {}", grant.is_per_rank ? "keep" : "divide", grant.cpus.list());
}

TEST(InheritedMask, OpenMpisDefaultIsWidenedToItsOwnMask) {
  const std::string bound = open_mpi + "OMPI_MCA_orte_bound_at_launch=1 ";
  EXPECT_EQ(granted(bound, "2-3", "0-15"), "divide 0-15");
  EXPECT_EQ(granted(bound, "2-3", "0-7"), "divide 0-7");
  EXPECT_EQ(granted(bound + "OMPI_MCA_hwloc_base_binding_policy=core", "2-3", "0-15"), "keep 2-3");
  EXPECT_EQ(granted(bound + "OMPI_MCA_rmaps_base_mapping_policy=slot:PE=2", "2-3", "0-15"), "keep 2-3");
}

TEST(InheritedMask, WideningNeverLeavesASlurmAllocation) {
  const std::string bound = open_mpi + "OMPI_MCA_orte_bound_at_launch=1 SLURM_JOB_ID=7 SLURM_CPUS_ON_NODE=4 ";
  EXPECT_EQ(granted(bound, "2-3", "0-3"), "divide 0-3");
  EXPECT_EQ(granted(bound, "2-3", "0-15"), "keep 2-3");
  EXPECT_EQ(granted(bound, "2-3", ""), "keep 2-3");
}

TEST(InheritedMask, SrunsMasksAreKeptUnlessSharedOrOverruled) {
  const std::string masks = srun + "SLURM_CPUS_ON_NODE=8 SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=";
  EXPECT_EQ(granted(masks + "0x0F,0xF0", "4-7", ""), "keep 4-7");
  EXPECT_EQ(granted(masks + "0x0F,0xF0", "4-7", "", Insistence::mode), "divide 0-7");
  EXPECT_EQ(granted(masks + "0xFF0F,0xF0", "4-7", "", Insistence::mode), "keep 4-7");
  EXPECT_EQ(granted(masks + "0xFF", "0-7", ""), "divide 0-7");
}

TEST(InheritedMask, NamedCpusMayLieOutsideItButNotOutsideAnAllocation) {
  EXPECT_EQ(granted(open_mpi, "2-3", "0-15", Insistence::named), "divide 0-15");
  EXPECT_EQ(granted(srun + "SLURM_CPUS_ON_NODE=2", "2-3", "", Insistence::named), "divide 2-3");
  EXPECT_EQ(granted("FLUX_TASK_LOCAL_ID=0", "2-3", "2-3", Insistence::named), "divide 2-3");
}

TEST(InheritedMask, OtherLaunchersAreComparedWithTheirOwnMask) {
  const std::string worker = "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=x";
  EXPECT_EQ(granted(worker, "0-7", "0-7"), "divide 0-7");
  EXPECT_EQ(granted(worker, "4-7", "0-7"), "keep 4-7");
}

}  // namespace
}  // namespace shunter
