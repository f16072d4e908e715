#pragma once

#include <cstddef>
#include <functional>

namespace shunter {

/// Calls `work` for each number below `count`, on the cores that this process may use.
void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace shunter
