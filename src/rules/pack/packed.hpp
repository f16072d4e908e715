#pragma once

#include <vector>

#include "base/embedded.hpp"

namespace shunter {

/// Each folder of data/rules, as pack-rules wrote it. Parsing their TOML would take longer than a whole check.
/// A line is a rule, and its fields, between tabs, are a letter and an escaped text.
std::vector<EmbeddedFile> packed_rules();

}  // namespace shunter
