#pragma once

#include "machine/machine.hpp"

namespace shunter {

/// What `sinfo --noheader --format=` must be given for `SiteSurvey::sinfo`.
inline constexpr std::string_view sinfo_format = "%P|%G|%f";

/// What was found out about a site.
struct SiteSurvey {
  std::string name;
  std::optional<std::string> sinfo;  ///< none without Slurm
  std::string container_engine;
  Machine machine;  ///< the node that the survey ran on
};

/// A site file, with comments on what a person should check.
std::string draft_site(const SiteSurvey& survey);

}  // namespace shunter
