#pragma once

#include <array>
#include <span>

#include "plugin/table.hpp"

namespace shunter {

/// The table of this process, or why there is none. Its memory is never given back.
struct LoadedTable {
  const char* path = nullptr;  ///< null if none was named
  std::span<const TunerRule> rules;
  std::array<char, 17> digest{};
  std::array<char, 2048> failure{};  ///< empty if all is well
};

/// Either text may be null. A digest with no table is a failure too: this rank would be the only untuned one.
void load_table(const char* path, const char* expected_digest, LoadedTable& table);

}  // namespace shunter
