#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/files.hpp"
#include "stack/parallel.hpp"
#include "stack/tree.hpp"

namespace shunter {
namespace {

using FolderId = std::pair<dev_t, ino_t>;

struct Folder {
  std::size_t tree = 0;
  std::string relative;           ///< empty, or ending in a slash
  std::vector<FolderId> above{};  ///< to stop at a link that leads back
  Strings folders{};
  Strings files{};
  std::string problem{};
};

void scan(Folder& folder, const std::string& root) {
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
  while (const dirent* entry = is_loop ? nullptr : readdir(directory)) {
    const std::string_view name = static_cast<const char*>(entry->d_name);
    if (name.starts_with('.') || name == "__archive__" || name == "TEMPLATE.eb") continue;
    const bool is_folder = entry->d_type == DT_DIR || (entry->d_type != DT_REG && is_directory(path + name.data()));
    if (is_folder) folder.folders.emplace_back(name);
    if (!is_folder && name.ends_with(".eb")) folder.files.emplace_back(name);
  }
  closedir(directory);
}

/// One read for a clean file; anything else goes the usual way.
Expected<std::string> read_quickly(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file.is_open() || fstat(file.get(), &status) != 0) return fail_errno("cannot read it");
  if (!S_ISREG(status.st_mode)) return fail("it is not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  std::string text;
  const bool is_whole = size <= most_easyconfig_bytes && read_some(file.get(), text, size + 1) == status.st_size;
  if (is_whole && !contains(text, "\r") && !starts_as_utf16(text) && without_bom(text).size() == size) return text;
  return read_text_file(path, most_easyconfig_bytes);
}

}  // namespace

Expected<TreeFiles> read_trees(const Strings& roots, std::string_view arch) {
  TreeFiles result;
  std::vector<Folder> level;
  Strings bare_roots;
  for (const auto& root : roots) {
    if (!is_directory(root))
      return fail(fmt::format("{} is not a folder", root), "--tree takes a folder of easyconfigs, as eb --robot does");
    if (is_directory(root + "/easybuild/easyconfigs"))
      result.warnings.push_back(
          fmt::format("dependencies will not resolve; use --tree {}/easybuild/easyconfigs", root));
    level.push_back({level.size(), ""});
    bare_roots.push_back(root.substr(0, root.find_last_not_of('/') + 1));
  }
  std::vector<std::pair<std::size_t, std::string>> names;
  while (!level.empty()) {
    on_all_cores(level.size(), [&](std::size_t i) { scan(level[i], bare_roots[level[i].tree]); });
    std::vector<Folder> below;
    for (const Folder& folder : level) {
      if (!folder.problem.empty()) result.warnings.push_back(folder.problem);
      for (const auto& name : folder.files) names.emplace_back(folder.tree, folder.relative + name);
      for (const auto& name : folder.folders)
        below.push_back({folder.tree, fmt::format("{}{}/", folder.relative, name), folder.above});
    }
    level = std::move(below);
  }
  std::sort(names.begin(), names.end());
  result.files.resize(names.size());
  on_all_cores(names.size(), [&](std::size_t i) {
    Easyconfig& config = result.files[i];
    std::string path = fmt::format("{}/{}", bare_roots[names[i].first], names[i].second);
    const auto text = read_quickly(path);
    if (text) config = read_easyconfig(*text, path, arch);
    if (!text) config.fault = Error{text.error().message, text.error().hint, path};
    config.path = std::move(path);
    config.tree = names[i].first;
    config.file = std::move(names[i].second);
  });
  if (names.empty() && !roots.empty()) result.warnings.push_back("there is no .eb file in " + join(roots, " or "));
  return result;
}

}  // namespace shunter
