#pragma once

#include <cstdlib>

#include "base/environment.hpp"
#include "base/files.hpp"

namespace shunter {

/// Each target defines this. It gives the text to a parser, and checks what must hold for any text.
void fuzz(std::string_view text);

inline void require(bool holds, std::string_view what) {
  if (holds) return;
  write_err(fmt::format("does not hold: {}\n", what));
  std::abort();
}

/// One variable for each line.
inline Environment environment_in(std::string_view text) {
  return Environment::from_block(replace_all(text, "\n", std::string(1, '\0')));
}

}  // namespace shunter
