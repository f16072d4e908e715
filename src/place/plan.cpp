#include "place/plan.hpp"

#include <algorithm>

#include "machine/priority_cores.hpp"
#include "place/deal_cores.hpp"
#include "place/deal_nics.hpp"
#include "place/domains.hpp"

namespace shunter {
namespace {

IdSet as_set(const std::vector<int>& ids) {
  IdSet set;
  for (const int id : ids) set.insert(id);
  return set;
}

std::string name_domain(const Domain& domain) {
  return domain.node < 0 ? fmt::format("CPUs {}", domain.cpus.list()) : fmt::format("NUMA node {}", domain.node);
}

/// Builds a Plan in steps: domains, cores, memory, NICs.
class Planner {
 public:
  Planner(const Machine& machine, const Request& request)
      : machine_(machine),
        request_(request),
        placement_(request.placement),
        domains_(make_domains(machine)),
        homes_(request.seats.size()) {
    for (const auto& fault : machine.faults) plan_.warnings.push_back({fault});
    for (const auto& warning : request.visibility.warnings) {
      plan_.warnings.push_back({warning, request.viewpoint ? IdSet{request.viewpoint->seat} : IdSet{}});
    }
    for (const auto& seat : request.seats) {
      plan_.ranks.push_back({.local_rank = static_cast<int>(plan_.ranks.size()), .gpus = seat.gpus});
    }
  }

  Plan run() && {
    find_homes();
    find_priority_cpus();
    if (placement_.cpus == CpuMode::lists) {
      apply_lists();
    } else if (placement_.cpus == CpuMode::none || request_.mask_is_per_rank) {
      keep_mask();
    } else {
      for (const auto& domain : domains_) deal_domain(domain);
      if (placement_.cpus == CpuMode::package) deal_spare_domains();
    }
    warn_of_overlap();
    warn_of_distance();
    choose_memory();
    deal_nics(machine_, homes_, plan_.ranks);
    if (auto fault = nic_fault(machine_, placement_.nic); !fault.empty()) plan_.warnings.push_back({std::move(fault)});
    return std::move(plan_);
  }

 private:
  RankPlan& rank(int number) { return plan_.ranks[static_cast<std::size_t>(number)]; }
  IdSet& home(int number) { return homes_[static_cast<std::size_t>(number)]; }

  std::string name_ranks(const IdSet& ranks) const {
    if (request_.viewpoint) return fmt::format("rank {}", request_.viewpoint->rank);
    return fmt::format("rank{} {}", ranks.count() == 1 ? "" : "s", ranks.list());
  }

  void warn(const IdSet& ranks, std::string text) {
    const IdSet known = request_.viewpoint ? ranks & IdSet{request_.viewpoint->seat} : ranks;
    if (!known.empty()) plan_.warnings.push_back({std::move(text), known});
  }

  void find_homes() {
    seat_ranks(machine_, request_, domains_);
    for (const auto& domain : domains_) {
      for (const int number : domain.ranks) home(number) |= domain.cpus;
    }
  }

  void find_priority_cpus() {
    if (!placement_.priority_cores) return;
    if (placement_.cpus == CpuMode::lists || placement_.cpus == CpuMode::none) {
      plan_.warnings.push_back({"priority cores are not used, because --cpus already says which CPUs to take"});
      return;
    }
    const PriorityCores found = find_priority_cores(machine_, placement_.priority_cpus);
    priority_ = found.cpus;
    if (found.cpus.empty()) {
      plan_.warnings.push_back(
          {"found no priority cores, so ranks are bound as usual; if there are some, list them with --priority-cores"});
    } else if (found.is_guess) {
      plan_.warnings.push_back({fmt::format(
          "priority cores {} are a guess from {}; if the firmware picks others, list them with --priority-cores",
          found.cpus.list(), found.source)});
    } else {
      plan_.notes.push_back(fmt::format("priority cores {}, from {}", found.cpus.list(), found.source));
    }
  }

  void keep_mask() {
    const IdSet priority = priority_ & machine_.allowed_cpus;
    for (auto& each : plan_.ranks) {
      const int number = each.local_rank;
      if (localities(machine_, request_.seats[static_cast<std::size_t>(number)]).front().empty())
        home(number) = machine_.allowed_cpus;
      each.cpus = !priority.empty()                  ? priority
                  : placement_.cpus == CpuMode::numa ? home(number)
                                                     : machine_.allowed_cpus;
      if (!priority_.empty() && priority.empty()) {
        warn({number},
             fmt::format("the CPUs that {} inherited hold no priority core; it keeps them", name_ranks({number})));
      }
    }
  }

