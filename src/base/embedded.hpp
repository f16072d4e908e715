#pragma once

#include <string_view>
#include <vector>

namespace shunter {

/// A file of a folder under data/. `#include "data/FOLDER.inc"` lists them, sorted by path.
struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

/// Null if there is none.
inline const EmbeddedFile* find_embedded(const std::vector<EmbeddedFile>& files, std::string_view path) {
  for (const auto& file : files) {
    if (file.path == path) return &file;
  }
  return nullptr;
}

}  // namespace shunter
