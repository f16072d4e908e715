#pragma once

namespace shunter {

/// One line on standard error, with no lock and no allocation. NCCL's logger is silent unless NCCL_DEBUG is set, and
/// its levels differ between NCCL and RCCL.
[[gnu::format(printf, 1, 2), gnu::cold]] void tuner_says(const char* format, ...);

}  // namespace shunter
