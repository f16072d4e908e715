#include "tune/lint.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "tune/pair_names.hpp"

namespace shunter {
namespace {

PairSet pair_of(const TunerRule& rule) { return pair_bit(rule.algorithm, rule.protocol); }

/// The other pairs need certain hardware or a recent library, so a later rule can be their fallback.
constexpr PairSet always_available = pair_bit(nccl::tree, nccl::ll) | pair_bit(nccl::tree, nccl::simple) |
                                     pair_bit(nccl::ring, nccl::ll) | pair_bit(nccl::ring, nccl::simple);

/// Sizes up to and including `last`.
struct SizeRange {
  std::uint64_t last = 0;
  int line = 0;
};

/// Ranges that do not overlap, by their first size.
using SizeRanges = std::map<std::uint64_t, SizeRange>;

SizeRanges::const_iterator first_reaching(const SizeRanges& ranges, std::uint64_t size) {
  const auto after = ranges.upper_bound(size);
  return after != ranges.begin() && std::prev(after)->second.last >= size ? std::prev(after) : after;
}

/// The sizes that the rules of one pair and one set of conditions have taken.
struct TakenSizes {
  SizeRanges joined;
  SizeRanges by_first_rule;

  void take(const TunerRule& rule) {
    std::uint64_t first = rule.min_bytes;
    std::uint64_t last = rule.max_bytes;
    std::uint64_t gap = rule.min_bytes;
    bool is_end_free = true;
    for (auto met = first_reaching(joined, first); met != joined.end() && met->first <= rule.max_bytes;
         met = joined.erase(met)) {
      if (met->first > gap) by_first_rule[gap] = {met->first - 1, rule.line};
      gap = met->second.last + 1;
      is_end_free = met->second.last < rule.max_bytes;
      first = std::min(first, met->first);
      last = std::max(last, met->second.last);
    }
    if (is_end_free) by_first_rule[gap] = {rule.max_bytes, rule.line};
    // Ranges that touch are joined too, so that a rule over many of them is settled in one step.
    if (const auto above = joined.upper_bound(last); above != joined.end() && above->first - 1 == last) {
      last = above->second.last;
      joined.erase(above);
    }
    if (const auto below = first_reaching(joined, first - 1);
        first > 0 && below != joined.end() && below->first < first)
      first = below->first;
    joined[first] = {last};
  }
};

using Takers = std::vector<const TakenSizes*>;

/// Of the ranges that hold a size, that of the earliest line.
std::optional<SizeRange> range_at(const Takers& takers, SizeRanges TakenSizes::*ranges, std::uint64_t size) {
  std::optional<SizeRange> earliest;
  for (const TakenSizes* taker : takers) {
    const auto found = first_reaching(taker->*ranges, size);
    if (found == (taker->*ranges).end() || found->first > size) continue;
    if (!earliest || found->second.line < earliest->line) earliest = found->second;
  }
  return earliest;
}

/// "line 3" or "lines 3, 5", if they have taken all the sizes of a rule; else empty.
std::string covering_lines(const Takers& takers, const TunerRule& rule) {
  for (std::uint64_t size = rule.min_bytes;;) {
    const auto range = range_at(takers, &TakenSizes::joined, size);
    if (!range) return {};
    if (range->last >= rule.max_bytes) break;
    size = range->last + 1;
  }
  constexpr std::size_t most_named = 5;
  std::set<int> lines;
  bool is_all = false;
  for (std::uint64_t size = rule.min_bytes; !is_all && lines.size() < most_named;) {
    const SizeRange range = *range_at(takers, &TakenSizes::by_first_rule, size);
    lines.insert(range.line);
    is_all = range.last >= rule.max_bytes;
    size = range.last + 1;
  }
  Strings named;
  for (const int line : lines) named.push_back(std::to_string(line));
  return fmt::format("line{} {}{}", lines.size() > 1 ? "s" : "", join(named, ", "), is_all ? "" : " and more");
}

/// The rules so far that can apply, kept so that the time to judge another hardly grows with their number.
class LiveRules {
 public:
  void add(const TunerRule& rule) {
    taken_[{rule.collective, rule.nodes, rule.ranks, rule.pipe_ops, rule.reg_buff}][pair_of(rule)].take(rule);
  }

