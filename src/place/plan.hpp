#pragma once

#include "base/json.hpp"
#include "place/request.hpp"

namespace shunter {

struct RankPlan {
  int local_rank = 0;
  IdSet cpus{};
  IdSet mems{};  ///< the policy's nodes; with no policy, those near the CPUs
  MemMode mem = MemMode::none;
  std::vector<VisibleGpu> gpus{};
  std::vector<std::size_t> nics{};  ///< in Machine::nics
};

struct Warning {
  std::string text;
  IdSet ranks{};  ///< those it is about; empty for the whole node

  [[nodiscard]] bool concerns(int rank) const { return ranks.empty() || ranks.contains(rank); }

  /// The one rank that prints it, so that a node says it once.
  [[nodiscard]] int speaker() const { return std::max(ranks.first(), 0); }
};

struct Plan {
  std::vector<RankPlan> ranks;
  std::vector<Warning> warnings;
  Strings notes;  ///< reasons worth seeing that call for no action
};

/// Every rank calls this with the same values, and so gets the same plan without talking to the others.
Plan place(const Machine& machine, const Request& request);

/// The CPUs whose cores place() must know to get this rank right. It may get the other ranks wrong without the rest.
IdSet cpus_to_read(const Machine& machine, const Request& request, int rank);

/// What a strict policy leaves the rank; nothing for a policy that spills, or for unknown sizes.
std::optional<std::uint64_t> reachable_bytes(const Machine& machine, const RankPlan& rank);

Json to_json(const Machine& machine, const RankPlan& rank);
Json to_json(const Machine& machine, const Plan& plan);

}  // namespace shunter
