#pragma once

#include "stack/tree.hpp"

namespace shunter {

/// One new easyconfig, or why there is none.
struct Derivation {
  std::string base_file;
  std::string refusal{};
  std::string file_name{};
  std::string text{};
  std::string layout_from{};   ///< a file for the same base
  std::string version_from{};  ///< a file of the wanted version
  Strings changes{};
  Strings to_review{};  ///< what needs a person's judgement
};

/// Fails if no file of the add-on has that version, or none is for the base.
Expected<void> check_derivable(const EasyconfigTree& tree, const std::string& addon, const std::string& version,
                               const std::string& base);

/// The add-on's file for one build of the base, after check_derivable. `taken` are names that other builds have got.
Derivation derive_easyconfig(const EasyconfigTree& tree, const std::string& addon, const std::string& version,
                             const Easyconfig& target, const Strings& taken);

}  // namespace shunter
