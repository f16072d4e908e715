#pragma once

#include "megatron/check_report.hpp"
#include "megatron/flag_table.hpp"

namespace shunter {

struct GivenFlag {
  const MegatronFlag* flag = nullptr;
  std::string spelling;
  Json value;
};

/// A word that argparse would refuse.
struct FlagFault {
  CheckProblem problem;
  const MegatronFlag* meant = nullptr;  ///< the flag that the user tried to give, if that can be told
};

struct ParsedFlags {
  std::vector<GivenFlag> given;  ///< the last one for each DEST
  std::vector<FlagFault> faults;
};

/// Reads the words as argparse does under Python 3.12, but goes on after a fault.
ParsedFlags parse_flags(const Strings& words, const FlagTable& table);

}  // namespace shunter