  [[nodiscard]] std::optional<TableFinding> shadow_over(const TunerRule& rule) const {
    if (const auto lines = covering_lines(before(rule, always_available | pair_of(rule)), rule); !lines.empty()) {
      return {{rule.line, "shadowed", true, "the rule is shadowed by " + lines,
               "the first match wins: move it up, or remove it"}};
    }
    if (const auto lines = covering_lines(before(rule, possible_pairs(rule.collective, rule.nodes)), rule);
        !lines.empty()) {
      return {{rule.line, "fallback", false,
               fmt::format("the rule is shadowed by {}, except where the hardware lacks that choice", lines),
               "move it up, unless it is meant as a fallback"}};
    }
    return std::nullopt;
  }

 private:
  using Conditions = std::array<int, 5>;

  /// Those of these pairs whose conditions hold wherever the rule's do: each is the rule's own, or "any".
  [[nodiscard]] Takers before(const TunerRule& rule, PairSet pairs) const {
    std::vector<Conditions> wider{{rule.collective, rule.nodes, rule.ranks, rule.pipe_ops, rule.reg_buff}};
    for (std::size_t field = 1; field < wider.front().size(); ++field) {
      if (wider.front()[field] == -1) continue;
      for (std::size_t i = 0, count = wider.size(); i < count; ++i) {
        wider.push_back(wider[i]);
        wider.back()[field] = -1;
      }
    }
    Takers takers;
    for (const auto& conditions : wider) {
      const auto found = taken_.find(conditions);
      if (found == taken_.end()) continue;
      for (const auto& [pair, sizes] : found->second) {
        if ((pair & pairs) != 0) takers.push_back(&sizes);
      }
    }
    return takers;
  }

  std::map<Conditions, std::map<PairSet, TakenSizes>> taken_;
};

std::optional<TableFinding> own_fault(const TunerRule& rule, const Environment& env) {
  const auto dead = [&](const char* kind, std::string message, std::string hint) {
    return TableFinding{rule.line, kind, true, std::move(message), std::move(hint)};
  };
  const std::string pair = pair_text(rule.algorithm, rule.protocol);
  if (rule.min_bytes > rule.max_bytes)
    return dead("empty", "the range is empty: min_bytes is above max_bytes", "swap them");
  if (rule.ranks != -1 && rule.nodes > rule.ranks)
    return dead("shape", "no communicator has more nodes than ranks", "nNodes comes before nRanks");
  if (rule.ranks == 1)
    return dead("shape", "a tuner is never asked about a communicator of one rank",
                "nRanks counts the ranks of all nodes");
  if (const PairSet possible = possible_pairs(rule.collective, rule.nodes); (possible & pair_of(rule)) == 0) {
    const bool needs_nodes = (possible_pairs(rule.collective, -1) & pair_of(rule)) != 0;
    return dead("impossible",
                fmt::format("{} is impossible for {}{}", pair, nccl::collective_names[rule.collective],
                            needs_nodes ? " on one node" : ""),
                "choose one of " + pairs_text(possible));
  }
  for (const auto& [name, filter] : {std::pair{"NCCL_ALGO", &algorithm_filter}, {"NCCL_PROTO", &protocol_filter}}) {
    const std::string value(env.text(name));
    if ((filter(value.c_str()).allowed[rule.collective] & pair_of(rule)) == 0)
      return dead("excluded", fmt::format("{} is excluded by {}={}", pair, name, excerpt(value, 60)),
                  "unset the variable, or remove the rule");
  }
  return std::nullopt;
}

}  // namespace

std::vector<TableFinding> lint_table(const std::vector<TunerRule>& rules, const Environment& env) {
  constexpr int most_real_channels = 64;
  std::vector<TableFinding> findings;
  LiveRules live;
  for (const auto& rule : rules) {
    auto finding = own_fault(rule, env);
    if (!finding) finding = live.shadow_over(rule);
    if (finding) findings.push_back(*finding);
    if (finding && finding->is_dead) continue;
    live.add(rule);
    if (rule.reg_buff != -1) {
      findings.push_back({rule.line, "registration", false,
                          "the rule depends on regBuff, which each rank knows only of itself",
                          "ranks that register their buffers differently would hang; write -1 unless they never do"});
    }
    if (rule.channels > most_real_channels) {
      findings.push_back({rule.line, "channels", false, fmt::format("NCCL has at most {} channels", most_real_channels),
                          "write 0 to leave them to the library"});
    }
  }
  return findings;
}

}  // namespace shunter
