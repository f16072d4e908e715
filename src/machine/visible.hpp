#pragma once

#include <array>

#include "base/environment.hpp"
#include "machine/machine.hpp"

namespace shunter {

/// A device as a program will see it.
struct VisibleGpu {
  std::optional<std::size_t> gpu;  ///< in Machine::gpus; unknown for some MIG instances and UUIDs
  Vendor vendor = Vendor::nvidia;
  int index = 0;        ///< its number in the runtime, under the inherited variables
  std::string entry{};  ///< what selects it in its vendor's variable

  bool operator==(const VisibleGpu&) const = default;
};

struct Visibility {
  std::vector<VisibleGpu> gpus;
  Strings warnings;
};

inline constexpr std::array<std::string_view, 4> visibility_variables{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                                                      "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"};

/// The permitted GPUs, numbered from 0 as a cgroup leaves them, then filtered as each runtime reads its variables.
Visibility visible_gpus(const Machine& machine, const Environment& env);

/// Whether one of the variables names a single device, as it does when each rank was given its own.
bool names_one_device(const Environment& env);

/// Changes that leave a program exactly these devices. One variable is written for each vendor, and those
/// that would stack on it are removed.
EnvChanges expose_only(const std::vector<VisibleGpu>& chosen, const Visibility& inherited);

}  // namespace shunter
