#include "history/run_folder.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/duration.hpp"
#include "base/files.hpp"

namespace shunter {
namespace {

/// A name that needs no quoting in any shell and cannot leave its folder.
std::string slug(std::string_view name) {
  constexpr std::size_t longest = 100;
  std::string text;
  for (const char c : name) {
    const bool safe = is_word_character(c) || c == '.';
    if (safe || (!text.empty() && text.back() != '-')) text += safe ? c : '-';
    if (text.size() == longest) break;
  }
  if (text.ends_with('-')) text.pop_back();
  return text.empty() ? "job" : text;
}

}  // namespace

Expected<RunFolder> RunFolder::create(const std::string& root, const std::string& case_name, std::time_t now) {
  SHUNTER_CHECK(make_directories(root));
  const std::string stem =
      fmt::format("{}/{}-{}", absolute_path(root), format_local_time("%Y%m%d-%H%M%S", now), slug(case_name));
  // mkdir either makes the folder or fails, on network file systems too.
  for (int attempt = 1;; ++attempt) {
    RunFolder folder(attempt == 1 ? stem : fmt::format("{}.{}", stem, attempt));
    if (mkdir(folder.path().c_str(), 0777) == 0) return folder;
    if (errno != EEXIST) return fail_errno(fmt::format("cannot create the run folder {}", folder.path()));
  }
}

Json RunFolder::read_placement_reports() const {
  constexpr std::size_t largest_report = 1 << 20;
  std::map<int, Json> reports;
  for (const auto& name : list_directory(placement_reports())) {
    if (!name.ends_with(".json")) continue;
    auto report = read_file(fmt::format("{}/{}", placement_reports(), name), largest_report).and_then(Json::parse);
    if (report) reports[static_cast<int>((*report)["rank"].integer())] = std::move(*report);
  }
  Json ranks = Json::array();
  for (auto& [rank, report] : reports) ranks.push(std::move(report));
  return ranks;
}

Expected<Fd> RunFolder::try_lock() const { return try_lock_file(path() + "/.lock"); }

Expected<Fd> try_lock_file(const std::string& path) {
  SHUNTER_TRY(Fd file, open_to_append(path));
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) file.close();
  return file;
}

void remove_tree(const std::string& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return;
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return;
  for (const auto& name : list_directory(path)) remove_tree(fmt::format("{}/{}", path, name));
  rmdir(path.c_str());
}

}  // namespace shunter
