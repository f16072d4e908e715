#pragma once

#include "stack/tree.hpp"

namespace shunter {

/// Which builds of a base count. An empty text sets no limit.
struct BaseFilter {
  bool cuda_only = false;
  std::string min_version{};
  std::string max_version{};                ///< 1.12 takes in 1.12.1
  std::string since{};                      ///< the oldest toolchain generation, such as 2021a
  std::optional<Strings> module_folders{};  ///< only builds that have a module in one of these
};

/// One build of the base, and the add-on's files that depend on it.
struct BaseCoverage {
  const Easyconfig* base = nullptr;
  std::string cuda;
  std::string generation;
  std::vector<const Easyconfig*> covered_by{};
};

/// The builds of a package, or an error that suggests a near name.
Expected<std::vector<const Easyconfig*>> known_builds(const EasyconfigTree& tree, const std::string& name);

/// Oldest toolchain first.
Expected<std::vector<BaseCoverage>> find_coverage(const EasyconfigTree& tree, const std::string& addon,
                                                  const std::string& base, const BaseFilter& filter);

/// "2022a" for foss/2022a, and for GCC/11.3.0, on which that is built. Empty if the tree does not tell.
std::string generation_of(const EasyconfigTree& tree, const Toolchain& toolchain);

/// Its unknown values and unresolved dependencies, each with its place.
Strings problems_of(const EasyconfigTree& tree, const Easyconfig& build);

}  // namespace shunter
