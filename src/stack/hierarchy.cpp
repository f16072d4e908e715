#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "stack/tree.hpp"

namespace shunter {
namespace {

constexpr int most_hierarchy_depth = 20;

constexpr std::string_view built_in_classes =
#include "data/toolchains.txt.inc"
    ;

Expected<void> add_classes(std::string_view text, std::string_view path, std::vector<ToolchainClass>& classes) {
  int number = 0;
  for (const auto line : split(text, '\n')) {
    ++number;
    const auto fields = words(line.substr(0, line.find('#')));
    if (fields.empty()) continue;
    if (fields.size() < 2 || fields[1].find_first_not_of("co-") != std::string_view::npos) {
      return fail("expected NAME FLAGS SUBTOOLCHAIN...", "the flags are c (composite), o (optional), or - for neither",
                  fmt::format("{}:{}", path, number));
    }
    const auto name = split(fields[0], '<');
    classes.push_back({std::string(name[0]), std::string(name.size() > 1 ? name[1] : ""), contains(fields[1], "c"),
                       contains(fields[1], "o"), Strings(fields.begin() + 2, fields.end())});
  }
  return {};
}

}  // namespace

Expected<std::vector<ToolchainClass>> toolchain_classes(const std::string& site_file) {
  std::vector<ToolchainClass> classes;
  SHUNTER_CHECK(add_classes(built_in_classes, "toolchains.txt", classes));
  if (site_file.empty()) return classes;
  SHUNTER_TRY(const std::string text, read_text_file(site_file, most_easyconfig_bytes));
  SHUNTER_CHECK(add_classes(text, site_file, classes));
  return classes;
}

const ToolchainClass* EasyconfigTree::class_of(const Toolchain& toolchain) const {
  const auto found = std::find_if(classes_.rbegin(), classes_.rend(), [&](const ToolchainClass& each) {
    return each.name == toolchain.name &&
           (each.below_version.empty() || std::is_lt(compare_versions(toolchain.version, each.below_version)));
  });
  return found != classes_.rend() ? &*found : nullptr;
}

/// The toolchain's dependencies and theirs, each both as a possible toolchain and with the one that it has.
Expected<std::vector<Toolchain>> EasyconfigTree::mentioned_by(const Toolchain& toolchain) const {
  const Easyconfig* file = find(toolchain);
  if (file == nullptr || file->fault) return fail(fmt::format("{} has no readable easyconfig", toolchain.label()));
  std::vector<Toolchain> found;
  const auto note = [&](StackDependency dependency) {
    if (dependency.file == nullptr) resolve(dependency);
    found.push_back({dependency.name, dependency.version + dependency.suffix});
    found.push_back(dependency.toolchain);
    return dependency.file;
  };
  for (const auto& dependency : file->dependencies) {
    if (dependency.is_external) continue;
    const Easyconfig* below = note(dependency);
    if (below == nullptr) {
      return fail(fmt::format("{} needs {}/{}, which has no easyconfig", toolchain.label(), dependency.name,
                              dependency.full_version()));
    }
    for (const auto& each : below->dependencies) note(each);
  }
  return found;
}

Expected<std::vector<Toolchain>> EasyconfigTree::subtoolchains(const Toolchain& toolchain) const {
  const ToolchainClass* kind = class_of(toolchain);
  if (kind == nullptr)
    return fail(fmt::format("the toolchain {} is not known; describe it with --toolchains", toolchain.name));
  std::vector<Toolchain> found;
  if (kind->subtoolchains.empty()) return found;
  SHUNTER_TRY(const auto mentioned, mentioned_by(toolchain));
  for (const auto& choices : kind->subtoolchains) {
    const auto names = split(choices, '|');
    bool is_settled = false;
    bool is_optional = true;
    for (const auto name : names) {
      const Toolchain same_version{std::string(name), toolchain.version};
      const ToolchainClass* below = class_of(same_version);
      is_optional = is_optional && below != nullptr && below->is_optional;
      std::set<std::string> versions;
      for (const auto& each : mentioned) {
        if (each.name == name) versions.insert(each.version);
      }
      if (names.size() == 1 && below != nullptr && below->is_composite && find(same_version) != nullptr)
        versions.insert(toolchain.version);
      if (versions.size() > 1) return fail(fmt::format("{} has several versions of {}", toolchain.label(), name));
      is_settled = !versions.empty();
      if (!is_settled) continue;
      found.push_back({std::string(name), *versions.begin()});
      break;
    }
    if (!is_settled && !is_optional) return fail(fmt::format("{} names no version of {}", toolchain.label(), choices));
  }
  return found;
}

const ToolchainHierarchy& EasyconfigTree::hierarchy(const Toolchain& toolchain) const {
  const std::pair key(toolchain.name, toolchain.version);
  if (const auto known = hierarchies_.find(key); known != hierarchies_.end()) return known->second;
  // Entered first, so that a toolchain that needs itself ends the recursion.
  ToolchainHierarchy& result = hierarchies_[key] = {{toolchain}, ""};
  if (toolchain.is_system()) return result;
  if (hierarchy_depth_ == most_hierarchy_depth) {
    result.problem = fmt::format("toolchains are nested deeper than the limit of {}", most_hierarchy_depth);
    return result;
  }
  ++hierarchy_depth_;
  std::vector<Toolchain> order{toolchain};
  for (std::size_t i = 0; i < order.size() && result.problem.empty(); ++i) {
    const auto below = subtoolchains(order[i]);
    if (!below) result.problem = below.error().message;
    for (const auto& each : below.value_or(std::vector<Toolchain>{})) {
      const auto same_name = [&](const Toolchain& seen) { return seen.name == each.name; };
      if (std::none_of(order.begin(), order.end(), same_name)) order.push_back(each);
    }
  }
  --hierarchy_depth_;
  if (result.problem.empty()) result.order = std::move(order);
  return result;
}

}  // namespace shunter
