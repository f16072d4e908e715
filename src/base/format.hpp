#pragma once

#include <fmt/core.h>

// From fmt 11 on, only the full header has fmt::format.
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif
