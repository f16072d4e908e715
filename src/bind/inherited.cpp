#include "bind/inherited.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/process.hpp"
#include "machine/kernel.hpp"

namespace shunter {
namespace {

/// The nearest ancestor that is not itself part of this rank; shells in between carry the rank's variable.
std::optional<int> launcher_pid(const Sysroot& root, std::string_view variable) {
  constexpr int most_generations = 32;
  std::optional<int> pid = getppid();
  for (int i = 0; i < most_generations && pid > 0; ++i) {
    const auto block = root.read_whole(fmt::format("proc/{}/environ", *pid));
    if (!block || !Environment::from_block(*block).has_text(variable)) return pid;
    pid = parent_in_stat(root.read(fmt::format("proc/{}/stat", *pid)).value_or(""));
  }
  return std::nullopt;
}

/// A site with no cpuset has only the masks to keep jobs apart, so a wider one must fit the allocation.
bool fits_allocation(const Environment& env, const IdSet& cpus) {
  if (!env.has_text("SLURM_JOB_ID") && !env.has_text("SLURM_LOCALID")) return true;
  std::optional<int> smallest_node;
  for (const auto item : split(env.text("SLURM_JOB_CPUS_PER_NODE"), ',')) {
    const int count = slurm_count_at(item, 0).value_or(0);
    smallest_node = std::min(smallest_node.value_or(count), count);
  }
  return cpus.count() <= std::max(env.integer("SLURM_CPUS_ON_NODE").value_or(0), smallest_node.value_or(0));
}

CpuGrant keep(const Masks& masks) {
  return {masks.inherited, true,
          fmt::format("the launcher bound this rank to CPUs {}, which are kept whole", masks.inherited.list())};
}

/// The CPUs of all this node's tasks, if the list holds masks and this task really has its own.
std::optional<IdSet> slurm_step_cpus(const Environment& env, const std::vector<std::string_view>& entries,
                                     const Masks& masks) {
  if (!env.text("SLURM_CPU_BIND_TYPE").starts_with("mask_cpu") || !masks.limit) return std::nullopt;
  IdSet all;
  bool has_own = false;
  for (const auto entry : entries) {
    const auto mask = IdSet::parse_mask(entry);
    if (!mask) return std::nullopt;
    has_own = has_own || *mask == masks.inherited;
    all |= *mask;
  }
  return has_own && fits_allocation(env, all) ? std::optional(all & *masks.limit) : std::nullopt;
}

/// Under `srun --cpu-bind=sockets` and the like, several tasks have the same mask.
CpuGrant share_or_keep(const Identity& identity, const std::vector<std::string_view>& entries, const Masks& masks) {
  const auto entry_of = [&](int task) { return entries[static_cast<std::size_t>(task) % entries.size()]; };
  CpuGrant grant{masks.inherited};
  for (int task = 0; task < identity.local_size.value_or(1); ++task) {
    if (entry_of(task) == entry_of(identity.local_rank)) grant.sharers.push_back(task);
  }
  return grant.sharers.size() > 1 ? grant : keep(masks);
}

/// Where a scheduler other than Slurm started the job, nothing tells how much of the node it was given.
bool may_use_cpuset(const Environment& env, const Masks& masks) {
  for (const auto* name : {"FLUX_JOB_ID", "FLUX_TASK_LOCAL_ID", "PBS_JOBID", "LSB_JOBID"}) {
    if (env.has_text(name)) return false;
  }
  return masks.limit && fits_allocation(env, *masks.limit);
}

CpuGrant grant_under_srun(const Identity& identity, const Environment& env, const Masks& masks, bool insist) {
  const int tasks = identity.local_size.value_or(1);
  auto entries = split(env.text("SLURM_CPU_BIND_LIST"), ',');
  entries.resize(std::min(entries.size(), static_cast<std::size_t>(tasks)));
  if (entries.empty()) {
    const long fair_share = env.integer("SLURM_CPUS_ON_NODE").value_or(0) / std::max(tasks, 1);
    return tasks > 1 && masks.inherited.count() <= fair_share ? keep(masks) : CpuGrant{masks.inherited};
  }
  if (std::all_of(entries.begin(), entries.end(), [&](std::string_view entry) { return entry == entries.front(); }))
    return {masks.inherited};
  const auto step = insist ? slurm_step_cpus(env, entries, masks) : std::nullopt;
  if (!step) return share_or_keep(identity, entries, masks);
  return {*step, false, fmt::format("the CPUs of srun's tasks, {}, are dealt anew", step->list())};
}

bool open_mpi_was_told_how_to_bind(const Environment& env) {
  for (const auto* name :
       {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list",
        "OMPI_MCA_rmaps_base_mapping_policy", "OMPI_MCA_rmaps_base_cpus_per_rank", "OMPI_MCA_orte_rankfile",
        "OMPI_MCA_rmaps_rank_file_path", "PRTE_MCA_hwloc_default_binding_policy"}) {
    const std::string value = lower(env.text(name));
    // A mapping says where ranks go; it binds on purpose only when it counts CPUs.
    if (!value.empty() && (!contains(name, "mapping") || contains(value, "pe"))) return true;
  }
  return false;
}

/// Open MPI binds each rank to a core or a socket without being asked. That is undone, up to its own mask.
CpuGrant grant_under_open_mpi(const Environment& env, const Masks& masks) {
  if (masks.launcher == masks.inherited) return {masks.inherited};
  if (!masks.limit || open_mpi_was_told_how_to_bind(env)) return keep(masks);
  const IdSet wider = masks.launcher.value_or(*masks.limit) & *masks.limit;
  if (wider.empty() || !fits_allocation(env, wider)) return keep(masks);
  return {wider, false,
          fmt::format("mpirun's default binding to CPUs {} is widened to {}", masks.inherited.list(), wider.list())};
}

}  // namespace

Masks read_masks(const Sysroot& root, const Identity& identity, IdSet online, IdSet inherited) {
  Masks masks{std::move(online), std::move(inherited)};
  if (!root.is_live() || masks.inherited == masks.online) return masks;
  masks.limit = kernel::affinity_limit();
  if (masks.limit) *masks.limit &= masks.online;
  // With variables set by hand there is no launcher, and `taskset` is a limit for all the ranks.
  const bool has_launcher = identity.source != RankSource::option && identity.source != RankSource::variables;
  if (const auto pid = has_launcher ? launcher_pid(root, identity.variable) : std::nullopt)
    masks.launcher = kernel::affinity(*pid);
  if (masks.launcher) *masks.launcher &= masks.online;
  return masks;
}

CpuGrant grant_cpus(const Identity& identity, const Environment& env, const Masks& masks, Insistence insistence) {
  if (masks.inherited == masks.online) return {masks.inherited};
  if (insistence == Insistence::named && may_use_cpuset(env, masks)) return {*masks.limit};
  if (identity.source == RankSource::srun)
    return grant_under_srun(identity, env, masks, insistence != Insistence::none);
  if (identity.source == RankSource::openmpi &&
      (env.has_text("OMPI_MCA_orte_bound_at_launch") || env.has_text("PRTE_LAUNCHED"))) {
    return grant_under_open_mpi(env, masks);
  }
  // A node's daemon may run outside the job's cpuset, so only the part inside is compared.
  const bool narrowed = masks.launcher && (*masks.launcher & masks.limit.value_or(masks.online)) != masks.inherited;
  return narrowed && identity.local_size != 1 ? keep(masks) : CpuGrant{masks.inherited};
}

bool has_private_gpus(const Identity& identity, const Environment& env, std::size_t visible, std::size_t on_node) {
  const auto ranks = static_cast<std::size_t>(identity.local_size.value_or(1));
  if (ranks < 2 || visible == 0 || ranks * visible > on_node) return false;
  const auto in_step = static_cast<std::size_t>(std::max(env.integer("SLURM_GPUS_ON_NODE").value_or(0), 0));
  switch (identity.source) {
    case RankSource::srun:
      if (env.has_text("SLURM_GPUS_PER_TASK") || contains(env.text("SLURMD_TRES_BIND"), "per_task")) return true;
      return ranks * visible == (in_step > 0 ? in_step : on_node);
    case RankSource::flux:
    case RankSource::jsrun:
    case RankSource::pals: return ranks * visible == on_node;
    default: return false;
  }
}

}  // namespace shunter
