#include "bind/binding.hpp"

#include <algorithm>

#include "bind/inherited.hpp"
#include "machine/kernel.hpp"
#include "machine/read.hpp"
#include "place/stand_ins.hpp"

namespace shunter {
namespace {

bool sets_devices_by_rank(const BindArguments& arguments) {
  return arguments.expand &&
         std::any_of(arguments.set_env.begin(), arguments.set_env.end(), [](std::string_view assignment) {
           const auto name = assignment.substr(0, assignment.find('='));
           return std::find(visibility_variables.begin(), visibility_variables.end(), name) !=
                      visibility_variables.end() &&
                  assignment.substr(name.size()) == "=${local_rank}";
         });
}

class Decision {
 public:
  Decision(const BindArguments& arguments, const std::optional<Identity>& identity, const Environment& env,
           const Sysroot& root)
      : arguments_(arguments),
        identity_(identity.value_or(Identity{.local_size = 1})),
        env_(env),
        root_(root),
        placement_(arguments.placement) {
    binding_.identity = identity;
  }

  Expected<Binding> decide() && {
    machine() = read_outline(root_);
    if (machine().cpus.empty()) machine().cpus = machine().allowed_cpus = kernel::affinity().value_or(IdSet{0});
    if (arguments_.unbound || (!binding_.identity && !arguments_.placement_given && !arguments_.gpurun))
      return std::move(*this).bind_nothing();
    SHUNTER_CHECK(check_size());
    if (placement_.numa_from == NumaFrom::gpu) read_gpus(root_, machine());
    settle_local_size();
    const CpuGrant grant = settle_cpus();

    SHUNTER_TRY(Request request, make_request(machine(), env_, placement_, binding_.local_size));
    SHUNTER_CHECK(check_seat(machine(), request, rank()));
    request.mask_is_per_rank = grant.is_per_rank;
    const std::size_t visible = request.visibility.gpus.size();
    const bool private_gpus = has_private_gpus(identity_, env_, visible, machine().gpus.size()) ||
                              (visible == 1 && binding_.local_size > 1 && sets_devices_by_rank(arguments_));
    if (arguments_.gpurun) {
      SHUNTER_TRY(binding_.env, seat_as_gpurun(*arguments_.gpurun, machine(), env_, rank(), private_gpus, request));
      for (const auto& warning : arguments_.gpurun->warnings) warn_for_node(warning);
    }
    if (grant.is_per_rank || private_gpus || names_one_device(env_)) request.viewpoint = Viewpoint{rank(), rank()};
    if (!grant.sharers.empty()) {
      seat_only(grant.sharers, rank(), request);
    } else if (private_gpus) {
      seat_stand_ins(machine(), rank(), request);
    } else if (visible == 1 && binding_.local_size > 1 && machine().gpus.size() > 1 && !grant.is_per_rank) {
      binding_.notes.emplace_back(
          "all of the node's ranks are taken to share the one visible GPU; if each has its own, let --visible own "
          "select it, for a larger share of the cores");
    }
    warn_of_device_cgroup(private_gpus);
    place_own_seat(request);
    const bool gpurun_selected = !binding_.env.empty() && env_.integer("LOCAL_RANK") > 0;
    export_devices(request, gpurun_selected || (private_gpus && request.visibility.gpus.size() == 1), env_, binding_);
    std::erase_if(binding_.env, [&](const auto& change) { return env_.get(change.first) == change.second; });
    return std::move(binding_);
  }

 private:
  Machine& machine() { return binding_.machine; }
  [[nodiscard]] int rank() const { return identity_.local_rank; }
  void warn_for_node(std::string text) { binding_.warn(std::move(text), rank() == 0); }

  Binding bind_nothing() && {
    binding_.local_size = identity_.local_size.value_or(1);
    binding_.plan = {rank(), machine().allowed_cpus,
                     machine().nodes_of(machine().allowed_cpus) & machine().host_nodes()};
    if (!arguments_.unbound) {
      binding_.warn(
          "no launcher's rank variables are set, so nothing is bound. Put shunter-bind after srun, mpirun or "
          "'torchrun --no-python', or give --local-rank and --local-size",
          true);
    }
    return std::move(binding_);
  }

  [[nodiscard]] Expected<void> check_size() const {
    const long ranks = identity_.local_size ? *identity_.local_size : rank() + 1L;
    if (ranks <= most_local_ranks) return {};
    return fail(fmt::format("cannot place {} ranks on one node: the limit is {}", ranks, most_local_ranks),
                fmt::format("{} and its size must count this node's ranks, not the job's", identity_.variable));
  }

  void settle_local_size() {
    binding_.local_size = identity_.local_size.value_or(rank() + 1);
    if (identity_.local_size || placement_.numa_from != NumaFrom::gpu || placement_.cpus == CpuMode::lists) return;
    const int gpus = static_cast<int>(visible_gpus(machine(), env_).gpus.size());
    const int seats = gpus == 1 ? static_cast<int>(machine().gpus.size()) : gpus / placement_.gpus_per_rank;
    // The whole job bounds the node's share. With no GPUs it is all there is to go by.
    const int world = identity_.world_size.value_or(0);
    const int nodes = std::max(env_.integer("FLUX_JOB_NNODES").value_or(1), 1);
    const int bound = world / nodes + (world % nodes > 0 ? 1 : 0);
    const int guess = nodes > 1 || seats == 0 ? bound : bound > 0 ? std::min(bound, seats) : seats;
    const std::string unknown = fmt::format("{} is set, but not the number of ranks on this node", identity_.variable);
    if (guess > rank() && guess <= most_local_ranks) {
      binding_.local_size = guess;
      if (world != 1) warn_for_node(fmt::format("{}; assuming {}. Give --local-size to be sure", unknown, guess));
    } else {
      if (placement_.cpus != CpuMode::none) placement_.cpus = seats == 0 ? CpuMode::none : CpuMode::numa;
      binding_.warn(fmt::format("{}, so cores are not divided. Give --local-size", unknown),
                    rank() == std::max(guess, 0));
    }
    identity_.local_size = binding_.local_size;
  }

