#pragma once

#include "base/error.hpp"
#include "plugin/pairs.hpp"

// Sets of pairs of an algorithm and a protocol, to and from text.
namespace shunter {

/// What NCCL_ALGO and NCCL_PROTO leave to a collective.
PairSet pairs_allowed(const std::string& algorithms, const std::string& protocols, int collective);

/// "ring/ll"
std::string pair_text(int algorithm, int protocol);
std::string pairs_text(PairSet pairs);

/// "ring/ll", "any/simple" or "NVLSTree/any", as the pairs that it stands for.
Expected<PairSet> parse_pairs(std::string_view text);

}  // namespace shunter
