#pragma once

#include "machine/visible.hpp"
#include "place/options.hpp"

namespace shunter {

/// What ties one rank to a part of the machine: its GPUs, a forced NUMA node, or nothing.
struct Seat {
  std::vector<VisibleGpu> gpus{};
  std::optional<int> node{};
};

/// A rank that has CPUs or GPUs of its own knows only its own seat. The others are stand-ins that keep its
/// share fair, and no warning speaks of them.
struct Viewpoint {
  int seat = 0;
  int rank = 0;
};

/// The ranks of one node, to be placed.
struct Request {
  Placement placement;
  std::vector<Seat> seats{};  ///< by local rank
  Visibility visibility{};    ///< in the order of --gpu-order

  /// The permitted CPUs are one rank's own already, and must not be divided again.
  bool mask_is_per_rank = false;
  std::optional<Viewpoint> viewpoint{};
};

/// Deals out the GPUs that the environment leaves visible. Fails for options that no rank could obey.
Expected<Request> make_request(const Machine& machine, const Environment& env, const Placement& placement, int ranks);

/// Gives the rank `count` GPUs, from position `first` among the visible ones and wrapping round.
Seat seat_at(const Visibility& visibility, std::size_t first, std::size_t count);

/// Fails if this rank's forced NUMA node is not one with CPUs.
Expected<void> check_seat(const Machine& machine, const Request& request, int rank);

}  // namespace shunter
