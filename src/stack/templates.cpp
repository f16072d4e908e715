#include <algorithm>
#include <array>

#include "stack/easyconfig.hpp"

namespace shunter {
namespace {

constexpr int most_template_depth = 5;
constexpr std::size_t most_expanded_bytes = 2000;

/// The prefix of %(pyver)s and its like, and the dependency that sets it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> software_prefixes{
    {{"cuda", "cuda"}, {"java", "java"}, {"perl", "perl"}, {"py", "python"}, {"r", "r"}}};

/// Parts `first` to `last` of a dotted version, if it has them.
std::optional<std::string> parts_of(std::string_view version, std::size_t first, std::size_t last) {
  const auto parts = split(version, '.');
  if (last >= parts.size()) return {};
  return std::string(parts[first].data(), parts[last].data() + parts[last].size());
}

/// EasyBuild 5 has a second spelling for most templates: "py_short_ver", "ver_maj_min".
std::string usual_spelling(std::string_view name) {
  if (name.starts_with("ver_"))
    return "version" + replace_all(replace_all(name.substr(3), "_maj", "_major"), "_min", "_minor");
  if (name == "toolchain_ver") return "toolchain_version";
  const bool joins = name.ends_with("_ver") || name.starts_with("name_") || name.ends_with("fix");
  return joins ? replace_all(name, "_", "") : std::string(name);
}

/// Calls `visit(parameter, text)` for each text that can hold a template.
template <class Config, class Visit>
void for_each_text(Config& config, const Visit& visit) {
  visit("name", config.name);
  visit("version", config.version);
  visit("versionprefix", config.prefix);
  visit("versionsuffix", config.suffix);
  visit("toolchain", config.toolchain.name);
  visit("toolchain", config.toolchain.version);
  for (auto& each : config.dependencies) {
    for (auto* text : {&each.name, &each.version, &each.suffix, &each.toolchain.name, &each.toolchain.version})
      visit(each.is_build_only ? "builddependencies" : "dependencies", *text);
  }
}

}  // namespace

bool has_templates(const Easyconfig& config) {
  bool found = false;
  for_each_text(config, [&](const char*, const std::string& text) { found = found || contains(text, "%"); });
  return found;
}

std::optional<std::string> EasyconfigTemplates::version_of(std::string_view software) const {
  // The last one wins, so one that is unknown hides those before it.
  for (const Easyconfig* config : {from_toolchain_, &config_}) {
    if (config == nullptr) continue;
    const bool with_build = config == &config_ && !config->iterates;
    if (config->fault || (with_build && config->has_unknown_build_list)) return {};
    for (auto each = config->dependencies.rbegin(); each != config->dependencies.rend(); ++each) {
      if ((each->is_build_only && !with_build) || each->is_external) continue;
      const std::string name = lower(each->name);
      if (name == unknown_text) return {};
      if (name == software || (software == "cuda" && name == "cudacore")) return each->version;
    }
    if (config->has_unknown_run_list) return {};
  }
  return {};
}

std::optional<std::string> EasyconfigTemplates::value_of(std::string_view name, int depth) const {
  const auto expanded = [&](const std::optional<std::string>& text) -> std::optional<std::string> {
    if (!text || *text == unknown_text || depth >= most_template_depth) return {};
    std::string missing;
    std::string result = expand(*text, missing, depth + 1);
    return missing.empty() ? std::optional(std::move(result)) : std::nullopt;
  };
  if (name == "arch") return std::string(arch_);
  if (name == "version") return expanded(config_.version);
  if (name == "versionsuffix") return expanded(config_.suffix);
  if (name == "versionprefix") return expanded(config_.prefix);
  if (name == "toolchain_name") return expanded(config_.toolchain.name);
  if (name == "toolchain_version") return expanded(config_.toolchain.version);
  if (name == "name" || name == "namelower" || name == "nameletter" || name == "nameletterlower") {
    auto text = expanded(config_.name);
    if (text && contains(name, "letter")) text = text->substr(0, 1);
    return text && name.ends_with("lower") ? lower(*text) : text;
  }
  if (name.starts_with("version_")) {
    constexpr std::array<std::string_view, 6> spans{"major", "major_minor", "major_minor_patch",
                                                    "minor", "minor_patch", "patch"};
    constexpr std::array<std::size_t, 6> firsts{0, 0, 0, 1, 1, 2};
    constexpr std::array<std::size_t, 6> lasts{0, 1, 2, 1, 2, 2};
    const auto which = static_cast<std::size_t>(std::find(spans.begin(), spans.end(), name.substr(8)) - spans.begin());
    if (which == spans.size() || config_.version == unknown_text) return {};
    return expanded(parts_of(config_.version, firsts.at(which), lasts.at(which)));
  }
  for (const auto& [prefix, software] : software_prefixes) {
    const auto version = name.starts_with(prefix) ? version_of(software) : std::nullopt;
    if (!version || *version == unknown_text) continue;
    const std::string_view rest = name.substr(prefix.size());
    if (rest == "ver") return expanded(version);
    if (rest == "majver") return expanded(parts_of(*version, 0, 0));
    if (rest == "minver") return expanded(parts_of(*version, 1, 1));
    if (rest == "shortver") return expanded(parts_of(*version, 0, 1).value_or(*version));
  }
  return {};
}

std::string EasyconfigTemplates::expand(std::string_view text, std::string& missing, int depth) const {
  constexpr auto npos = std::string_view::npos;
  std::string result;
  for (auto mark = text.find("%("); mark != npos; mark = text.find("%(")) {
    const std::size_t end =
        text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", mark + 2);
    if (end == npos || text.substr(end, 2) != ")s") {
      result += text.substr(0, mark + 2);
      text.remove_prefix(mark + 2);
      continue;
    }
    const std::string_view name = text.substr(mark + 2, end - mark - 2);
    const std::string usual = usual_spelling(name);
    std::optional<std::string> value;
    if (mark == 0 || text[mark - 1] != '%') value = known_.contains(usual) ? known_[usual] : value_of(usual, depth);
    if (value) known_[usual] = *value;
    const bool fits = value && (depth == 0 || result.size() + value->size() <= most_expanded_bytes);
    if (!fits && missing.empty()) missing = fmt::format("%({})s", name);
    if (!fits && depth > 0) return result;
    result.append(text.substr(0, mark)).append(fits ? *value : text.substr(mark, end + 2 - mark));
    text.remove_prefix(end + 2);
  }
  return result.append(text);
}

Easyconfig EasyconfigTemplates::apply() const {
  Easyconfig result = config_;
  for_each_text(result, [&](const char* parameter, std::string& text) {
    if (!contains(text, "%(")) return;
    if (contains(text, "%(arch)s")) result.arch = arch_;
    std::string missing;
    text = expand(text, missing, 1);
    if (missing.empty()) return;
    text = unknown_text;
    UnknownValue entry{parameter, 0, fmt::format("the template {} has no value", excerpt(missing, 60))};
    if (result.unknowns.empty() || result.unknowns.back().reason != entry.reason ||
        result.unknowns.back().parameter != parameter)
      result.unknowns.push_back(std::move(entry));
  });
  return result;
}

}  // namespace shunter
