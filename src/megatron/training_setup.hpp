#pragma once

#include "megatron/gpus.hpp"

namespace shunter {

/// The halves of a transformer layer. A hybrid model's layer is one of them alone.
enum class BlockKind { attention, latent_attention, mamba, delta_net, mlp, experts };
inline constexpr std::size_t block_kinds = 6;

using LayerBlocks = std::vector<BlockKind>;

/// A model's sizes. They are doubles, so that no product of them overflows.
struct ModelShape {
  std::vector<LayerBlocks> layers;
  LayerBlocks prediction_blocks;  ///< of one depth of multi-token prediction
  double prediction_depths = 0;
  bool depths_share_weights = false;

  double hidden = 0, ffn = 0, heads = 0, query_groups = 0, head_size = 0;
  double vocabulary = 0, vocabulary_multiple = 1;  ///< padded to the multiple for each tensor-parallel rank
  bool vocabulary_is_padded = false;
  double learned_positions = 0;
  double q_rank = 0, kv_rank = 0, qk_size = 0, rope_size = 0, v_size = 0;
  double experts = 0, top_k = 0, expert_ffn = 0, shared_ffn = 0, expert_width = 0;
  double mamba_heads = 0, mamba_head_size = 0, mamba_state = 0, mamba_groups = 0;
  double delta_keys = 0, delta_values = 0, delta_value_heads = 0, delta_kernel = 0;
  bool gated = false, biases = false, qkv_bias = false, norm_bias = false, qk_norm = false, output_gate = false;
  bool tied_embeddings = false, delta_has_more_gates = false;
};

/// How the model and the batch are cut up among the ranks.
struct ParallelLayout {
  double world = 1, tp = 1, pp = 1, vpp = 1, cp = 1, ep = 1, etp = 1;
  double micro_batch = 1, global_batch = 1, sequence = 1;
  double micro_batches_per_round = 0;  ///< of the interleaved schedule; 0 for one for each stage
  bool sequence_parallel = false;
  double first_stage_layers = 0, last_stage_layers = 0;  ///< 0 for an even share
  bool embedding_is_a_layer = false, loss_is_a_layer = false;
  Strings explicit_stages{};  ///< in the letters of --pipeline-model-parallel-layout

  [[nodiscard]] double dp() const { return world / (tp * pp * cp); }
  [[nodiscard]] double micro_batches() const { return global_batch / (micro_batch * dp()); }

  /// A rank's tokens of one micro-batch, and those of them that it holds between blocks.
  [[nodiscard]] double tokens() const { return micro_batch * sequence / cp; }
  [[nodiscard]] double own_tokens() const { return sequence_parallel ? tokens() / tp : tokens(); }
};

/// What the data-parallel ranks divide among themselves. Each level includes those before it.
enum class StateSharding { none, optimizer, gradients, weights };

/// Bytes for one element of each kind of tensor, and what is done to need fewer of them.
struct MemoryOptions {
  MatrixPrecision precision = MatrixPrecision::bf16;
  double element = 2;       ///< a weight or an activation
  double matrix_input = 2;  ///< what a matrix product keeps for its backward pass
  double matrix_weight = 2;
  double gradient = 4, optimizer = 12, gradient_copy = 0;
  double logit_peak = 6, logit_kept = 4;

  StateSharding sharding = StateSharding::none;
  double optimizer_replicas = 1;
  bool keeps_scores = false, attention_dropout = false, hidden_dropout = false, builds_mask = false;
  bool fuses_activation = true, gathers_all_tokens = false, overlaps_experts = false;
  double expert_load = 1;

  double recomputed_layers = 0;  ///< of full recomputation: in each group, or else in each chunk
  bool recomputes_every_layer = false, distributes_checkpoints = false;
  Strings recomputed{}, offloaded{};  ///< Megatron's names of modules
  double offloaded_layers = 0;
};

/// All that the estimate reads of a configuration.
struct TrainingSetup {
  ModelShape model;
  ParallelLayout layout;
  MemoryOptions options;
  Strings notes;  ///< what was assumed or left out
};

/// Fails, naming the flag, if a size is missing or makes no sense.
Expected<TrainingSetup> read_training_setup(const MegatronArgs& args);

}  // namespace shunter
