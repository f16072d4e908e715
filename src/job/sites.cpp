#include "job/sites.hpp"

#include <algorithm>

#include "base/embedded.hpp"
#include "base/files.hpp"

namespace shunter {
namespace {

constexpr std::string_view ending = ".toml";

bool lists_folders(std::string_view variable) {
  const auto entries = split(variable, ':');
  return std::any_of(entries.begin(), entries.end(),
                     [](std::string_view entry) { return contains(entry, "/") && is_directory(std::string(entry)); });
}

Source unreadable(const std::string& path, Error error) {
  return {.path = path, .errors = {std::move(error)}, .is_readable = false};
}

}  // namespace

Strings site_folders(const Environment& env) {
  Strings folders;
  if (lists_folders(env.text("SHUNTER_SITE"))) {
    for (const auto folder : split(env.text("SHUNTER_SITE"), ':')) folders.emplace_back(folder);
  }
  if (env.has_text("XDG_CONFIG_HOME")) {
    folders.push_back(fmt::format("{}/shunter/sites", env.text("XDG_CONFIG_HOME")));
  } else if (env.has_text("HOME")) {
    folders.push_back(fmt::format("{}/.config/shunter/sites", env.text("HOME")));
  }
  for (const auto folder : split(env.has_text("XDG_CONFIG_DIRS") ? env.text("XDG_CONFIG_DIRS") : "/etc/xdg", ':'))
    folders.push_back(fmt::format("{}/shunter/sites", folder));
  folders.emplace_back("/etc/shunter/sites");
  std::erase(folders, "");
  return folders;
}

std::vector<NamedSite> named_sites(const Environment& env) {
  std::vector<NamedSite> sites;
  const auto add = [&](std::string_view file, std::string path, std::string_view text) {
    if (!file.ends_with(ending)) return;
    const std::string name(file.substr(0, file.size() - ending.size()));
    if (std::none_of(sites.begin(), sites.end(), [&](const NamedSite& site) { return site.name == name; }))
      sites.push_back({name, text.empty() ? std::move(path) : "built-in:" + name, text});
  };
  for (const auto& folder : site_folders(env)) {
    for (const auto& file : list_directory(folder)) add(file, fmt::format("{}/{}", folder, file), "");
  }
  const std::vector<EmbeddedFile> shipped{
#include "data/sites.inc"
  };
  for (const auto& file : shipped) add(file.path, "", file.text);
  return sites;
}

std::string default_site(const Environment& env) {
  if (env.has_text("SHUNTER_SITE") && !lists_folders(env.text("SHUNTER_SITE")))
    return std::string(env.text("SHUNTER_SITE"));
  for (const auto& folder : site_folders(env)) {
    if (path_exists(folder + "/default.toml")) return "default";
  }
  return "";
}

Expected<NamedSite> find_site(const std::string& given, const Environment& env) {
  if (contains(given, "/") || given.ends_with(ending) || (path_exists(given) && !is_directory(given)))
    return NamedSite{given, given};
  Strings names;
  for (auto& site : named_sites(env)) {
    if (lower(site.name) == lower(given)) return std::move(site);
    names.push_back(site.name);
  }
  return fail(fmt::format("there is no site named '{}'", excerpt(given, 60)),
              suggest(given, names,
                      fmt::format("name a file or one of {}; 'shunter site init' drafts one", join(names, ", "))));
}

Source read_site(const NamedSite& site) {
  return site.built_in.empty() ? read_site_file(site.path) : parse_site(site.built_in, site.path);
}

Source load_site(const std::string& given, const Environment& env) {
  if (given.empty()) return {};
  const auto colon = path_exists(given) ? std::string::npos : given.rfind(':');
  const auto found = find_site(given.substr(0, colon), env);
  if (!found) return unreadable(given, found.error());
  Source site = read_site(*found);
  if (colon == std::string::npos || !site.is_readable) return site;
  const std::string partition = given.substr(colon + 1);
  Strings names;
  for (const auto& each : site.partitions) names.push_back(each.name);
  if (!is_among(partition, names)) {
    return unreadable(
        given, {fmt::format("the site describes no partition '{}'", excerpt(partition, 60)),
                suggest(partition, names, "to use it all the same, write --set slurm.partition=NAME"), site.path});
  }
  site.chosen_partition = partition;
  return site;
}

}  // namespace shunter
