#pragma once

#include "base/environment.hpp"
#include "stack/tree.hpp"

// Driving `eb` and the module system.
namespace shunter {

/// Each file after those of the others that it needs, so that every build is that file's own.
std::vector<Easyconfig> in_build_order(const std::vector<Easyconfig>& files, const EasyconfigTree& tree);

/// The job file that runs a build once, and records its node in host.json of the run folder.
std::string build_job_text(const std::string& name, const std::string& shunter_path, const Strings& eb_command);

/// What eb's output tells of a build.
struct EasybuildOutput {
  bool was_installed = false;  ///< so nothing was built
  std::string module_file{};   ///< the last that it wrote
  std::string error{};
};

EasybuildOutput read_easybuild_output(std::string_view text);

/// The caller's variables after `module load` of this file, through Lmod or Environment Modules.
Expected<Environment> load_module(const std::string& module_file, const Environment& env);

}  // namespace shunter
