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

}  // namespace shunter