  CpuGrant settle_cpus() {
    if (placement_.cpus == CpuMode::none) return {machine().allowed_cpus};
    binding_.sets_affinity = true;
    const Masks masks = read_masks(root_, identity_, machine().cpus, machine().allowed_cpus);
    Insistence insistence = placement_.cpus_given || placement_.priority_cores ? Insistence::mode : Insistence::none;
    if (placement_.cpus == CpuMode::lists || placement_.numa_from != NumaFrom::gpu) insistence = Insistence::named;
    CpuGrant grant = grant_cpus(identity_, env_, masks, insistence);
    machine().allowed_cpus = grant.cpus;
    if (!grant.note.empty()) binding_.notes.push_back(grant.note);
    return grant;
  }

  void warn_of_device_cgroup(bool private_gpus) {
    const auto permitted =
        std::count_if(machine().gpus.begin(), machine().gpus.end(), [](const Gpu& gpu) { return gpu.permitted; });
    const bool some_denied = permitted > 0 && static_cast<std::size_t>(permitted) < machine().gpus.size();
    const int in_step =
        env_.integer("SLURM_GPUS_ON_NODE")
            .value_or(private_gpus || contains(env_.text("SLURMD_TRES_BIND"), "gpu:") ? binding_.local_size : 0);
    if (identity_.source != RankSource::srun || binding_.local_size < 2 || !some_denied || permitted >= in_step) return;
    warn_for_node(
        "a device cgroup hides each task's GPUs from the others, which breaks CUDA IPC and NCCL's peer-to-peer; "
        "run srun with --gpu-bind=none or --gres-flags=allow-task-sharing");
  }

  void place_own_seat(const Request& request) {
    const int seat = request.viewpoint ? request.viewpoint->seat : rank();
    const IdSet wanted = cpus_to_read(machine(), request, seat);
    const IdSet unread = read_cores(root_, wanted, machine());
    if (placement_.priority_cores) read_priority_evidence(root_, machine());
    const bool reports = arguments_.dry_run || arguments_.verbosity > 0 || !arguments_.record_dir.empty();
    if (reports || placement_.nic != NicMode::none) read_nics(root_, machine());
    const bool is_strict = placement_.mem == MemMode::bind || placement_.mem == MemMode::host;
    // With only CPU-less nodes to choose from, it matters which are GPU memory.
    if ((reports && is_strict) || machine().host_nodes().empty()) read_memory_sizes(root_, machine());

    Plan plan = place(machine(), request);
    binding_.plan = std::move(plan.ranks[static_cast<std::size_t>(seat)]);
    binding_.plan.local_rank = rank();
    for (auto& note : plan.notes) binding_.notes.push_back(std::move(note));
    for (auto& warning : plan.warnings) {
      if (warning.concerns(seat))
        binding_.warn(std::move(warning.text), warning.ranks.empty() ? rank() == 0 : warning.speaker() == seat);
    }
    if (!unread.empty()) {
      // If the first core cannot be read either, all ranks find the same, and one speaks for them.
      const bool everywhere = !can_read_core(root_, machine().cpus.first());
      const bool is_ours = binding_.plan.cpus.contains((unread & machine().allowed_cpus).first());
      binding_.warn(unread_cores_fault(unread), everywhere ? rank() == 0 : is_ours);
    }
    if (!placement_.mem_given && inherits_mem_policy()) {
      binding_.plan.mem = MemMode::none;
      binding_.notes.emplace_back("the inherited memory policy is kept; --mem replaces it");
    }
  }

  [[nodiscard]] bool inherits_mem_policy() const {
    if (!root_.is_live()) return env_.has_text("SLURM_MEM_BIND_TYPE") && env_.text("SLURM_MEM_BIND_TYPE") != "none";
    const auto policy = kernel::mem_policy();
    return policy && policy->mode != kernel::MemMode::system_default;
  }

  const BindArguments& arguments_;
  Identity identity_;
  const Environment& env_;
  const Sysroot& root_;
  Placement placement_;
  Binding binding_;
};

}  // namespace

void Binding::warn(std::string text, bool speak) {
  if (speak) own_warnings.push_back(text);
  warnings.push_back(std::move(text));
}

Expected<std::optional<Identity>> identify(const BindArguments& arguments, const Environment& env) {
  if (!arguments.local_rank && !arguments.local_size) return identify(env);
  const auto found = identify(env);
  if (!arguments.local_rank && !found) return found;
  if (!arguments.local_rank && !*found)
    return fail("--local-size is given, but no launcher says which rank this is", "give --local-rank too");
  Identity identity = found.value_or(std::nullopt).value_or(Identity{.variable = "--local-rank"});
  if (arguments.local_rank) identity.local_rank = *arguments.local_rank;
  if (arguments.local_size) identity.local_size = arguments.local_size;
  if (identity.local_size && identity.local_rank >= *identity.local_size) {
    return fail(fmt::format("local rank {} is not below the local size {}", identity.local_rank, *identity.local_size),
                "ranks count from 0");
  }
  return identity;
}

Expected<Binding> decide_binding(const BindArguments& arguments, const std::optional<Identity>& identity,
                                 const Environment& env, const Sysroot& root) {
  return Decision(arguments, identity, env, root).decide();
}

}  // namespace shunter
