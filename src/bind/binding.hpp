#pragma once

#include "bind/arguments.hpp"
#include "bind/identity.hpp"
#include "machine/sysroot.hpp"
#include "place/plan.hpp"

namespace shunter {

/// All that the wrapper will do for one rank.
struct Binding {
  Machine machine;
  std::optional<Identity> identity;
  int local_size = 1;
  RankPlan plan;
  bool sets_affinity = false;
  EnvChanges env;
  Strings warnings;
  Strings own_warnings;  ///< those that this rank prints; another rank of the node prints the rest
  Strings notes;

  void warn(std::string text, bool speak);
};

/// The options' word on the rank, else the launcher's.
Expected<std::optional<Identity>> identify(const BindArguments& arguments, const Environment& env);

/// Reads as much of the machine as this rank needs, and decides. It changes nothing.
Expected<Binding> decide_binding(const BindArguments& arguments, const std::optional<Identity>& identity,
                                 const Environment& env, const Sysroot& root);

/// Sets the affinity and the memory policy. What the kernel refuses becomes a warning, and the plan is
/// corrected to what is in force.
void apply_binding(Binding& binding);

/// The variables that a rank's devices call for, beyond gpurun's. `is_narrowed` says that gpurun or the launcher has
/// left the rank only its own.
void export_devices(const Request& request, bool is_narrowed, const Environment& env, Binding& binding);

Json to_json(const Binding& binding);

/// "rank 1 of 8 (srun): CPUs ..."
std::string summary(const Binding& binding);

}  // namespace shunter
