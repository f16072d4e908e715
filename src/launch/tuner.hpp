#pragma once

#include "launch/context.hpp"

namespace shunter {

/// What a case's [tuner] table adds to its launch. All is empty for a case with none.
struct TunerSetup {
  std::map<std::string, std::string> variables;
  std::string plugin;
  std::string table_copy;  ///< in the run folder
  std::string table_bytes;
};

bool uses_tuner(const Case& resolved);

/// The plugin that was built with this shunter-bind.
std::string tuner_plugin_path(const std::string& wrapper);

Checked<TunerSetup> plan_tuner(const Case& resolved, const RunFolder& folder, const LaunchContext& context);

/// Of the tuners that the plugin would displace, and of rules that cannot apply in this job.
Strings tuner_warnings(const Case& resolved, const LaunchContext& context);

}  // namespace shunter
