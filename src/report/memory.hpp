#pragma once

#include "megatron/advice.hpp"

namespace shunter {

/// The "memory" of `check --json`.
Json memory_json(const MemoryEstimate& estimate);

/// The model's size and a table of the stages. `gpu` may be null.
std::string memory_text(const MemoryEstimate& estimate, const GpuModel* gpu);

/// The "suggestions" of `check --suggest --json`.
Json layouts_json(const std::vector<SuggestedLayout>& layouts);
std::string layouts_text(const std::vector<SuggestedLayout>& layouts, const GpuModel& gpu);

}  // namespace shunter
