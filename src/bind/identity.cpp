#include "bind/identity.hpp"

#include <algorithm>
#include <array>

#include "machine/visible.hpp"

namespace shunter {
namespace {

struct Family {
  RankSource source;
  std::string_view local_rank;
  std::string_view local_size;
  std::string_view rank;
  std::string_view world_size;
};

// Innermost first: a child inherits the variables of every launcher above it.
constexpr std::array<Family, 11> families{{
    {RankSource::variables, "LOCAL_RANK", "LOCAL_WORLD_SIZE", "RANK", "WORLD_SIZE"},
    {RankSource::horovod, "HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE", "HOROVOD_RANK", "HOROVOD_SIZE"},
    {RankSource::openmpi, "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE"},
    {RankSource::mvapich, "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_RANK",
     "MV2_COMM_WORLD_SIZE"},
    {RankSource::mpich, "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE"},
    {RankSource::mpi, "MPI_COMM_WORLD_LOCAL_RANK", "MPI_COMM_WORLD_LOCAL_SIZE", "MPI_COMM_WORLD_RANK",
     "MPI_COMM_WORLD_SIZE"},
    {RankSource::pals, "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "PALS_RANKID", "PMI_SIZE"},
    {RankSource::pals, "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE", "PALS_RANKID", "PMI_SIZE"},
    {RankSource::jsrun, "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE", "JSM_NAMESPACE_RANK",
     "JSM_NAMESPACE_SIZE"},
    {RankSource::flux, "FLUX_TASK_LOCAL_ID", "", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {RankSource::srun, "SLURM_LOCALID", "", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
}};

Expected<std::optional<int>> read_count(const Environment& env, std::string_view name) {
  if (name.empty() || !env.has_text(name)) return std::nullopt;
  const auto value = env.integer(name);
  if (value && *value >= 0) return value;
  const std::string_view fault = all_digits(trim(env.text(name))) ? "too large" : "not a whole number from 0 up";
  return fail(fmt::format("{}={} is {}", name, excerpt(env.text(name), 40), fault),
              "correct or unset it, or give --local-rank and --local-size");
}

/// A batch script and salloc's shell have SLURM_LOCALID=0 too, but are no step or a pseudo-step.
bool is_slurm_task(const Environment& env) {
  if (!env.has_text("SLURM_STEP_TASKS_PER_NODE")) return false;
  return !env.has_text("SLURM_STEP_ID") || env.integer("SLURM_STEP_ID").value_or(-1) >= 0;
}

std::optional<int> slurm_local_size(const Environment& env) {
  // SLURM_NODEID carries an offset in a heterogeneous step, so the list of task ids comes first.
  if (env.has_text("SLURM_GTIDS")) return static_cast<int>(split(env.text("SLURM_GTIDS"), ',').size());
  return slurm_count_at(env.text("SLURM_STEP_TASKS_PER_NODE"), env.integer("SLURM_NODEID").value_or(0));
}

std::optional<int> flux_local_size(const Environment& env) {
  const int tasks = env.integer("FLUX_JOB_SIZE").value_or(0);
  const int nodes = env.integer("FLUX_JOB_NNODES").value_or(0);
  if (tasks < 1 || nodes < 1 || tasks % nodes != 0) return std::nullopt;
  const int each = tasks / nodes;
  return env.integer("FLUX_TASK_LOCAL_ID") < each ? std::optional(each) : std::nullopt;
}

/// Several launchers set LOCAL_RANK; other variables tell them apart.
Expected<void> refine_local_rank_family(const Environment& env, Identity& identity) {
  if (!identity.local_size) {
    SHUNTER_TRY(identity.local_size, read_count(env, "LOCAL_SIZE"));
    if (identity.local_size) identity.source = RankSource::deepspeed;
  } else if (env.has_text("TORCHELASTIC_RUN_ID")) {
    identity.source = RankSource::torchrun;
    // --virtual-local-rank gives every worker LOCAL_RANK=0 and one GPU.
    const long each = *identity.local_size;
    const bool equal_nodes =
        identity.world_size.value_or(0) == each * env.integer("GROUP_WORLD_SIZE").value_or(0) ||
        (!env.has_text("GROUP_WORLD_SIZE") && each > 0 && identity.world_size.value_or(0) % each == 0);
    if (identity.local_rank == 0 && each > 1 && equal_nodes && names_one_device(env)) {
      identity.local_rank = identity.rank.value_or(0) % *identity.local_size;
    }
  } else if (env.has_text("SHUNTER_RUN_DIR")) {
    identity.source = RankSource::local;
  }
  return {};
}

Expected<std::optional<Identity>> read_family(const Environment& env, const Family& family) {
  if (family.source == RankSource::srun && !is_slurm_task(env)) return std::nullopt;
  if (env.text(family.local_rank) == "-1") return std::nullopt;  // Hugging Face's "not distributed"
  SHUNTER_TRY(const auto local_rank, read_count(env, family.local_rank));
  if (!local_rank) return std::nullopt;
  Identity identity{family.source,    *local_rank, {}, env.integer(family.rank), env.integer(family.world_size),
                    family.local_rank};
  if (identity.rank < 0) identity.rank.reset();
  SHUNTER_TRY(identity.local_size, read_count(env, family.local_size));
  switch (family.source) {
    case RankSource::variables: SHUNTER_CHECK(refine_local_rank_family(env, identity)); break;
    case RankSource::pals:
      if (!identity.local_size) {
        SHUNTER_TRY(identity.local_size, read_count(env, "PMI_LOCAL_SIZE"));
      }
      break;
    case RankSource::flux: identity.local_size = flux_local_size(env); break;
    case RankSource::srun: identity.local_size = slurm_local_size(env); break;
    default: break;
  }
  return identity;
}

/// Scripts, container hooks and Cray's PMI copy an outer launcher's numbers. It is the outer one that has bound the
/// rank.
bool repeats(const Identity& inner, const Identity& outer, const Environment& env) {
  if (env.integer("SHUNTER_LOCAL_RANK") == outer.local_rank && inner.local_rank == 0 &&
      inner.local_size.value_or(outer.local_size.value_or(0)) == outer.local_size)
    return true;
  if (inner.local_rank != outer.local_rank) return false;
  if (inner.local_size) return inner.local_size == outer.local_size;
  return outer.local_size > 1 || (inner.world_size && inner.world_size == outer.world_size);
}

}  // namespace

Expected<std::optional<Identity>> identify(const Environment& env) {
  std::optional<Identity> found;
  for (const auto& family : families) {
    SHUNTER_TRY(const auto next, read_family(env, family));
    if (!next) continue;
    if (found && !repeats(*found, *next, env)) break;
    found = next;
    if (found->local_size && found->source != RankSource::variables && found->variable != "PMI_LOCAL_RANK") break;
  }
  if (found && found->local_size && found->local_rank >= *found->local_size) {
    return fail(fmt::format("{} is {}, but the node is said to have {}", found->variable, found->local_rank,
                            counted(static_cast<std::size_t>(std::max(*found->local_size, 0)), "rank")),
                "unset what another launcher left behind, or give --local-rank and --local-size");
  }
  return found;
}

std::string_view name_of(RankSource source) {
  constexpr std::array names{"option",  "torchrun", "deepspeed", "local", "torchrun-style", "horovod", "openmpi",
                             "mvapich", "mpich",    "mpi",       "pals",  "jsrun",          "flux",    "srun"};
  return names.at(static_cast<std::size_t>(source));
}

void forget_rank(Environment& env) {
  for (const auto& family : families) {
    if (family.source == RankSource::srun) continue;
    for (const auto name : {family.local_rank, family.local_size, family.rank, family.world_size}) env.unset(name);
  }
  for (const auto* name : {"LOCAL_SIZE", "TORCHELASTIC_RUN_ID", "SHUNTER_LOCAL_RANK"}) env.unset(name);
}

std::optional<int> slurm_count_at(std::string_view list, int position) {
  for (const auto item : split(list, ',')) {
    const auto bracket = item.find("(x");
    const bool repeated = bracket != std::string_view::npos && item.ends_with(')');
    const auto times = repeated ? parse_int(item.substr(bracket + 2, item.size() - bracket - 3)) : 1;
    const auto count = parse_int(repeated ? item.substr(0, bracket) : item);
    if (!count || *count < 0 || !times || *times < 1 || position < 0) return std::nullopt;
    if (position < *times) return count;
    position -= *times;
  }
  return std::nullopt;
}

}  // namespace shunter
