#include "place/domains.hpp"

#include <algorithm>
#include <map>

#include "place/deal_cores.hpp"

namespace shunter {
namespace {

/// One rank's call on some cores.
struct Claim {
  int rank = 0;
  int first_near_cpu = 0;  ///< where a GPU hangs from an L3 cache, this deals the rank that cache
};

/// Claims with the same choice of domains.
struct Group {
  IdSet choices;
  bool displaced = false;
  std::vector<Claim> claims{};
};

class Seating {
 public:
  explicit Seating(const std::vector<Domain>& domains) : domains_(domains), claims_(domains.size()) {}

  void seat(const Group& group) {
    const auto choices = group.choices.ids();
    const bool all_free = std::all_of(choices.begin(), choices.end(), [&](int d) { return claims(d).empty(); });
    if (all_free && group.claims.size() < choices.size()) {  // each rank takes a run of whole domains
      for (std::size_t i = 0; i < choices.size(); ++i) {
        claims(choices[i]).push_back(group.claims[i * group.claims.size() / choices.size()]);
      }
      return;
    }
    std::map<int, std::size_t> added;
    for (std::size_t i = 0; i < group.claims.size(); ++i) {
      int best = roomiest(choices, added);
      // Far from its GPU anyway, a rank had better go further still than share a core.
      if (group.displaced && room(best, added) < 1)
        best = roomiest(IdSet::range(0, static_cast<int>(domains_.size()) - 1).ids(), added);
      ++added[best];
    }
    auto next = group.claims.begin();
    for (const auto& [domain, count] : added) {
      for (std::size_t i = 0; i < count; ++i) claims(domain).push_back(*next++);
    }
  }

  std::vector<int> ranks_of(std::size_t domain) {
    auto& held = claims_[domain];
    std::sort(held.begin(), held.end(), [](const Claim& a, const Claim& b) {
      return std::pair(a.first_near_cpu, a.rank) < std::pair(b.first_near_cpu, b.rank);
    });
    std::vector<int> ranks;
    IdSet seen;
    for (const auto& claim : held) {
      if (!seen.contains(claim.rank)) ranks.push_back(claim.rank);
      seen.insert(claim.rank);
    }
    return ranks;
  }

 private:
  std::vector<Claim>& claims(int domain) { return claims_[static_cast<std::size_t>(domain)]; }

  /// Cores for each rank of the domain, if one more came.
  double room(int domain, const std::map<int, std::size_t>& added) {
    const auto extra = added.find(domain);
    const std::size_t ranks = claims(domain).size() + (extra == added.end() ? 0 : extra->second) + 1;
    return static_cast<double>(domains_[static_cast<std::size_t>(domain)].cores.size()) / static_cast<double>(ranks);
  }

  int roomiest(const std::vector<int>& choices, const std::map<int, std::size_t>& added) {
    return *std::max_element(choices.begin(), choices.end(),
                             [&](int a, int b) { return room(a, added) < room(b, added); });
  }

  const std::vector<Domain>& domains_;
  std::vector<std::vector<Claim>> claims_;
};

std::vector<Group> group_claims(const Machine& machine, const Request& request, const std::vector<Domain>& domains) {
  std::vector<Group> groups;
  for (std::size_t rank = 0; rank < request.seats.size(); ++rank) {
    for (const auto& locality : localities(machine, request.seats[rank])) {
      const Group wanted{domains_for(machine, domains, locality), is_displaced(machine, locality)};
      auto group = std::find_if(groups.begin(), groups.end(), [&](const Group& g) {
        return g.choices == wanted.choices && g.displaced == wanted.displaced;
      });
      if (group == groups.end()) group = groups.insert(group, wanted);
      const Claim claim{static_cast<int>(rank), locality.first()};
      if (group->claims.empty() || group->claims.back().rank != claim.rank) group->claims.push_back(claim);
    }
  }
  // Those with no choice go first, so that the others can fill the gaps.
  std::stable_sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
    return std::pair(a.displaced, a.choices.count()) < std::pair(b.displaced, b.choices.count());
  });
  return groups;
}

}  // namespace

std::vector<Domain> make_domains(const Machine& machine) {
  std::vector<Domain> domains;
  IdSet rest = machine.allowed_cpus;
  const auto add = [&](int node, const IdSet& cpus) {
    if (!cpus.intersects(rest)) return;
    domains.push_back({node, cpus & rest, cpus});
    rest -= domains.back().cpus;
  };
  for (const auto& node : machine.nodes) add(node.id, node.cpus);
  for (const auto& package : machine.packages) add(-1, package);
  add(-1, machine.allowed_cpus);

  for (auto& domain : domains) {
    std::vector<int> speeds;
    for (const auto& core : machine.cores) {
      if (core.cpus.intersects(domain.all_cpus)) speeds.push_back(core.speed);
      if (core.cpus.intersects(domain.cpus)) domain.cores.emplace_back(core).cpus &= domain.cpus;
    }
    domain.fast_speed = fast_kind_speed(speeds);
    std::sort(domain.cores.begin(), domain.cores.end(), [](const Core& a, const Core& b) {
      return std::pair(a.l3, a.cpus.first()) < std::pair(b.l3, b.cpus.first());
    });
  }
  return domains;
}

std::vector<IdSet> localities(const Machine& machine, const Seat& seat) {
  if (seat.node) return {machine.cpus_of({*seat.node})};
  std::vector<IdSet> found;
  for (const auto& device : seat.gpus) found.push_back(device.gpu ? machine.gpus[*device.gpu].pci.cpus : IdSet{});
  if (found.empty()) found.emplace_back();
  return found;
}

bool is_displaced(const Machine& machine, const IdSet& locality) {
  return !locality.empty() &&
         !(locality | machine.cpus_of(machine.nodes_of(locality))).intersects(machine.allowed_cpus);
}

IdSet domains_for(const Machine& machine, const std::vector<Domain>& domains, const IdSet& locality) {
  IdSet near = machine.allowed_cpus;
  if (is_displaced(machine, locality)) {
    const IdSet nodes = machine.nearest_nodes(machine.nodes_of(locality), machine.nodes_of(machine.allowed_cpus));
    if (!nodes.empty()) near = machine.cpus_of(nodes);
  } else if (!locality.empty()) {
    near = locality | machine.cpus_of(machine.nodes_of(locality));
  }
  IdSet choices;
  for (std::size_t i = 0; i < domains.size(); ++i) {
    if (domains[i].cpus.intersects(near)) choices.insert(static_cast<int>(i));
  }
  return choices;
}

void seat_ranks(const Machine& machine, const Request& request, std::vector<Domain>& domains) {
  Seating seating(domains);
  for (const auto& group : group_claims(machine, request, domains)) seating.seat(group);
  for (std::size_t i = 0; i < domains.size(); ++i) domains[i].ranks = seating.ranks_of(i);
}

}  // namespace shunter
