#pragma once

#include <compare>
#include <string_view>

namespace shunter {

/// Numbers count as numbers, and missing ones as 0: 1.9 < 1.10 = 1.10.0, and 2021a < 2021b.
std::weak_ordering compare_versions(std::string_view a, std::string_view b);

/// 2022a, 2020.06 or 2026.1, but not a compiler's 2023.1.0.
bool is_generation(std::string_view version);

}  // namespace shunter