  void apply_lists() {
    IdSet taken;
    for (auto& each : plan_.ranks) {
      const IdSet& asked = placement_.cpu_lists[static_cast<std::size_t>(each.local_rank)];
      each.cpus = asked & machine_.allowed_cpus;
      taken |= each.cpus;
    }
    for (auto& each : plan_.ranks) {
      const IdSet& asked = placement_.cpu_lists[static_cast<std::size_t>(each.local_rank)];
      if (each.cpus.empty()) {
        const IdSet& near = home(each.local_rank);
        each.cpus = taken.contains(near) ? near : near - taken;
      }
      if (each.cpus != asked) {
        warn({each.local_rank},
             fmt::format("rank {} asked for CPUs {}, but {} are not permitted; it runs on {}", each.local_rank,
                         asked.list(), (asked - machine_.allowed_cpus).list(), each.cpus.list()));
      }
      home(each.local_rank) = each.cpus;
    }
  }

  /// One thread of each of the domain's priority cores, if that is enough for its ranks.
  std::vector<Core> priority_cores_of(const Domain& domain) {
    std::vector<Core> cores;
    if (priority_.empty()) return cores;
    for (const auto& core : domain.cores) {
      if (core.cpus.intersects(priority_)) cores.emplace_back(core).cpus &= priority_;
    }
    if (cores.size() >= domain.ranks.size()) return cores;
    const IdSet ranks = as_set(domain.ranks);
    warn(ranks, fmt::format("{} has {} for {}; binding {} as usual", name_domain(domain),
                            counted(cores.size(), "permitted priority core"), counted(domain.ranks.size(), "rank"),
                            name_ranks(ranks)));
    return {};
  }

  void deal_domain(const Domain& domain) {
    if (domain.ranks.empty()) return;
    const std::size_t count = domain.ranks.size();
    std::vector<IdSet> shares;
    if (const auto priority = priority_cores_of(domain); !priority.empty()) {
      shares = deal_evenly(priority, count);
      on_priority_cores_ |= as_set(domain.ranks);
    } else if (placement_.cpus == CpuMode::numa) {
      shares.assign(count, domain.cpus);
    } else {
      shares = deal_fastest(domain.cores, domain.fast_speed, count);
      if (count > domain.cores.size() && !domain.cores.empty()) {
        const IdSet ranks = as_set(domain.ranks);
        warn(ranks, fmt::format("{} has {} for {}{} ranks, so {} {} share; ask for more CPUs or run fewer ranks",
                                name_domain(domain), counted(domain.cores.size(), "permitted core"),
                                request_.viewpoint ? "up to " : "", count, name_ranks(ranks),
                                request_.viewpoint ? "may" : "must"));
      }
    }
    for (std::size_t i = 0; i < count; ++i) rank(domain.ranks[i]).cpus |= shares[i];
  }

  /// Hands the cores of each package's GPU-less nodes to that package's ranks, the poorest first.
  void deal_spare_domains() {
    IdSet near_gpus;
    for (const auto& gpu : machine_.gpus)
      near_gpus |= gpu.pci.cpus.count() < machine_.cpus.count() ? gpu.pci.cpus : IdSet{};
    for (const auto& package : machine_.packages) {
      std::vector<const Core*> spare;
      IdSet takers;
      for (const auto& domain : domains_) {
        if (!package.contains(domain.cpus)) continue;
        takers |= as_set(domain.ranks) - on_priority_cores_;
        if (!domain.ranks.empty() || machine_.cpus_of({domain.node}).intersects(near_gpus)) continue;
        for (const auto& core : domain.cores) spare.push_back(&core);
      }
      if (!takers.empty()) top_up(takers.ids(), spare);
    }
  }

  void top_up(const std::vector<int>& takers, const std::vector<const Core*>& spare) {
    std::vector<int> cpus_held;
    cpus_held.reserve(takers.size());
    for (const int number : takers) cpus_held.push_back(rank(number).cpus.count());
    std::vector<std::size_t> extra(takers.size());
    for (const Core* core : spare) {
      const auto poorest = std::min_element(cpus_held.begin(), cpus_held.end());
      *poorest += core->cpus.count();
      ++extra[static_cast<std::size_t>(poorest - cpus_held.begin())];
    }
    auto core = spare.begin();
    for (std::size_t i = 0; i < takers.size(); ++i) {
      for (std::size_t n = 0; n < extra[i]; ++n) rank(takers[i]).cpus |= (*core++)->cpus;
      home(takers[i]) |= rank(takers[i]).cpus;
    }
  }

  void warn_of_overlap() {
    const std::size_t each = request_.seats.front().gpus.size();
    const std::size_t visible = request_.visibility.gpus.size();
    if (each < 2 || each * request_.seats.size() <= visible || request_.viewpoint) return;
    plan_.warnings.push_back(
        {fmt::format("{} ranks with {} GPUs each overlap on the {} visible", request_.seats.size(), each, visible)});
  }

