#pragma once

#include "place/request.hpp"

namespace shunter {

/// The permitted CPUs of one NUMA node, and the ranks that share them.
struct Domain {
  int node = -1;  ///< -1 for CPUs of no known node
  IdSet cpus{};
  IdSet all_cpus{};           ///< permitted or not
  int fast_speed = 0;         ///< see fast_kind_speed
  std::vector<Core> cores{};  ///< cut down to `cpus`, by L3 group
  std::vector<int> ranks{};   ///< in the order in which they are dealt cores
};

std::vector<Domain> make_domains(const Machine& machine);

/// The CPUs that a seat's GPUs or node are near: one set for each, empty where that is unknown.
/// A seat tied to nothing has one empty set.
std::vector<IdSet> localities(const Machine& machine, const Seat& seat);

/// Whether none of the CPUs near a known locality, or on its node, is permitted.
bool is_displaced(const Machine& machine, const IdSet& locality);

/// Positions of the domains that serve a locality: its own, else the nearest. All, for an unknown one.
IdSet domains_for(const Machine& machine, const std::vector<Domain>& domains, const IdSet& locality);

/// Fills in Domain::ranks. A rank with a choice goes where it gets the most cores.
void seat_ranks(const Machine& machine, const Request& request, std::vector<Domain>& domains);

}  // namespace shunter
