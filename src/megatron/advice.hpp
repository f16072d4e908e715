#pragma once

#include "megatron/estimate.hpp"

namespace shunter {

/// The share of a GPU that allocated memory can count on. The rest goes to the context, NCCL and fragmentation.
inline constexpr double usable_gpu_share = 0.9;

/// Something that Megatron's checks accept and this GPU will not run.
struct HardwareWarning {
  std::string id;
  Strings flags;
  std::string message;
  std::string fix;
};

/// A precision that the GPU lacks, and memory that it lacks, if there is an estimate.
std::vector<HardwareWarning> hardware_warnings(const MegatronArgs& args, const GpuModel& gpu);

/// Whether a command line passes every check; with `one_connection`, under CUDA_DEVICE_MAX_CONNECTIONS=1.
using LayoutCheck = std::function<bool(const Strings& flags, bool one_connection)>;

struct SuggestedLayout {
  ParallelLayout layout;
  bool recomputes = false;
  bool needs_one_connection = false;
  Strings flags;         ///< the layout's own, in place of the user's flags for a layout
  Strings command_line;  ///< all the flags, as they were checked
  double peak_bytes = 0;
  double relative_time = 1;  ///< of a step, against the first; a rough guess
};

/// At most `limit` layouts of the same model, global batch and world size that fit and pass, the fastest first.
/// `flags` is the command line that gave `args`. It may have been rejected.
Expected<std::vector<SuggestedLayout>> suggest_layouts(const MegatronArgs& args, const Strings& flags,
                                                       const GpuModel& gpu, const LayoutCheck& passes,
                                                       std::size_t limit = 10);

}  // namespace shunter
