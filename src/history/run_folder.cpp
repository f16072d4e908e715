#include "history/run_folder.hpp"

#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "base/files.hpp"
#include "base/program.hpp"
#include "version.hpp"

namespace shunter {
namespace {

std::string format_time(const char* format, const std::tm& parts) {
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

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
  std::tm local{};
  localtime_r(&now, &local);
  const std::string stem =
      fmt::format("{}/{}-{}", absolute_path(root), format_time("%Y%m%d-%H%M%S", local), slug(case_name));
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

Expected<void> write_result(const RunFolder& folder, const Case& resolved, const Result& result,
                            const RunTimes& times) {
  std::tm utc{};
  gmtime_r(&times.started, &utc);
  Json record = Json::object({{"format", result_format}});
  record.merge(to_json(result));
  record.merge(Json::object({{"job", resolved.settings.text("name")},
                             {"job_file", absolute_path(resolved.job_file)},
                             {"site", resolved.settings.text("site.name")},
                             {"host", host_name()},
                             {"started", format_time("%Y-%m-%dT%H:%M:%SZ", utc)},
                             {"seconds", times.seconds},
                             {"shunter", SHUNTER_VERSION},
                             {"warnings", resolved.warnings},
                             {"settings", settings_json(resolved)}}));
  return write_file_durably(folder.result(), record.pretty());
}

}  // namespace shunter
