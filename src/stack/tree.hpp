#pragma once

#include <map>
#include <unordered_map>

#include "stack/easyconfig.hpp"

namespace shunter {

/// A line of data/toolchains.txt.
struct ToolchainClass {
  std::string name;
  std::string below_version;  ///< empty if it holds for all
  bool is_composite = false;
  bool is_optional = false;
  Strings subtoolchains{};
};

/// The built-in classes, then those of a site's file.
Expected<std::vector<ToolchainClass>> toolchain_classes(const std::string& site_file = {});

/// The files of some folders as they were read, and what could not be read there.
struct TreeFiles {
  std::vector<Easyconfig> files;  ///< by tree, then by path
  Strings warnings;
};

Expected<TreeFiles> read_trees(const Strings& roots, std::string_view arch);

/// A toolchain and those below it, in the order in which they are searched.
struct ToolchainHierarchy {
  std::vector<Toolchain> order;
  std::string problem;  ///< why it has only the toolchain itself
};

struct RobotOptions {
  bool minimal_toolchains = false;  ///< search each hierarchy from the bottom
  Strings module_folders{};         ///< for a dependency that has no easyconfig
};

/// Whether one of the folders has this module, hidden or not, under EasyBuild's default naming scheme.
bool has_module(const Strings& module_folders, std::string_view name, std::string_view full_version);

/// Easyconfigs with their templates replaced and their dependencies resolved as EasyBuild's robot does.
class EasyconfigTree {
 public:
  EasyconfigTree(std::vector<Easyconfig> files, std::vector<ToolchainClass> classes, std::string arch,
                 RobotOptions options = {});
  EasyconfigTree(const EasyconfigTree&) = delete;
  EasyconfigTree& operator=(const EasyconfigTree&) = delete;
  ~EasyconfigTree() = default;

  /// Those that could be read and that no earlier tree hides.
  [[nodiscard]] const std::vector<const Easyconfig*>& builds() const { return builds_; }
  [[nodiscard]] std::vector<const Easyconfig*> builds_of(std::string_view name) const;
  [[nodiscard]] const std::string& arch() const { return arch_; }

  /// By the file's name and place, whatever it holds.
  [[nodiscard]] const Easyconfig* find(std::string_view name, std::string_view full_version) const;
  [[nodiscard]] const Easyconfig* find(const Toolchain& toolchain) const;

  [[nodiscard]] const ToolchainHierarchy& hierarchy(const Toolchain& toolchain) const;

  /// Replaces the templates of a file that need not be in the tree, and resolves its dependencies.
  [[nodiscard]] Easyconfig complete(const Easyconfig& raw) const;

  /// All that loading the build's module loads, nearest first, with its toolchain.
  [[nodiscard]] std::vector<const Easyconfig*> loaded_by(const Easyconfig& build) const;

  /// Of its own CUDA or its toolchain's; empty for a build without.
  [[nodiscard]] std::string cuda_version(const Easyconfig& build) const;

 private:
  struct Place {
    std::string folder;  ///< the name that the file must be wanted under; empty for any
    int rank = 0;
    const Easyconfig* file = nullptr;
  };

  void index(const Easyconfig& file);
  [[nodiscard]] Easyconfig expanded(const Easyconfig& raw, int depth) const;
  void resolve(StackDependency& dependency) const;
  [[nodiscard]] const ToolchainClass* class_of(const Toolchain& toolchain) const;
  [[nodiscard]] Expected<std::vector<Toolchain>> mentioned_by(const Toolchain& toolchain) const;
  [[nodiscard]] Expected<std::vector<Toolchain>> subtoolchains(const Toolchain& toolchain) const;

  std::vector<Easyconfig> files_;
  std::vector<ToolchainClass> classes_;
  std::string arch_;
  RobotOptions options_;
  std::vector<const Easyconfig*> builds_;
  std::unordered_map<std::string_view, std::vector<const Easyconfig*>> builds_by_name_;
  std::unordered_multimap<std::string, Place> places_;  ///< by "name-version"

  /// Filled for all of the tree's toolchains before threads read it.
  mutable std::map<std::pair<std::string, std::string>, ToolchainHierarchy> hierarchies_;
  mutable int hierarchy_depth_ = 0;
};

}  // namespace shunter
