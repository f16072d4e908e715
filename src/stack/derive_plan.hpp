#pragma once

#include "stack/derive.hpp"
#include "stack/draft.hpp"

// What a derived file is to say, apart from how its text gets there.
namespace shunter {

/// The files that a derivation works from.
struct DeriveModels {
  const EasyconfigTree& tree;
  const Easyconfig& target;                ///< the build of the base
  std::vector<const Easyconfig*> addons;   ///< nearest toolchain first
  const Easyconfig* layout = nullptr;      ///< for the same base
  const Easyconfig* of_version = nullptr;  ///< of the wanted version; may be the same

  [[nodiscard]] bool is_for_base(const Easyconfig& addon) const { return addon.dependency(target.name) != nullptr; }
};

struct WantedDependency {
  const StackDependency* model = nullptr;  ///< in the file that it comes from
  const Easyconfig* file = nullptr;
  std::string because{};
};

/// Sorts the add-on's files and picks the nearest.
DeriveModels choose_models(const EasyconfigTree& tree, const std::string& addon, const std::string& version,
                           const Easyconfig& target);

/// Each dependency with a build that can be loaded beside the target. External modules are left out.
Expected<std::vector<WantedDependency>> plan_dependencies(const DeriveModels& models, Derivation& notes);

/// The layout's suffix with the target's versions and variant.
std::string plan_suffix(const DeriveModels& models, const std::vector<WantedDependency>& wanted);

/// Throws PythonFault if the file can no longer be read.
EasyconfigDraft open_draft(const EasyconfigTree& tree, const Easyconfig& file);

/// The parameters that say what is downloaded, and those that list bundled packages.
const Strings& source_parameters();
const Strings& bundle_parameters();

/// Whether an option of a bundled package says what is downloaded, rather than how it is built.
bool is_source_option(std::string_view key);

/// What a file downloads and its checksums, with templates replaced, by parameter or bundled package.
std::map<std::string, std::string> source_facts(const EasyconfigDraft& draft);
Strings patches_of(const EasyconfigDraft& draft);

/// Gives a draft of the `original` the donor's version and sources, and leaves it its own switches.
void take_version(const DeriveModels& models, const EasyconfigDraft& original, const EasyconfigDraft& donor,
                  EasyconfigDraft& draft);

/// For a target without CUDA: fails if the draft has switches for a GPU from a file with CUDA.
Expected<void> check_needs_no_gpu(const DeriveModels& models, const EasyconfigDraft& original,
                                  const EasyconfigDraft& draft);

/// Adds what a person should look at in the finished draft.
void review_draft(const DeriveModels& models, const EasyconfigDraft& draft, const EasyconfigDraft& donor,
                  Derivation& notes);

}  // namespace shunter
