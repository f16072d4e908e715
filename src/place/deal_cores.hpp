#pragma once

#include "machine/machine.hpp"

namespace shunter {

/// Whole cores for each of `ranks`, in order. Shares differ by at most one core and end on L3 boundaries
/// where that allows. With more ranks than cores, they take the cores in turn.
std::vector<IdSet> deal_evenly(const std::vector<Core>& cores, std::size_t ranks);

/// The least speed of the fast kind among all of a node's cores; 0 if there is only one kind.
int fast_kind_speed(const std::vector<int>& speeds);

/// As deal_evenly, but slow cores stay idle while every rank can have a fast one: a step is as slow as its
/// slowest thread.
std::vector<IdSet> deal_fastest(const std::vector<Core>& cores, int fast_speed, std::size_t ranks);

}  // namespace shunter