  void warn_of_distance() {
    IdSet remote;
    IdSet unknown;
    for (const auto& each : plan_.ranks) {
      for (const auto& locality : localities(machine_, request_.seats[static_cast<std::size_t>(each.local_rank)])) {
        const IdSet near = locality | machine_.cpus_of(machine_.nodes_of(locality));
        if (!locality.empty() && !near.intersects(home(each.local_rank))) remote.insert(each.local_rank);
      }
      for (const auto& device : each.gpus) {
        if (!device.gpu) continue;
        const PciDevice& pci = machine_.gpus[*device.gpu].pci;
        if (pci.cpus.empty()) (pci.is_far ? remote : unknown).insert(each.local_rank);
      }
    }
    if (machine_.nodes_of(machine_.cpus).count() > 1) {
      warn(unknown,
           fmt::format(
               "the NUMA node of the GPU of {} is unknown (the firmware gives none); the CPUs are split evenly instead",
               name_ranks(unknown)));
    }
    warn(remote, remote_warning(remote));
  }

  std::string remote_warning(const IdSet& ranks) const {
    const std::string_view anchor = placement_.numa_from == NumaFrom::gpu ? "GPU" : "forced NUMA node";
    if (placement_.cpus == CpuMode::lists) {
      return fmt::format("the CPUs listed for {} are remote from the {}; --cpus exclusive picks near ones",
                         name_ranks(ranks), anchor);
    }
    if (request_.mask_is_per_rank) {
      return fmt::format(
          "the launcher bound {} to CPUs {}, which are remote from its {}; they are kept. "
          "Switch the launcher's binding off (srun --cpu-bind=none, mpirun --bind-to none)",
          name_ranks(ranks), machine_.allowed_cpus.list(), anchor);
    }
    return fmt::format(
        "no permitted CPU is near the {} of {}, so remote ones are used, the nearest first; "
        "ask for CPUs beside the GPUs (Slurm: --exclusive or --gres-flags=enforce-binding)",
        anchor, name_ranks(ranks));
  }

  /// Ordinary memory beside these CPUs, else the nearest. HBM and CXL only if nothing else is permitted.
  IdSet memory_near(const IdSet& cpus) const {
    const IdSet own = machine_.nodes_of(cpus);
    IdSet usable = machine_.host_nodes();
    if (usable.intersects(own)) return usable & own;
    if (usable.empty()) {
      for (const auto& node : machine_.nodes) {
        if (node.has_memory && !node.is_gpu_memory && machine_.allowed_mems.contains(node.id)) usable.insert(node.id);
      }
    }
    return machine_.nearest_nodes(own, usable);
  }

  void choose_memory() {
    const bool everywhere = placement_.mem == MemMode::host || placement_.mem == MemMode::interleave;
    IdSet borrowers;
    for (auto& each : plan_.ranks) {
      const IdSet& near = home(each.local_rank);
      each.mems = everywhere ? machine_.host_nodes() : memory_near(near);
      // With no node known for its CPUs, a policy would be a guess.
      each.mem = each.mems.empty() || machine_.nodes_of(near).empty() ? MemMode::none : placement_.mem;
      if (each.mem != MemMode::none && !machine_.cpus_of(each.mems).intersects(near)) borrowers.insert(each.local_rank);
    }
    if (!borrowers.empty() && !request_.viewpoint) {
      plan_.notes.push_back(fmt::format("the CPUs of {} have no permitted memory of their own; the nearest is used",
                                        name_ranks(borrowers)));
    }
  }

  const Machine& machine_;
  const Request& request_;
  const Placement& placement_;
  std::vector<Domain> domains_;
  std::vector<IdSet> homes_;  ///< for each rank, the permitted CPUs of its domains
  IdSet priority_;
  IdSet on_priority_cores_;
  Plan plan_;
};

}  // namespace

Plan place(const Machine& machine, const Request& request) { return Planner(machine, request).run(); }

IdSet cpus_to_read(const Machine& machine, const Request& request, int rank) {
  const Placement& placement = request.placement;
  if (placement.priority_cores) return machine.cpus;
  const auto domains = make_domains(machine);
  IdSet own;
  for (std::size_t other = 0; other < request.seats.size(); ++other) {
    for (const auto& locality : localities(machine, request.seats[other])) {
      const IdSet choices = domains_for(machine, domains, locality);
      // Where a rank has a choice of domains, every domain's size matters.
      if (choices.count() > 1 || is_displaced(machine, locality)) return machine.cpus;
      if (other == static_cast<std::size_t>(rank)) own |= domains[static_cast<std::size_t>(choices.first())].all_cpus;
    }
  }
  if (placement.cpus == CpuMode::package) return machine.cpus;
  return placement.cpus == CpuMode::exclusive && !request.mask_is_per_rank ? own : IdSet{};
}

}  // namespace shunter
