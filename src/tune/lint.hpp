#pragma once

#include "base/environment.hpp"
#include "tune/table_file.hpp"

namespace shunter {

struct TableFinding {
  int line = 0;
  std::string kind;
  bool is_dead = true;  ///< the rule can never apply; otherwise this is advice
  std::string message;
  std::string hint;
};

/// Rules that never apply under this environment's NCCL_ALGO and NCCL_PROTO, and risky ones. In the order of the table.
std::vector<TableFinding> lint_table(const std::vector<TunerRule>& rules, const Environment& env);

/// What NCCL_ALGO and NCCL_PROTO leave to a collective.
PairSet pairs_allowed(const std::string& algorithms, const std::string& protocols, int collective);

/// "ring/ll"
std::string pair_text(int algorithm, int protocol);
std::string pairs_text(PairSet pairs);

/// "ring/ll", "any/simple" or "NVLSTree/any", as the pairs that it stands for.
Expected<PairSet> parse_pairs(std::string_view text);

}  // namespace shunter
