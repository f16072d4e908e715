#include "job/portability.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"

namespace shunter {
namespace {

constexpr const char* personal_path = "personal-path";
constexpr const char* joined_flag = "flag-and-value-joined";
constexpr const char* unmounted_path = "path-not-mounted";

void add_warning(Case& resolved, const std::string& rule, const std::string& key, std::string message,
                 std::string fix) {
  if (!is_among(rule, resolved.texts("waive")))
    resolved.add_problem({rule, true, {key}, std::move(message), std::move(fix)});
}

/// The absolute paths in a text such as "--data=/a,/b" or "${X:-/a}". Not those in a URL, or that go on from a name.
std::vector<std::string_view> paths_in(std::string_view text) {
  std::vector<std::string_view> paths;
  for (auto start = text.find('/'); start != std::string_view::npos; start = text.find('/', start)) {
    const std::string_view before = text.substr(0, start);
    const bool begins = before.empty() || contains(" =:,'\"", before.substr(start - 1)) || before.ends_with(":-");
    const auto end = std::min(text.find_first_of(" :,;'\"\n", start), text.size());
    auto path = text.substr(start, end - start);
    if (path.ends_with('}') && !contains(path, "${")) path.remove_suffix(1);
    if (begins && !path.starts_with("//")) paths.push_back(path);
    start = end;
  }
  return paths;
}

/// "HOME" or "SCRATCH" for a path in one user's folder of that kind; else empty.
std::string_view owner_variable(std::string_view path) {
  constexpr std::string_view for_everyone =
      "shared share public common global project projects group groups data datasets models images containers software "
      "apps tmp local";
  const bool follows_user =
      contains(path, "$USER") || contains(path, "${USER") || contains(path, "${LOGNAME") || contains(path, "%u");
  const auto parts = split(path, '/');
  for (std::size_t i = 1; i + 1 < parts.size(); ++i) {
    const std::string folder = lower(parts[i]);
    const bool is_scratch = folder.ends_with("scratch") || folder.starts_with("scratch");
    if (!is_scratch && !is_one_of(folder, i == 1 ? "home homes users u" : "home homes users")) continue;
    const std::string_view name = parts[i + 1];
    // Between a scratch folder and its users there may be a centre's or a project's name; in a home, an initial.
    if (follows_user && (is_scratch || name.size() < 3)) continue;
    if (!name.empty() && !name.starts_with('$') && !is_one_of(lower(name), for_everyone))
      return is_scratch ? "SCRATCH" : "HOME";
  }
  return "";
}

void lint_personal_paths(Case& resolved, const std::string& key, const Setting& setting) {
  for (const Value& item : setting.value.each()) {
    for (const auto path : paths_in(item.text)) {
      const std::string_view variable = owner_variable(path);
      if (variable.empty()) continue;
      add_warning(resolved, personal_path, key,
                  fmt::format("{}: {} holds {}, in one user's {} folder", setting.origin_of(item), key,
                              excerpt(path, 200), lower(variable)),
                  fmt::format("begin it with ${{{}}}, or name it under [vars] in the site file", variable));
    }
  }
}

void lint_joined_flags(Case& resolved, const std::string& key, const Setting& setting) {
  for (const Value& item : setting.value.items) {
    const auto parts = words(item.text);
    if (parts.size() < 2 || !parts[0].starts_with('-') || contains(parts[0], "=") || contains(parts[0], "${")) continue;
    const auto name = parts[0].find_first_not_of('-');
    if (name == std::string_view::npos || is_digit(parts[0][name])) continue;
    Value apart{Value::Kind::list};
    for (const auto part : parts) apart.items.push_back(Value::of_text(std::string(part)));
    add_warning(resolved, joined_flag, key,
                fmt::format("{}: '{}' is a flag and its value in one argument, which no shell will split",
                            setting.origin_of(item), excerpt(item.text, 80)),
                "write them apart: " + excerpt(apart.toml(), 200));
  }
}

bool is_within(std::string_view path, std::string_view folder) {
  if (folder.ends_with('/')) folder.remove_suffix(1);
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

bool may_be_in_image(std::string_view path, const std::string& job_dir) {
  if (job_dir != "/" && is_within(path, job_dir)) return false;
  const auto parts = split(path, '/');
  if (parts[1] == "tmp" || is_within(path, "/var/tmp"))
    return path == "/tmp" || path == "/var/tmp" || !path_exists(std::string(path));
  return parts[1].empty() ||
         is_one_of(parts[1], "app bin dev etc lib lib64 opt proc root run sbin sys usr var workspace");
}

}  // namespace

const Strings& lint_ids() {
  static const Strings ids{personal_path, joined_flag, unmounted_path};
  return ids;
}

void lint_job(Case& resolved, const Settings& written) {
  for (const auto& [key, setting] : written.all()) {
    if (key == "command" || key == "launch.args" || key == "container.args" || key.starts_with("setup."))
      lint_joined_flags(resolved, key, setting);
    // A site file and the command line are the places for one's own paths.
    const bool is_the_jobs = setting.layer >= Layer::job && setting.layer != Layer::option;
    const bool is_prose = key == "description" || key.starts_with("sanity.") || key.starts_with("metrics.");
    if (is_the_jobs && !is_prose) lint_personal_paths(resolved, key, setting);
  }
}

void lint_mounts(Case& resolved, const Strings& visible) {
  const std::string job_dir = absolute_path(parent_path(resolved.job_file));
  std::set<std::string_view> named;
  for (const auto& [key, setting] : resolved.settings.all()) {
    if (key != "command" && key != "megatron.script" && !key.starts_with("megatron.flags.") && !key.starts_with("env."))
      continue;
    for (const Value& item : setting.value.each()) {
      for (const auto path : paths_in(item.text)) {
        const bool is_visible = std::any_of(visible.begin(), visible.end(),
                                            [&](const std::string& folder) { return is_within(path, folder); });
        if (is_visible || may_be_in_image(path, job_dir) || !named.insert(path).second) continue;
        add_warning(resolved, unmounted_path, key,
                    fmt::format("{}: {} holds {}, which is not mounted in the container", setting.origin_of(item), key,
                                excerpt(path, 200)),
                    "unless the image has it, add its folder to container.mounts");
      }
    }
  }
}

}  // namespace shunter
