#include "place/deal_cores.hpp"

#include <algorithm>
#include <cmath>

namespace shunter {
namespace {

/// The size of each share. Some must take one core more; they are chosen so that shares end where L3 groups do.
std::vector<std::size_t> share_sizes(const std::vector<Core>& cores, std::size_t ranks) {
  const std::size_t small = cores.size() / ranks;
  std::size_t large_left = cores.size() % ranks;
  std::vector<std::size_t> sizes;
  for (std::size_t start = 0, end = 1; end <= cores.size(); ++end) {
    if (end < cores.size() && cores[end].l3 == cores[end - 1].l3) continue;
    // Can some of the shares that are left fill the cores up to this boundary exactly?
    const std::size_t span = end - start;
    const std::size_t left = ranks - sizes.size();
    const std::size_t fair = (span * left + (cores.size() - start) / 2) / (cores.size() - start);
    for (const std::size_t count : {fair, fair + 1, fair - 1}) {
      if (count == 0 || count > left || count * small > span) continue;
      const std::size_t large = span - count * small;
      if (large > count || large > large_left || count - large > left - large_left) continue;
      sizes.insert(sizes.end(), large, small + 1);
      sizes.insert(sizes.end(), count - large, small);
      large_left -= large;
      start = end;
      break;
    }
  }
  return sizes;
}

}  // namespace

std::vector<IdSet> deal_evenly(const std::vector<Core>& cores, std::size_t ranks) {
  std::vector<IdSet> shares(ranks);
  if (cores.empty() || ranks == 0) return shares;
  if (ranks > cores.size()) {
    for (std::size_t rank = 0; rank < ranks; ++rank) shares[rank] = cores[rank % cores.size()].cpus;
    return shares;
  }
  auto core = cores.begin();
  auto share = shares.begin();
  for (const std::size_t size : share_sizes(cores, ranks)) {
    for (std::size_t i = 0; i < size; ++i) *share |= core++->cpus;
    ++share;
  }
  return shares;
}

int fast_kind_speed(const std::vector<int>& speeds) {
  // Cores of one kind differ by a few percent. A handful of fast ones are favoured or priority cores, not a kind.
  constexpr double same_kind = 0.85;
  constexpr std::size_t most_cores_per_fast_core = 5;
  if (speeds.empty()) return 0;
  const auto least = static_cast<int>(std::ceil(*std::max_element(speeds.begin(), speeds.end()) * same_kind));
  const auto fast =
      static_cast<std::size_t>(std::count_if(speeds.begin(), speeds.end(), [&](int speed) { return speed >= least; }));
  return fast * most_cores_per_fast_core < speeds.size() ? 0 : least;
}

std::vector<IdSet> deal_fastest(const std::vector<Core>& cores, int fast_speed, std::size_t ranks) {
  std::vector<Core> fast;
  std::vector<Core> slow;
  for (const auto& core : cores) (core.speed == 0 || core.speed >= fast_speed ? fast : slow).push_back(core);
  if (slow.empty() || fast.empty() || ranks > cores.size()) return deal_evenly(cores, ranks);
  if (ranks <= fast.size()) return deal_evenly(fast, ranks);

  std::vector<IdSet> shares(ranks);
  fast.insert(fast.end(), slow.begin(), slow.end());
  for (std::size_t i = 0; i < fast.size(); ++i) shares[i % ranks] |= fast[i].cpus;
  return shares;
}

}  // namespace shunter
