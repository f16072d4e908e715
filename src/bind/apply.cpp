#include <cerrno>
#include <cstring>

#include "bind/binding.hpp"
#include "machine/kernel.hpp"

namespace shunter {
namespace {

using Kernel = kernel::MemMode;

/// Before Linux 5.15 only one node can be preferred. Following the CPU keeps to the rank's own nodes too.
int prefer_as_old_kernels_can(Binding& binding) {
  RankPlan& plan = binding.plan;
  const bool follows_cpus = binding.machine.nodes_of(plan.cpus) == plan.mems;
  const IdSet first{plan.mems.first()};
  const int error =
      follows_cpus ? kernel::set_mem_policy({Kernel::local}) : kernel::set_mem_policy({Kernel::preferred, first});
  if (error != 0) return error;
  binding.notes.push_back(fmt::format("the kernel does not prefer nodes {} together", plan.mems.list()));
  if (follows_cpus) {
    plan.mem = MemMode::local;
  } else {
    plan.mems = first;
  }
  return 0;
}

int set_policy(Binding& binding) {
  const RankPlan& plan = binding.plan;
  switch (plan.mem) {
    case MemMode::none: return 0;
    case MemMode::local: return kernel::set_mem_policy({Kernel::local});
    case MemMode::interleave: return kernel::set_mem_policy({Kernel::interleave, plan.mems});
    case MemMode::bind:
    case MemMode::host: return kernel::set_mem_policy({Kernel::bind, plan.mems});
    case MemMode::preferred: break;
  }
  if (plan.mems.count() == 1) return kernel::set_mem_policy({Kernel::preferred, plan.mems});
  const int error = kernel::set_mem_policy({Kernel::preferred_many, plan.mems});
  return error == EINVAL ? prefer_as_old_kernels_can(binding) : error;
}

void check_granted_nodes(Binding& binding) {
  RankPlan& plan = binding.plan;
  if (plan.mems.count() < 2 || plan.mem == MemMode::none || plan.mem == MemMode::local) return;
  const auto policy = kernel::mem_policy();
  if (!policy || policy->nodes.empty() || policy->nodes == plan.mems) return;
  binding.warn(fmt::format("of memory nodes {} the kernel granted only {}", plan.mems.list(), policy->nodes.list()),
               true);
  plan.mems = policy->nodes;
}

/// A refusal of the call itself meets every rank alike, so one speaks for the node.
bool is_ours_to_say(int error, const RankPlan& plan) {
  return (error != EPERM && error != ENOSYS) || plan.local_rank == 0;
}

}  // namespace

void apply_binding(Binding& binding) {
  RankPlan& plan = binding.plan;
  if (binding.sets_affinity) {
    const int error = kernel::set_affinity(plan.cpus);
    const IdSet granted = kernel::affinity().value_or(plan.cpus);
    if (error != 0) {
      binding.warn(fmt::format("the kernel refused CPUs {} ({}); running on {}", plan.cpus.list(), std::strerror(error),
                               granted.list()),
                   is_ours_to_say(error, plan));
    } else if (granted != plan.cpus) {
      binding.warn(fmt::format("of CPUs {} the kernel granted only {}", plan.cpus.list(), granted.list()), true);
    }
    plan.cpus = granted;
  }
  if (const int error = set_policy(binding); error != 0) {
    binding.warn(fmt::format("the kernel refused memory policy '{}' on node {} ({}); running without it{}",
                             name_of(plan.mem), plan.mems.list(), std::strerror(error),
                             error == EPERM ? ". In Docker, add --cap-add SYS_NICE" : ""),
                 is_ours_to_say(error, plan));
    plan.mem = MemMode::none;
  }
  check_granted_nodes(binding);
}

}  // namespace shunter
