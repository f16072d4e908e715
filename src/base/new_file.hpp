#pragma once

#include "base/error.hpp"

namespace shunter {

/// Fails if anything has that name. Readers see all of the file or none.
Expected<void> write_new_file(const std::string& path, std::string_view text);

}  // namespace shunter
