#include "megatron/block_cost.hpp"

#include <algorithm>
#include <cmath>

namespace shunter {
namespace {

/// A multiplication and an addition, once forward and twice backward.
constexpr double flops_per_weight = 6;
constexpr double fp32 = 4;

/// Goes through a block as its forward pass does, listing the weights and the tensors that autograd saves.
class BlockWalk {
 public:
  explicit BlockWalk(const TrainingSetup& setup)
      : model_(setup.model),
        layout_(setup.layout),
        options_(setup.options),
        element_(options_.element),
        input_(options_.matrix_input),
        own_(layout_.own_tokens()),
        split_(layout_.tokens() / layout_.tp) {}

  BlockCost walk(BlockKind kind) {
    switch (kind) {
      case BlockKind::attention: attention(); break;
      case BlockKind::latent_attention: latent_attention(); break;
      case BlockKind::mamba: mamba(); break;
      case BlockKind::delta_net: delta_net(); break;
      case BlockKind::mlp: dense_mlp(); break;
      case BlockKind::experts: experts(); break;
    }
    if (options_.hidden_dropout) cost_.kept += own_ * model_.hidden;
    // The gradient of the residual stream, and the block's input gathered over the sequence.
    cost_.working += element_ * model_.hidden * (own_ + layout_.tokens());
    return cost_;
  }

 private:
  /// A saved tensor. It is not kept if one of the named modules is recomputed or offloaded.
  void save(double bytes, std::initializer_list<std::string_view> recomputed_by = {},
            std::string_view offloaded_by = {}) {
    const bool is_dropped = is_among(offloaded_by, options_.offloaded) ||
                            std::any_of(recomputed_by.begin(), recomputed_by.end(),
                                        [&](std::string_view name) { return is_among(name, options_.recomputed); });
    (is_dropped ? cost_.restored : cost_.kept) += bytes;
  }

  void matrix(double rows, double columns) {
    cost_.matrices += rows * columns;
    cost_.flops += flops_per_weight * rows * columns;
  }

  void replicated_matrix(double rows, double columns) {
    cost_.replicated += rows * columns;
    cost_.flops += flops_per_weight * rows * columns;
  }

  void norm(double width) { cost_.replicated += model_.norm_bias ? 2 * width : width; }

  /// A norm that is one module with the matrix after it: neither can be dropped without the other.
  void fused_input_norm(std::string_view module, std::string_view offloaded_by) {
    norm(model_.hidden);
    save(element_ * own_ * model_.hidden, {}, offloaded_by);
    save(input_ * own_ * model_.hidden, {module}, offloaded_by);
  }

  void output_matrix(double width) {
    matrix(width, model_.hidden);
    if (model_.biases) cost_.replicated += model_.hidden;
  }

  /// From queries, keys and values to the output matrix. The widths are those of all heads together.
  void attend(double queries, double keys, double values, double outputs, std::string_view made_by) {
    const double causal_half = layout_.sequence / 2;
    cost_.flops += flops_per_weight * causal_half * (queries + outputs);
    const double inputs = element_ * split_ * (queries + keys + values);
    if (options_.keeps_scores) {
      const double scores = split_ * layout_.sequence * model_.heads;
      const double repeated_for_groups = element_ * split_ * (queries + outputs - keys - values);
      const double per_score = options_.attention_dropout ? 2 * element_ + 1 : element_;
      save(per_score * scores + std::max(repeated_for_groups, 0.0), {"core_attn"}, "core_attn");
      cost_.working += 2 * element_ * scores;
    } else {
      save(fp32 * split_ * model_.heads, {"core_attn"}, "core_attn");
      cost_.working += inputs + fp32 * split_ * queries;
      // The fused kernel saves its output too; only a quantised copy is a second tensor.
      if (input_ != element_) save(element_ * split_ * outputs, {"core_attn"}, "attn_proj");
    }
    save(inputs, {made_by}, "core_attn");
    save(input_ * split_ * outputs, {}, "attn_proj");
    output_matrix(outputs);
  }

