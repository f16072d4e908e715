#pragma once

#include "megatron/training_setup.hpp"

namespace shunter {

/// One rank of a pipeline stage at its fullest moment, in bytes.
struct StageMemory {
  int layers = 0;
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;      ///< with what the pass under way needs for a moment
  double flops_per_token = 0;  ///< of all the stage's ranks together

  [[nodiscard]] double total() const { return weights + gradients + optimizer + activations; }
};

/// What a training run needs. Memory is what PyTorch allocates: without its cache, the GPU context or NCCL's buffers.
struct MemoryEstimate {
  double parameters = 0;
  double active_parameters = 0;  ///< those that one token passes through
  double flops_per_step = 0;
  std::vector<StageMemory> stages;  ///< never empty
  Strings notes;                    ///< what was assumed or left out

  [[nodiscard]] std::size_t fullest_stage() const;
  [[nodiscard]] double peak_bytes() const { return stages[fullest_stage()].total(); }
};

/// The error's message completes "there is no estimate, because ...".
Expected<MemoryEstimate> estimate_memory(const MegatronArgs& args);
Expected<MemoryEstimate> estimate_memory(const TrainingSetup& setup);

/// "61.3 GiB"
std::string format_gib(double bytes);

}  // namespace shunter
