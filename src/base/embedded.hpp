#pragma once

#include <string_view>

namespace shunter {

/// A file of a folder under data/. `#include "data/FOLDER.inc"` lists them, sorted by path.
struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

}  // namespace shunter
