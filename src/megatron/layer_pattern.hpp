#pragma once

#include "base/json.hpp"

namespace shunter {

/// More layers than this are not modelled.
inline constexpr int most_modelled_layers = 10000;

/// The items of a list, or of Python text such as "[0]*3+[1]*58". Empty for anything else, or for too many.
std::vector<bool> layer_switches(const Json& pattern);

/// The stages of a --pipeline-model-parallel-layout such as "Et*3|(tt|)*6mL", with one letter for each of their
/// layers. Empty if it cannot be read.
Strings layout_stages(std::string_view layout);

}  // namespace shunter
