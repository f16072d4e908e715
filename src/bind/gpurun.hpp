#pragma once

#include "place/request.hpp"

// AMD's gpurun: its flags and variables, its way of dealing GPUs, and what it exports.
namespace shunter {

struct Gpurun {
  enum class Masking { mutex, nomask, preset };

  bool strict_memory = false;
  bool local_memory = false;
  bool bind = true;
  NumaFrom numa_from = NumaFrom::gpu;
  std::optional<int> multi_devices;
  Masking masking = Masking::mutex;
  int bias = 0;
  std::string device_types;
  std::optional<int> verbosity;
  bool dry_run = false;
  bool show_topology = false;
  Strings warnings;
};

bool is_gpurun_flag(std::string_view word);
bool gpurun_flag_takes_value(std::string_view flag);
Strings gpurun_flag_names();
Expected<void> set_gpurun_flag(Gpurun& gpurun, std::string_view flag, std::string_view value);
Expected<void> read_gpurun_variables(Gpurun& gpurun, const Environment& env);

/// Sets the placement that the flags mean. An explicit --cpus or --mem stays.
Expected<void> translate_gpurun(Gpurun& gpurun, Placement& placement);

/// Deals the request's GPUs anew as gpurun does, and returns the variables to export for one rank.
/// `private_gpus` says that no other rank has the GPUs that this one sees.
Expected<EnvChanges> seat_as_gpurun(const Gpurun& gpurun, const Machine& machine, const Environment& env, int rank,
                                    bool private_gpus, Request& request);

/// The text of -topo.
std::string gpurun_topology(const Machine& machine, const Visibility& visibility, std::string_view huge_pages);
std::string gpurun_help();

}  // namespace shunter
