#include "history/run_folder.hpp"

#include <sys/stat.h>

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
    const bool safe = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '.';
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

}  // namespace shunter