  void attention() {
    const double queries = model_.heads * model_.head_size;
    const double keys = model_.query_groups * model_.head_size;
    const double projected = (model_.output_gate ? 2 : 1) * queries + 2 * keys;
    fused_input_norm({}, "qkv_linear");
    matrix(model_.hidden, projected);
    if (model_.qkv_bias) cost_.matrices += projected;
    if (model_.qk_norm) {
      norm(2 * model_.head_size);
      save(element_ * split_ * (queries + keys));
    }
    if (model_.output_gate) save(2 * element_ * split_ * queries);
    attend(queries, keys, keys, queries, {});
  }

  void latent_attention() {
    const double queries = model_.heads * (model_.qk_size + model_.rope_size);
    const double values = model_.heads * model_.v_size;
    const double ranks = model_.q_rank + model_.kv_rank;
    norm(model_.hidden);
    save(element_ * own_ * model_.hidden, {}, "attn_norm");
    save(std::min(element_, 2 * input_) * own_ * model_.hidden, {"layernorm"}, "qkv_linear");
    replicated_matrix(model_.hidden, ranks + model_.rope_size);
    if (model_.qk_norm) norm(ranks);
    save(element_ * own_ * ranks, {}, "qkv_linear");
    if (model_.qk_norm) save(input_ * own_ * ranks, {"mla_up_proj"}, "qkv_linear");
    matrix(model_.q_rank > 0 ? model_.q_rank : model_.hidden, queries);
    matrix(model_.kv_rank, model_.heads * model_.qk_size + values);
    attend(queries, queries, values, values, "mla_up_proj");
  }

  /// A recurrent block: one wide projection, a short convolution over part of it, a scan, and a gated norm.
  void recurrent(double projected, double convolved, double inner, double state_size) {
    constexpr double tokens_per_saved_state = 128;
    fused_input_norm({}, {});
    matrix(model_.hidden, projected);
    cost_.matrices += 4 * convolved + inner;
    save(element_ * split_ * (projected + inner) + input_ * split_ * inner);
    output_matrix(inner);
    cost_.working +=
        split_ * (element_ * (projected + convolved) + 2 * fp32 * inner * state_size / tokens_per_saved_state);
  }

  void mamba() {
    const double inner = model_.mamba_heads * model_.mamba_head_size;
    const double convolved = inner + 2 * model_.mamba_groups * model_.mamba_state;
    recurrent(inner + convolved + model_.mamba_heads, convolved, inner, model_.mamba_state);
    save(element_ * split_ * inner);  // the norm's gate, made contiguous
    cost_.flops += flops_per_weight * 3.5 * inner * model_.mamba_state;
  }

  void delta_net() {
    const double keys = model_.delta_keys;
    const double values = model_.delta_values;
    const double head_size = values / model_.delta_value_heads;
    const double convolved = 2 * keys + values;
    const double gates = model_.delta_has_more_gates ? 2 * (keys + values) : values + 2 * model_.delta_value_heads;
    recurrent(convolved + gates, convolved, values, head_size);
    save(2 * element_ * split_ * convolved);  // the convolution's output, and the scan's normalised inputs
    cost_.flops += flops_per_weight * (model_.delta_kernel * convolved + 4 * values * head_size);
  }

  [[nodiscard]] double first_matrices() const { return model_.gated ? 2 : 1; }

  /// Bytes for each unit of an MLP's width that its activation function saves.
  [[nodiscard]] double activation_inputs() const {
    return element_ * (first_matrices() + (options_.fuses_activation ? 0 : 1));
  }

  void mlp(double width, std::initializer_list<std::string_view> recomputed_by) {
    matrix(model_.hidden, first_matrices() * width);
    if (model_.biases) cost_.matrices += first_matrices() * width;
    output_matrix(width);
    save((activation_inputs() + input_) * split_ * width, recomputed_by);
    cost_.working += element_ * first_matrices() * split_ * width;
  }

  void dense_mlp() {
    fused_input_norm("mlp", {});
    mlp(model_.ffn, {"mlp"});
  }

