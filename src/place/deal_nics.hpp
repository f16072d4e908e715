#pragma once

#include "place/plan.hpp"

namespace shunter {

/// Gives each rank the NICs closest to its GPUs, or with no GPU to its CPUs, and spreads ties evenly.
/// A GPU with several equally close NICs to itself gets them all.
void deal_nics(const Machine& machine, const std::vector<IdSet>& home_cpus, std::vector<RankPlan>& ranks);

/// Why no NIC can be exported in this mode; empty if one can, or none is asked for.
std::string nic_fault(const Machine& machine, NicMode mode);

}  // namespace shunter
