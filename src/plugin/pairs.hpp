#pragma once

#include <array>
#include <cstdint>

// NCCL's collectives, algorithms and protocols by their numbers in the ABI, and which go together.
namespace shunter {

namespace nccl {
enum : int { broadcast, reduce, allgather, reducescatter, allreduce, collectives };
enum : int { tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree, pat, algorithms };
enum : int { ll, ll128, simple, protocols };
inline constexpr int pair_count = int{algorithms} * int{protocols};

/// As tables spell them.
inline constexpr std::array collective_names{"broadcast", "reduce", "allgather", "reducescatter", "allreduce"};
inline constexpr std::array algorithm_names{"tree",      "ring", "collnet_direct", "collnet_chain", "nvls",
                                            "nvls_tree", "pat"};
inline constexpr std::array protocol_names{"ll", "ll128", "simple"};

/// As NCCL_ALGO and NCCL_PROTO spell them.
inline constexpr std::array algorithm_words{"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"};
inline constexpr std::array protocol_words{"LL", "LL128", "Simple"};
}  // namespace nccl

/// A set of pairs of an algorithm and a protocol.
using PairSet = std::uint32_t;

constexpr PairSet pair_bit(int algorithm, int protocol) { return 1U << (algorithm * nccl::protocols + protocol); }

/// The pairs that NCCL has for a collective on some hardware. `nodes` is -1 where it is not known.
PairSet possible_pairs(int collective, std::int64_t nodes);

/// The pairs that a host of ABI v2 can run. It takes a plugin's answer unchecked.
PairSet v2_pairs(int collective, std::int64_t nodes, bool has_collnet, bool has_nvls);

/// What a value of NCCL_ALGO or NCCL_PROTO leaves to each collective.
struct PairFilter {
  std::array<PairSet, nccl::collectives> allowed{};
  bool is_understood = true;  ///< if not, the unknown words were passed over, as older NCCL does
};

/// Null or empty text allows everything.
PairFilter algorithm_filter(const char* text);
PairFilter protocol_filter(const char* text);

}  // namespace shunter
