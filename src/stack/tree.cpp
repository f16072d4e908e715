#include "stack/tree.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "stack/parallel.hpp"

namespace shunter {
namespace {

constexpr int most_toolchain_depth = 4;

std::string letter_folder(std::string_view name) {
  const std::string letter = lower(name.substr(0, 1));
  return letter >= "a" && letter <= "z" ? letter : "0";
}

}  // namespace

bool has_module(const Strings& module_folders, std::string_view name, std::string_view full_version) {
  for (const auto& folder : module_folders) {
    for (const auto* hidden : {"", "."}) {
      const std::string path = fmt::format("{}/{}/{}{}", folder, name, hidden, full_version);
      if (path_exists(path + ".lua") || path_exists(path)) return true;
    }
  }
  return false;
}

EasyconfigTree::EasyconfigTree(std::vector<Easyconfig> files, std::vector<ToolchainClass> classes, std::string arch,
                               RobotOptions options)
    : files_(std::move(files)), classes_(std::move(classes)), arch_(std::move(arch)), options_(std::move(options)) {
  places_.reserve(files_.size());
  for (const auto& file : files_) index(file);

  // A file reads its toolchain's file, so none changes until all are expanded.
  std::vector<std::optional<Easyconfig>> changed(files_.size());
  on_all_cores(files_.size(), [&](std::size_t i) {
    if (has_templates(files_[i])) changed[i] = expanded(files_[i], 0);
  });
  for (std::size_t i = 0; i < files_.size(); ++i) {
    auto& each = changed[i];
    if (each) files_[i] = std::move(*each);
  }

  for (const auto& file : files_) {
    if (file.fault) continue;
    static_cast<void>(hierarchy(file.toolchain));
    const Easyconfig* winner = file.tree > 0 ? find(file.name, file.module_version()) : nullptr;
    if (winner != nullptr && winner->tree < file.tree) continue;
    builds_.push_back(&file);
    builds_by_name_[file.name].push_back(&file);
  }
  on_all_cores(files_.size(), [&](std::size_t i) {
    for (auto& dependency : files_[i].dependencies) resolve(dependency);
  });
}

void EasyconfigTree::index(const Easyconfig& file) {
  const auto parts = split(file.file, '/');
  const std::string stem(parts.back().substr(0, parts.back().size() - 3));
  if (parts.size() == 1) places_.emplace(stem, Place{"", 3, &file});
  if (parts.size() == 2) {
    places_.emplace(fmt::format("{}-{}", parts[0], stem), Place{std::string(parts[0]), 0, &file});
    places_.emplace(stem, Place{std::string(parts[0]), 1, &file});
  }
  if (parts.size() == 3 && parts[0] == letter_folder(parts[1]))
    places_.emplace(stem, Place{std::string(parts[1]), 2, &file});
}

const Easyconfig* EasyconfigTree::find(std::string_view name, std::string_view full_version) const {
  const Place* best = nullptr;
  const auto [first, last] = places_.equal_range(std::string(name).append("-").append(full_version));
  for (auto each = first; each != last; ++each) {
    const Place& place = each->second;
    if (!place.folder.empty() && place.folder != name) continue;
    if (best == nullptr || std::pair(place.file->tree, place.rank) < std::pair(best->file->tree, best->rank))
      best = &place;
  }
  return best != nullptr ? best->file : nullptr;
}

const Easyconfig* EasyconfigTree::find(const Toolchain& toolchain) const {
  return toolchain.is_system() ? nullptr : find(toolchain.name, toolchain.version);
}

Easyconfig EasyconfigTree::expanded(const Easyconfig& raw, int depth) const {
  std::string missing;
  const EasyconfigTemplates own(raw, nullptr, arch_);
  const Easyconfig* toolchain =
      find({own.expand(raw.toolchain.name, missing, 1), own.expand(raw.toolchain.version, missing, 1)});
  if (toolchain == nullptr || depth == most_toolchain_depth || !has_templates(*toolchain))
    return EasyconfigTemplates(raw, toolchain, arch_).apply();
  const Easyconfig ready = expanded(*toolchain, depth + 1);
  return EasyconfigTemplates(raw, &ready, arch_).apply();
}

void EasyconfigTree::resolve(StackDependency& dependency) const {
  if (dependency.is_external || !dependency.is_known()) return;
  const Toolchain given = dependency.toolchain;
  const auto* order = dependency.inherits_toolchain && !given.is_system() ? &hierarchy(given).order : nullptr;
  const std::size_t count = order != nullptr ? order->size() : 1;
  for (std::size_t i = 0; i < count; ++i) {
    if (order != nullptr) dependency.toolchain = (*order)[options_.minimal_toolchains ? count - 1 - i : i];
    dependency.file = find(dependency.name, dependency.full_version());
    if (dependency.file != nullptr) return;
  }
  // With minimal toolchains, EasyBuild does not let a module decide the toolchain.
  const bool modules_count = order == nullptr || !options_.minimal_toolchains;
  for (std::size_t i = 0; modules_count && i < count; ++i) {
    if (order != nullptr) dependency.toolchain = (*order)[i];
    dependency.is_module_only = has_module(options_.module_folders, dependency.name, dependency.full_version());
    if (dependency.is_module_only) return;
  }
  dependency.toolchain = given;
}

Easyconfig EasyconfigTree::complete(const Easyconfig& raw) const {
  Easyconfig config = expanded(raw, 0);
  for (auto& dependency : config.dependencies) resolve(dependency);
  return config;
}

std::vector<const Easyconfig*> EasyconfigTree::builds_of(std::string_view name) const {
  const auto found = builds_by_name_.find(name);
  return found != builds_by_name_.end() ? found->second : std::vector<const Easyconfig*>{};
}

std::vector<const Easyconfig*> EasyconfigTree::loaded_by(const Easyconfig& build) const {
  std::vector<const Easyconfig*> found{&build};
  std::set<const Easyconfig*> seen{&build, nullptr};
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Easyconfig& each = *found[i];
    for (const auto& dependency : each.dependencies) {
      if (!dependency.is_build_only && seen.insert(dependency.file).second) found.push_back(dependency.file);
    }
    if (const Easyconfig* toolchain = find(each.toolchain); seen.insert(toolchain).second) found.push_back(toolchain);
  }
  return found;
}

std::string EasyconfigTree::cuda_version(const Easyconfig& build) const {
  for (const auto& dependency : build.dependencies) {
    if (dependency.is_cuda()) return dependency.version;
  }
  if (const Easyconfig* toolchain = find(build.toolchain)) {
    for (const Easyconfig* each : loaded_by(*toolchain)) {
      if (each->is_cuda()) return each->version;
    }
  }
  return "";
}

}  // namespace shunter
