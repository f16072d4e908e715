#pragma once

#include "base/json.hpp"

namespace shunter {

/// More layers than this are not modelled.
inline constexpr int most_modelled_layers = 10000;

/// The items of a list, or of Python text such as "[0]*3+[1]*58". Empty for anything else, or for too many.
std::vector<bool> layer_switches(const Json& pattern);

/// A pipeline layout such as "Et*3|(tt|)*6mL", or Bridge's lists of names, with a letter for each layer and | between
/// stages. What Megatron cannot read stays in it. Nothing if it is too long.
std::optional<std::string> layout_letters(const Json& layout);

/// Its stages. Empty if it cannot be read.
Strings layout_stages(const Json& layout);

}  // namespace shunter
