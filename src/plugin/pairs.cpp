#include "plugin/pairs.hpp"

#include "plugin/scan.hpp"

namespace shunter {
namespace {

constexpr PairSet all_pairs = pair_bit(nccl::algorithms, 0) - 1;

constexpr PairSet with_algorithm(int algorithm) { return 7 * pair_bit(algorithm, 0); }

constexpr PairSet with_protocol(int protocol) { return all_pairs / 7 << protocol; }

template <class Words>
PairFilter read_filter(const char* value, const Words& words, PairSet (*pairs_of)(int)) {
  PairFilter filter;
  filter.allowed.fill(all_pairs);
  for (std::string_view text = value == nullptr ? "" : value; !text.empty();) {
    std::string_view list = without_blanks(take_until(text, ';'));
    if (list.empty()) continue;
    const bool is_for_all = list.find(':') == std::string_view::npos;
    const int only = is_for_all ? -1 : index_of_name(without_blanks(take_until(list, ':')), nccl::collective_names);
    filter.is_understood = filter.is_understood && (is_for_all || only >= 0);
    const bool is_negated = !list.empty() && list.front() == '^';
    list.remove_prefix(is_negated ? 1 : 0);
    PairSet named = 0;
    while (!list.empty()) {
      const std::string_view word = without_blanks(take_until(list, ','));
      const int index = index_of_name(word, words);
      if (index >= 0) named |= pairs_of(index);
      filter.is_understood = filter.is_understood && (index >= 0 || word.empty());
    }
    for (int collective = 0; collective < nccl::collectives; ++collective) {
      if (is_for_all || collective == only) filter.allowed[collective] = is_negated ? all_pairs & ~named : named;
    }
  }
  return filter;
}

}  // namespace

PairSet possible_pairs(int collective, std::int64_t nodes) {
  using namespace nccl;
  const PairSet rings = with_algorithm(ring);
  const PairSet offloaded = pair_bit(nvls, simple) | pair_bit(collnet_direct, simple);
  switch (collective) {
    case broadcast:
    case reduce: return rings;
    case allgather:
    case reducescatter: return rings | offloaded | pair_bit(pat, simple);
    case allreduce:
      return rings | offloaded | with_algorithm(tree) | pair_bit(collnet_chain, simple) |
             (nodes == 1 ? 0 : pair_bit(nvls_tree, simple));
    default: return 0;
  }
}

PairSet v2_pairs(int collective, std::int64_t nodes, bool has_collnet, bool has_nvls) {
  using namespace nccl;
  PairSet pairs = possible_pairs(collective, nodes) & ~with_algorithm(pat);
  if (!has_collnet) pairs &= ~(with_algorithm(collnet_direct) | with_algorithm(collnet_chain));
  if (!has_nvls) pairs &= ~(with_algorithm(nvls) | with_algorithm(nvls_tree));
  if (nodes > 1 && (!has_collnet || collective != allreduce)) pairs &= ~with_algorithm(nvls);
  return pairs;
}

PairFilter algorithm_filter(const char* text) { return read_filter(text, nccl::algorithm_words, with_algorithm); }

PairFilter protocol_filter(const char* text) { return read_filter(text, nccl::protocol_words, with_protocol); }

}  // namespace shunter
