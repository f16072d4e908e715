#include "stack/gaps.hpp"

#include <algorithm>
#include <set>

namespace shunter {
namespace {

std::string core_compiler(const EasyconfigTree& tree, const Toolchain& toolchain) {
  const Toolchain& lowest = tree.hierarchy(toolchain).order.back();
  return lowest.name == "GCCcore" || lowest.name == "GCC" ? lowest.version : "";
}

bool passes(const BaseCoverage& row, const BaseFilter& filter) {
  const auto at_least = [](const std::string& a, const std::string& b) { return std::is_gteq(compare_versions(a, b)); };
  const std::string& version = row.base->version;
  if (filter.cuda_only && row.cuda.empty()) return false;
  if (version != unknown_text) {
    if (!filter.min_version.empty() && !at_least(version, filter.min_version)) return false;
    if (!filter.max_version.empty() && !at_least(filter.max_version, version) &&
        !version.starts_with(filter.max_version + "."))
      return false;
  }
  if (!filter.since.empty() && !row.generation.empty() && !at_least(row.generation, filter.since)) return false;
  return !filter.module_folders || has_module(*filter.module_folders, row.base->name, row.base->module_version());
}

/// A version that is mistyped would keep every build, or none.
Expected<void> check_bound(const std::string& bound, const std::vector<const Easyconfig*>& bases, const char* option) {
  if (bound.empty()) return {};
  const auto begins_alike = [&](const Easyconfig* each) { return is_digit(each->version[0]) == is_digit(bound[0]); };
  const bool is_plain = bound.find_first_of(", *<>=") == std::string::npos && !lower(bound).ends_with(".x");
  if (is_plain && std::any_of(bases.begin(), bases.end(), begins_alike)) return {};
  return fail(fmt::format("'{}' is not written like the versions of {}", excerpt(bound, 30), bases.back()->name),
              fmt::format("write it like {}", excerpt(bases.back()->version, 30)), option);
}

bool comes_before(const BaseCoverage& a, const BaseCoverage& b) {
  for (const auto order : {compare_versions(a.generation, b.generation),
                           std::weak_ordering(a.base->toolchain.label() <=> b.base->toolchain.label()),
                           compare_versions(a.cuda, b.cuda), compare_versions(a.base->version, b.base->version)}) {
    if (std::is_neq(order)) return std::is_lt(order);
  }
  return a.base->suffix < b.base->suffix;
}

}  // namespace

std::string generation_of(const EasyconfigTree& tree, const Toolchain& toolchain) {
  if (is_generation(toolchain.version)) return toolchain.version;
  const std::string compiler = core_compiler(tree, toolchain);
  std::string newest;
  if (compiler.empty()) return newest;
  for (const Easyconfig* foss : tree.builds_of("foss")) {
    const std::string its = is_generation(foss->version) ? core_compiler(tree, {"foss", foss->version}) : "";
    if (!its.empty() && std::is_lteq(compare_versions(its, compiler)) &&
        std::is_gt(compare_versions(foss->version, newest)))
      newest = foss->version;
  }
  return newest;
}

Expected<std::vector<const Easyconfig*>> known_builds(const EasyconfigTree& tree, const std::string& name) {
  auto builds = tree.builds_of(name);
  if (!builds.empty()) return builds;
  std::set<std::string> names;
  for (const Easyconfig* each : tree.builds()) names.insert(each->name);
  return fail(fmt::format("no easyconfig in the trees is named '{}'", excerpt(name, 60)),
              suggest(name, {names.begin(), names.end()}, "'shunter stack list' shows what they hold"));
}

Expected<std::vector<BaseCoverage>> find_coverage(const EasyconfigTree& tree, const std::string& addon,
                                                  const std::string& base, const BaseFilter& filter) {
  if (addon == base) return fail("the add-on and the base are the same package", "name the base with --for");
  if (!filter.since.empty() && !is_generation(filter.since) && !is_generation(filter.since + "a"))
    return fail(fmt::format("'{}' is not a toolchain generation", excerpt(filter.since, 30)), "write 2022a or 2022",
                "--since");
  SHUNTER_TRY(const auto addons, known_builds(tree, addon));
  SHUNTER_TRY(const auto bases, known_builds(tree, base));
  SHUNTER_CHECK(check_bound(filter.min_version, bases, "--min-version"));
  SHUNTER_CHECK(check_bound(filter.max_version, bases, "--max-version"));
  std::map<const Easyconfig*, std::vector<const Easyconfig*>> dependents;
  for (const Easyconfig* each : addons) {
    for (const auto& dependency : each->dependencies) {
      auto& files = dependents[dependency.file];
      if (files.empty() || files.back() != each) files.push_back(each);
    }
  }
  std::vector<BaseCoverage> rows;
  for (const Easyconfig* build : bases) {
    BaseCoverage row{build, tree.cuda_version(*build), generation_of(tree, build->toolchain), dependents[build]};
    if (passes(row, filter)) rows.push_back(std::move(row));
  }
  std::stable_sort(rows.begin(), rows.end(), comes_before);
  return rows;
}

Strings problems_of(const EasyconfigTree& tree, const Easyconfig& build) {
  Strings problems;
  for (const auto& each : build.unknowns) {
    problems.push_back(fmt::format("{}{}: {} is unknown: {}", build.path,
                                   each.line > 0 ? fmt::format(":{}", each.line) : "", each.parameter, each.reason));
  }
  for (const auto& each : build.dependencies) {
    if (each.file != nullptr || each.is_external || each.is_module_only || !each.is_known()) continue;
    const std::string problem = each.inherits_toolchain ? tree.hierarchy(each.toolchain).problem : "";
    problems.push_back(fmt::format("{}: no easyconfig for {}{}", build.path,
                                   excerpt(fmt::format("{}/{}", each.name, each.full_version()), 120),
                                   problem.empty() ? "" : fmt::format(" ({})", excerpt(problem, 160))));
  }
  return problems;
}

}  // namespace shunter
