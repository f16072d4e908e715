#pragma once

#include "base/environment.hpp"
#include "bind/gpurun.hpp"
#include "place/options.hpp"

namespace shunter {

/// The wrapper's command line.
struct BindArguments {
  Placement placement;
  bool placement_given = false;
  std::optional<Gpurun> gpurun;
  std::optional<int> local_rank;
  std::optional<int> local_size;
  std::string sysroot;
  bool dry_run = false;
  bool json = false;
  bool strict = false;
  int verbosity = 0;
  bool show_help = false;
  bool show_version = false;

  // What `shunter run` needs done for each rank, inside any container.
  bool unbound = false;
  bool expand = false;
  bool export_ranks = false;
  Strings set_env;
  Strings prepend_env;
  std::string record_dir;

  Strings command;
};

/// Options end at "--" or at the first word that is none.
Expected<BindArguments> parse_bind_arguments(Strings words, bool called_as_gpurun, const Environment& env);

/// The text of a file for --args-from: one argument a line, so that no launcher can alter any.
std::string arguments_file(const Strings& words);

std::string bind_help();

}  // namespace shunter
