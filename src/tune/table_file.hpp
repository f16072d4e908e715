#pragma once

#include "base/error.hpp"
#include "plugin/table.hpp"

namespace shunter {

/// A table as the plugin would read it.
struct TunerTable {
  std::string bytes;   ///< of the file, unchanged
  std::string digest;  ///< of those bytes
  std::vector<TunerRule> rules;
};

/// The errors name the bad lines, the first twenty at most.
Checked<TunerTable> parse_tuner_table(std::string bytes, const std::string& path);
Checked<TunerTable> read_tuner_table(const std::string& path);

/// A rule's line in the spelling that NVIDIA's and RCCL's tuners read too.
std::string rule_text(const TunerRule& rule);

}  // namespace shunter
