#pragma once

#include "place/request.hpp"

// Requests for a rank that sees only part of the node. Each replaces the seats and sets the viewpoint.
namespace shunter {

/// For a mask that only some ranks have: the others take no part in dealing it out.
void seat_only(const std::vector<int>& sharers, int rank, Request& request);

/// Seeing only its own GPUs, a rank must assume that all the others crowd onto their node. Knowing that each has
/// GPUs to itself, it can instead seat a stand-in at every other GPU of the machine, as they all will.
void seat_stand_ins(const Machine& machine, int rank, Request& request);

}  // namespace shunter
