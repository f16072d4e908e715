#pragma once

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

/// All but the name, the architecture, and what only `eb` can tell.
BuildHost read_build_host(const Sysroot& root);

/// Adds the versions in the output of `eb --version` and `eb --show-system-info`.
void add_easybuild_facts(std::string_view version_output, std::string_view system_info, BuildHost& host);

Json to_json(const BuildHost& host);
BuildHost build_host_from(const Json& json);

}  // namespace shunter
