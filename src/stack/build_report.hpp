#pragma once

#include "base/environment.hpp"
#include "stack/build_host.hpp"

namespace shunter {

/// What became of one easyconfig.
struct BuildOutcome {
  std::string file;
  std::string digest;    ///< of its text, to tell whether two clusters built the same
  std::string status{};  ///< "success", "fail" or "not built"
  std::string reason{};
  std::string job{};  ///< what the job against its module measured
};

/// One `stack test`. It holds no variable and no command line.
struct BuildReport {
  std::string cluster;
  std::string time;  ///< UTC
  BuildHost host;
  std::vector<BuildOutcome> outcomes{};

  [[nodiscard]] std::size_t successes() const;
};

Json to_json(const BuildReport& report);
Expected<BuildReport> read_build_report(const std::string& path);

/// One for each cluster and kind of node. Where several reports have a file, the latest counts.
std::vector<BuildReport> merge_build_reports(std::vector<BuildReport> reports);

/// Without the values of variables whose names sound secret, and without the credentials and queries of URLs.
std::string without_secrets(std::string_view text, const Environment& env);

}  // namespace shunter
