#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include "base/files.hpp"
#include "stack/parallel.hpp"
#include "stack/tree.hpp"

namespace shunter {
namespace {

constexpr std::size_t most_folders = 100'000;
constexpr std::size_t most_files = 250'000;
constexpr std::size_t most_folder_depth = 32;

using FolderId = std::pair<dev_t, ino_t>;

struct FoundFile {
  std::size_t tree = 0;
  std::string relative;
  bool is_regular = true;  ///< a pipe would never open
};

struct Folder {
  std::size_t tree = 0;
  std::string relative;           ///< empty, or ending in a slash
  std::vector<FolderId> above{};  ///< to stop at a link that leads back
  Strings folders{};
  std::vector<FoundFile> files{};
  std::string problem{};
};

struct Counts {
  std::atomic<std::size_t> folders = 0;
  std::atomic<std::size_t> files = 0;

  [[nodiscard]] bool within_limits() const { return folders <= most_folders && files <= most_files; }
};

/// Links are followed. One that leads nowhere counts as a file, so that reading it gives the reason.
unsigned type_of(const dirent& entry, DIR* directory) {
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return entry.d_type;
  struct stat status {};
  const bool exists = fstatat(dirfd(directory), static_cast<const char*>(entry.d_name), &status, 0) == 0;
  return exists ? IFTODT(status.st_mode) : unsigned{DT_REG};
}

void scan(Folder& folder, const std::string& root, Counts& counts) {
  if (!counts.within_limits()) return;
  const std::string path = fmt::format("{}/{}", root, folder.relative);
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) {
    folder.problem = fail_errno(fmt::format("cannot read the folder {}", path)).value().message;
    return;
  }
  struct stat status {};
  fstat(dirfd(directory), &status);
  const FolderId id{status.st_dev, status.st_ino};
  const bool is_loop = std::find(folder.above.begin(), folder.above.end(), id) != folder.above.end();
  folder.above.push_back(id);
  while (const dirent* entry = is_loop || !counts.within_limits() ? nullptr : readdir(directory)) {
    const std::string_view name = static_cast<const char*>(entry->d_name);
    if (name.starts_with('.') || name == "__archive__" || name == "TEMPLATE.eb") continue;
    const unsigned type = type_of(*entry, directory);
    if (type == DT_DIR) {
      folder.folders.emplace_back(name);
      ++counts.folders;
    } else if (name.ends_with(".eb")) {
      folder.files.push_back({folder.tree, folder.relative + std::string(name), type == DT_REG});
      ++counts.files;
    }
  }
  closedir(directory);
}

/// By tree, then by path. The roots do not end in a slash.
Expected<std::vector<FoundFile>> find_files(const Strings& roots, Strings& warnings) {
  const auto past_limit = [&](const std::string& message) {
    return fail(message, "name only the folders that hold the easyconfigs", "--tree");
  };
  std::vector<Folder> level;
  while (level.size() < roots.size()) level.push_back({level.size(), ""});
  std::vector<FoundFile> found;
  Counts counts;
  for (std::size_t depth = 0; !level.empty(); ++depth) {
    if (depth > most_folder_depth) {
      return past_limit(fmt::format("{}/{} lies deeper than the limit of {} folders", roots[level.front().tree],
                                    excerpt(level.front().relative, 100), most_folder_depth));
    }
    on_all_cores(level.size(), [&](std::size_t i) { scan(level[i], roots[level[i].tree], counts); });
    if (!counts.within_limits()) {
      return past_limit(
          fmt::format("the trees hold more than the limit of {} folders or {} easyconfigs", most_folders, most_files));
    }
    std::vector<Folder> below;
    for (Folder& folder : level) {
      if (!folder.problem.empty()) warnings.push_back(folder.problem);
      std::move(folder.files.begin(), folder.files.end(), std::back_inserter(found));
      for (const auto& name : folder.folders)
        below.push_back({folder.tree, fmt::format("{}{}/", folder.relative, name), folder.above});
    }
    level = std::move(below);
  }
  std::sort(found.begin(), found.end(), [](const FoundFile& a, const FoundFile& b) {
    return std::tie(a.tree, a.relative) < std::tie(b.tree, b.relative);
  });
  return found;
}

}  // namespace

Expected<TreeFiles> read_trees(const Strings& roots, std::string_view arch) {
  TreeFiles result;
  Strings bare_roots;
  for (const auto& root : roots) {
    if (!is_directory(root))
      return fail(fmt::format("{} is not a folder", root), "--tree takes a folder of easyconfigs, as eb --robot does");
    if (is_directory(root + "/easybuild/easyconfigs"))
      result.warnings.push_back(
          fmt::format("dependencies will not resolve; use --tree {}/easybuild/easyconfigs", root));
    bare_roots.push_back(root.substr(0, root.find_last_not_of('/') + 1));
  }
  SHUNTER_TRY(auto found, find_files(bare_roots, result.warnings));
  result.files.resize(found.size());
  on_all_cores(found.size(), [&](std::size_t i) {
    Easyconfig& config = result.files[i];
    std::string path = fmt::format("{}/{}", bare_roots[found[i].tree], found[i].relative);
    const auto text =
        found[i].is_regular ? read_text_file(path, most_easyconfig_bytes) : fail("it is not a regular file");
    if (text) config = read_easyconfig(*text, path, arch);
    if (!text) config.fault = Error{text.error().message, text.error().hint, path};
    config.path = std::move(path);
    config.tree = found[i].tree;
    config.file = std::move(found[i].relative);
  });
  if (found.empty() && !roots.empty()) result.warnings.push_back("there is no .eb file in " + join(roots, " or "));
  return result;
}

}  // namespace shunter
