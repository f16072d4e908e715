#pragma once

#include "megatron/training_setup.hpp"

namespace shunter {

/// What a piece of a model costs. Parameters and FLOPs are the whole piece's; bytes are one rank's, for a micro-batch.
struct BlockCost {
  double matrices = 0;    ///< parameters that tensor parallelism divides, and FP8 quantises
  double embeddings = 0;  ///< divided too, but never quantised
  double replicated = 0;  ///< on every tensor-parallel rank
  double experts = 0;     ///< of the routed experts
  double flops = 0;       ///< for one token, forward and backward, counted as Megatron's log does
  double kept = 0;        ///< from the forward pass until the backward pass
  double restored = 0;    ///< recomputed or fetched from the host when the backward pass gets there
  double working = 0;     ///< alive for a moment only

  [[nodiscard]] double parameters() const { return matrices + embeddings + replicated + experts; }

  /// Puts `times` of another piece after this one. They share their working memory.
  void append(const BlockCost& other, double times = 1);
};

BlockCost block_cost(BlockKind kind, const TrainingSetup& setup);
BlockCost embedding_cost(const TrainingSetup& setup);

/// The last norm, the logits and the loss, without the output weights.
BlockCost loss_cost(const TrainingSetup& setup);

/// What one depth of multi-token prediction has besides its blocks and its loss.
BlockCost prediction_cost(const TrainingSetup& setup);

double padded_vocabulary(const TrainingSetup& setup);

}  // namespace shunter