  void experts() {
    const double width = model_.expert_width;
    norm(model_.hidden);
    save(element_ * own_ * model_.hidden, {}, "mlp_norm");
    save(element_ * own_ * model_.hidden, {"layernorm"});
    cost_.replicated += model_.hidden * model_.experts;
    save(3 * fp32 * own_ * model_.experts, {"moe"});  // the router's logits, scores and probabilities
    if (model_.shared_ffn > 0) mlp(model_.shared_ffn, {"moe", "shared_experts"});
    if (width != model_.hidden) {
      replicated_matrix(2 * model_.hidden, width);
      save(input_ * own_ * width, {"moe"});
    }

    const double one_expert = (first_matrices() + 1) * width * model_.expert_ffn;
    const double its_biases = model_.biases ? first_matrices() * model_.expert_ffn + width : 0;
    cost_.experts += model_.experts * (one_expert + its_biases);
    cost_.flops += flops_per_weight * model_.top_k * one_expert;

    // A rank receives as many tokens as it sends. Those that share an expert each see all of its tokens.
    const double routed = own_ * model_.top_k * options_.expert_load;
    const double received = routed * layout_.etp * width;
    const bool offloads_all = is_among("fused_group_mlp", options_.offloaded);
    save(input_ * received, {"moe"}, offloads_all ? "fused_group_mlp" : "expert_fc1");
    save(activation_inputs() * routed * model_.expert_ffn, {"moe"}, offloads_all ? "fused_group_mlp" : "moe_act");
    save(input_ * routed * model_.expert_ffn, {"moe", "moe_act"}, "fused_group_mlp");
    cost_.working += element_ * (2 * received + first_matrices() * routed * model_.expert_ffn);
    if (options_.gathers_all_tokens) cost_.working += element_ * own_ * layout_.ep * layout_.etp * width;
  }

  const ModelShape& model_;
  const ParallelLayout& layout_;
  const MemoryOptions& options_;
  double element_;
  double input_;
  double own_;    ///< tokens of a tensor that is as wide on every rank
  double split_;  ///< tokens over the tensor-parallel size, for a tensor whose width is divided
  BlockCost cost_;
};

double norm_parameters(const ModelShape& model) { return model.hidden * (model.norm_bias ? 2 : 1); }

double stream_bytes(const TrainingSetup& setup) {
  return setup.options.element * setup.layout.own_tokens() * setup.model.hidden;
}

}  // namespace

void BlockCost::append(const BlockCost& other, double times) {
  if (times <= 0) return;
  matrices += times * other.matrices;
  embeddings += times * other.embeddings;
  replicated += times * other.replicated;
  experts += times * other.experts;
  flops += times * other.flops;
  kept += times * other.kept;
  restored = std::max(restored, other.restored);
  working = std::max(working, other.working);
}

BlockCost block_cost(BlockKind kind, const TrainingSetup& setup) { return BlockWalk(setup).walk(kind); }

double padded_vocabulary(const TrainingSetup& setup) {
  const double multiple = setup.model.vocabulary_is_padded ? 1 : setup.model.vocabulary_multiple * setup.layout.tp;
  return std::ceil(setup.model.vocabulary / multiple) * multiple;
}

BlockCost embedding_cost(const TrainingSetup& setup) {
  BlockCost cost;
  cost.embeddings = padded_vocabulary(setup) * setup.model.hidden;
  cost.replicated = setup.model.learned_positions * setup.model.hidden;
  if (setup.options.hidden_dropout) cost.kept = setup.layout.own_tokens() * setup.model.hidden;
  return cost;
}

BlockCost loss_cost(const TrainingSetup& setup) {
  const MemoryOptions& options = setup.options;
  const double columns = padded_vocabulary(setup) / setup.layout.tp;
  const double logits = setup.layout.tokens() * columns;
  BlockCost cost;
  cost.replicated = norm_parameters(setup.model);
  cost.flops = flops_per_weight * padded_vocabulary(setup) * setup.model.hidden;
  cost.kept = 2 * stream_bytes(setup) + options.logit_kept * logits;
  const double with_weight_gradient = options.element * (logits + columns * setup.model.hidden);
  cost.working = std::max(options.logit_peak * logits, with_weight_gradient) - options.logit_kept * logits;
  return cost;
}

BlockCost prediction_cost(const TrainingSetup& setup) {
  BlockCost cost;
  cost.matrices = 2 * setup.model.hidden * setup.model.hidden;
  cost.replicated = 2 * norm_parameters(setup.model);
  cost.flops = flops_per_weight * cost.matrices;
  cost.kept = 4 * stream_bytes(setup);  // the inputs of two norms, and their outputs side by side
  return cost;
}

}  // namespace shunter
