#pragma once

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/versions.hpp"

namespace shunter {

struct Easyconfig;

inline constexpr std::size_t most_easyconfig_bytes = std::size_t{2} << 20;

/// Stands for a text that could not be evaluated. It matches no file, and is null in JSON.
inline constexpr std::string_view unknown_text = "<unknown>";

struct Toolchain {
  std::string name;
  std::string version;

  /// EasyBuild 4 still knows it by its old name, too.
  [[nodiscard]] bool is_system() const { return name == "system" || name == "dummy"; }

  /// "foss/2022a", or "system"
  [[nodiscard]] std::string label() const { return is_system() ? name : fmt::format("{}/{}", name, version); }
  bool operator==(const Toolchain&) const = default;
};

/// What tells one installation from another.
struct ModuleSpec {
  std::string name;
  std::string version;
  std::string suffix;
  Toolchain toolchain;

  [[nodiscard]] bool is_known() const;
  [[nodiscard]] bool is_cuda() const { return name == "CUDA" || name == "CUDAcore"; }

  /// "1.12.1-foss-2022a-CUDA-11.7.0"
  [[nodiscard]] std::string full_version() const;
  bool operator==(const ModuleSpec&) const = default;
};

struct StackDependency : ModuleSpec {
  bool is_build_only = false;
  bool inherits_toolchain = true;    ///< then it is searched for in the hierarchy of its parent's
  bool is_external = false;          ///< a module that EasyBuild did not make; it has only a name
  bool is_module_only = false;       ///< it has no easyconfig, but is installed
  const Easyconfig* file = nullptr;  ///< what it resolves to
};

struct UnknownValue {
  std::string parameter;
  int line = 0;  ///< 0 for a template
  std::string reason;
};

/// One .eb file, as far as its place in a stack goes.
struct Easyconfig : ModuleSpec {
  std::string file;  ///< relative to its tree
  std::string path;
  std::size_t tree = 0;
  std::optional<Error> fault;  ///< why it was skipped; then nothing else is filled in

  std::string prefix;
  std::vector<StackDependency> dependencies;  ///< those for run time, then those for the build
  bool has_unknown_run_list = false;
  bool has_unknown_build_list = false;
  bool iterates = false;      ///< it is built once for each of several lists of build dependencies
  bool is_unordered = false;  ///< a dependency list is a set
  std::string arch;           ///< set if these values differ between processors
  std::vector<UnknownValue> unknowns;

  [[nodiscard]] const StackDependency* dependency(std::string_view wanted) const;

  /// Its dependency of the same name in the same list, or null.
  [[nodiscard]] const StackDependency* listed(const StackDependency& like) const;

  [[nodiscard]] std::string module_version() const { return prefix + full_version(); }

  /// The name under which EasyBuild looks for it.
  [[nodiscard]] std::string proper_file_name() const { return fmt::format("{}-{}.eb", name, module_version()); }
  [[nodiscard]] std::string file_name() const;
};

/// With its templates still in place. `path` is for messages.
Easyconfig read_easyconfig(std::string_view text, const std::string& path, std::string_view arch);

/// The value of each %(name)s for one file.
class EasyconfigTemplates {
 public:
  /// `from_toolchain` are the dependencies of the toolchain's own file, which can set %(cudaver)s.
  EasyconfigTemplates(const Easyconfig& config, const Easyconfig* from_toolchain, std::string_view arch)
      : config_(config), from_toolchain_(from_toolchain), arch_(arch) {}

  /// A template with no value stays, and is named in `missing`.
  [[nodiscard]] std::string expand(std::string_view text, std::string& missing, int depth = 0) const;

  /// The file with its templates replaced. A text in which one has no value becomes unknown.
  [[nodiscard]] Easyconfig apply() const;

 private:
  [[nodiscard]] std::optional<std::string> value_of(std::string_view name, int depth) const;
  [[nodiscard]] std::optional<std::string> version_of(std::string_view software) const;

  const Easyconfig& config_;
  const Easyconfig* from_toolchain_;
  std::string_view arch_;
  mutable std::map<std::string, std::string> known_;  ///< so that templates of templates cannot take hours
};

bool has_templates(const Easyconfig& config);

/// What `uname -m` prints.
std::string host_architecture();

}  // namespace shunter
