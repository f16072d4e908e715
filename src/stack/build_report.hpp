#pragma once

#include "base/environment.hpp"
#include "base/json.hpp"
#include "machine/sysroot.hpp"

namespace shunter {

/// The node on which a build ran.
struct BuildHost {
  std::string name;
  std::string os;
  std::string arch;
  std::string cpu;
  std::string gpus;  ///< "4 x NVIDIA H100"
  std::string driver;
  std::string python;
  std::string easybuild;

  /// "host - OS, arch, CPU, GPUs, driver, Python, EasyBuild"
  [[nodiscard]] std::string line() const;
};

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

/// All but the name, the architecture, and what only `eb` can tell.
BuildHost read_build_host(const Sysroot& root);

/// Adds the versions in the output of `eb --version` and `eb --show-system-info`.
void add_easybuild_facts(std::string_view version_output, std::string_view system_info, BuildHost& host);

Json to_json(const BuildHost& host);
BuildHost build_host_from(const Json& json);
Json to_json(const BuildReport& report);
Expected<BuildReport> read_build_report(const std::string& path);

/// One for each cluster and kind of node. Where several reports have a file, the latest counts.
std::vector<BuildReport> merge_build_reports(std::vector<BuildReport> reports);

/// Without the values of variables whose names sound secret, and without the credentials and queries of URLs.
std::string without_secrets(std::string_view text, const Environment& env);

}  // namespace shunter
