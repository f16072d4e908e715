#pragma once

#include "launch/context.hpp"

namespace shunter {

/// "pyxis", "edf" or "apptainer"; empty for a case that runs in no container.
std::string container_engine(const Case& resolved);

/// The absolute path of the case's image; empty unless it runs in one that is a file or a folder.
std::string image_path(const Case& resolved);

/// The folders and files of the host that the program can see, by their paths inside. The run folder, the wrapper
/// and the plugin are left out. Nothing for a case that runs in no container.
std::optional<Strings> paths_in_container(const Case& resolved);

/// Values meant for the image would break the host's srun or container engine. The wrapper sets them inside.
bool stays_off_host(std::string_view variable);

/// How a command gets into a case's container.
struct ContainerEntry {
  Strings srun_options;
  Strings prefix;      ///< goes before the command
  std::string edf;     ///< the text of the file that srun_options name
  Strings host_paths;  ///< must exist on every node
};

std::string edf_path(const RunFolder& folder);

/// The launch exports `variables` and `passed_by_name`; the values of the latter are secret or not known yet.
ContainerEntry plan_container(const Case& resolved, const RunFolder& folder, const LaunchContext& context,
                              const EnvChanges& variables, const Strings& passed_by_name);

void check_container(const Case& resolved, const RunFolder& folder, const LaunchContext& context, Errors& errors);

}  // namespace shunter
