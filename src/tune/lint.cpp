#include "tune/lint.hpp"

#include <algorithm>

#include "plugin/scan.hpp"

namespace shunter {
namespace {

using Rules = std::vector<const TunerRule*>;

PairSet pair_of(const TunerRule& rule) { return pair_bit(rule.algorithm, rule.protocol); }

/// The other pairs need certain hardware or a recent library, so a later rule can be their fallback.
bool is_always_available(const TunerRule& rule) { return rule.algorithm <= nccl::ring && rule.protocol != nccl::ll128; }

bool overlaps_in_every_shape(const TunerRule& earlier, const TunerRule& rule) {
  return earlier.min_bytes <= rule.max_bytes && earlier.max_bytes >= rule.min_bytes &&
         earlier.fits_shape(rule.nodes, rule.ranks) && earlier.fits_call(rule.pipe_ops, rule.reg_buff);
}

/// "line 3" or "lines 3, 5", if these rules together cover all the sizes of one; else empty.
std::string covering_lines(Rules earlier, const TunerRule& rule) {
  std::stable_sort(earlier.begin(), earlier.end(), [](auto a, auto b) { return a->min_bytes < b->min_bytes; });
  std::vector<int> lines;
  std::uint64_t next = rule.min_bytes;
  for (std::size_t i = 0; i < earlier.size() && earlier[i]->min_bytes <= next;) {
    const TunerRule* furthest = earlier[i];
    for (; i < earlier.size() && earlier[i]->min_bytes <= next; ++i) {
      if (earlier[i]->max_bytes > furthest->max_bytes) furthest = earlier[i];
    }
    if (furthest->max_bytes < next) break;
    lines.push_back(furthest->line);
    next = furthest->max_bytes + 1;
    if (furthest->max_bytes < rule.max_bytes) continue;
    constexpr std::size_t most_named = 5;
    std::sort(lines.begin(), lines.end());
    Strings named;
    for (std::size_t k = 0; k < std::min(lines.size(), most_named); ++k) named.push_back(std::to_string(lines[k]));
    return fmt::format("line{} {}{}", lines.size() > 1 ? "s" : "", join(named, ", "),
                       lines.size() > most_named ? " and more" : "");
  }
  return {};
}

std::optional<TableFinding> shadow_over(const TunerRule& rule, const Rules& live) {
  Rules all;
  Rules sure;
  for (const TunerRule* earlier : live) {
    if (!overlaps_in_every_shape(*earlier, rule)) continue;
    if ((possible_pairs(rule.collective, rule.nodes) & pair_of(*earlier)) == 0) continue;
    all.push_back(earlier);
    if (!is_always_available(*earlier) && pair_of(*earlier) != pair_of(rule)) continue;
    sure.push_back(earlier);
    if (earlier->fits_size(rule.min_bytes) && earlier->fits_size(rule.max_bytes)) break;
  }
  if (const std::string lines = covering_lines(sure, rule); !lines.empty())
    return {{rule.line, "shadowed", true, "the rule is shadowed by " + lines,
             "the first match wins: move it up, or remove it"}};
  if (const std::string lines = covering_lines(all, rule); !lines.empty()) {
    return {{rule.line, "fallback", false,
             fmt::format("the rule is shadowed by {}, except where the hardware lacks that choice", lines),
             "move it up, unless it is meant as a fallback"}};
  }
  return std::nullopt;
}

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

template <class Names>
Expected<int> read_choice(std::string_view word, const char* what, const Names& names, const Names& spellings) {
  const int index = std::max(index_of_name(word, names), index_of_name(word, spellings));
  if (index >= 0 || same_letters(word, "any")) return index;
  Strings known(names.begin(), names.end());
  known.emplace_back("any");
  return fail(fmt::format("unknown {} '{}'", what, excerpt(word, 40)),
              suggest(word, known, "choose one of " + join(known, ", ")));
}

}  // namespace

std::vector<TableFinding> lint_table(const std::vector<TunerRule>& rules, const Environment& env) {
  constexpr int most_real_channels = 64;
  std::vector<TableFinding> findings;
  std::array<Rules, nccl::collectives> live;
  for (const auto& rule : rules) {
    auto finding = own_fault(rule, env);
    if (!finding) finding = shadow_over(rule, live[rule.collective]);
    if (finding) findings.push_back(*finding);
    if (finding && finding->is_dead) continue;
    live[rule.collective].push_back(&rule);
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

PairSet pairs_allowed(const std::string& algorithms, const std::string& protocols, int collective) {
  return algorithm_filter(algorithms.c_str()).allowed[collective] &
         protocol_filter(protocols.c_str()).allowed[collective];
}

std::string pair_text(int algorithm, int protocol) {
  return fmt::format("{}/{}", nccl::algorithm_names[algorithm], nccl::protocol_names[protocol]);
}

std::string pairs_text(PairSet pairs) {
  Strings names;
  for (int cell = 0; cell < nccl::pair_count; ++cell) {
    if ((pairs >> cell & 1) != 0) names.push_back(pair_text(cell / nccl::protocols, cell % nccl::protocols));
  }
  return join(names, ", ");
}

Expected<PairSet> parse_pairs(std::string_view text) {
  const auto halves = split(text, '/');
  if (halves.size() != 2)
    return fail(fmt::format("'{}' is not ALGORITHM/PROTOCOL", excerpt(text, 40)),
                "write ring/simple or any/ll, for example");
  SHUNTER_TRY(const int algorithm, read_choice(halves[0], "algorithm", nccl::algorithm_names, nccl::algorithm_words));
  SHUNTER_TRY(const int protocol, read_choice(halves[1], "protocol", nccl::protocol_names, nccl::protocol_words));
  return pairs_allowed(algorithm < 0 ? "" : nccl::algorithm_words[algorithm],
                       protocol < 0 ? "" : nccl::protocol_words[protocol], 0);
}

}  // namespace shunter
