#include "megatron/training_setup.hpp"

#include <algorithm>
#include <cmath>

#include "megatron/layer_pattern.hpp"

namespace shunter {
namespace {

/// Reads sizes and remembers the first that cannot be one.
class Sizes {
 public:
  explicit Sizes(const MegatronArgs& args) : args_(args) {}

  double required(std::string_view dest, double otherwise = 0) { return at_least(1, dest, otherwise); }
  double optional(std::string_view dest) { return at_least(0, dest, 0); }

  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  double at_least(double least, std::string_view dest, double otherwise) {
    constexpr double largest = 1e18;
    const double size = args_.number(dest, otherwise);
    if (size >= least && size <= largest) return size;
    if (fault_.empty()) {
      fault_ = fmt::format("--{} is {}", replace_all(dest, "_", "-"),
                           args_[dest].is_numeric() ? format_number(size) : "not given");
    }
    return 1;
  }

  const MegatronArgs& args_;
  std::string fault_;
};

Strings texts_of(const Json& list) {
  Strings texts;
  for (const auto& item : list.items()) texts.push_back(item.text());
  return texts;
}

/// Of "bf16" as of "torch.bfloat16".
double bytes_of_type(std::string_view type, double otherwise) {
  if (contains(type, "32")) return 4;
  if (contains(type, "16")) return 2;
  return contains(type, "8") ? 1 : otherwise;
}

std::string hybrid_pattern(const MegatronArgs& args) {
  const std::string pattern = args.text("hybrid_layer_pattern");
  return pattern.empty() ? args.text("hybrid_override_pattern") : pattern;
}

BlockKind hybrid_block(char symbol) {
  switch (symbol) {
    case 'M': return BlockKind::mamba;
    case 'G': return BlockKind::delta_net;
    case '+':
    case 'D': return BlockKind::latent_attention;
    case '-': return BlockKind::mlp;
    case 'E': return BlockKind::experts;
    default: return BlockKind::attention;
  }
}

/// "M*|M-/*E": the layers, cut into stages, then those of each prediction depth.
void read_hybrid_layers(std::string_view pattern, ModelShape& model, ParallelLayout& layout) {
  const auto parts = split(pattern, '/');
  for (const auto stage : split(parts.front(), '|')) {
    for (const char symbol : stage) model.layers.push_back({hybrid_block(symbol)});
    if (contains(pattern, "|")) layout.explicit_stages.emplace_back(stage.size(), 't');
  }
  model.prediction_depths = static_cast<double>(parts.size() - 1);
  if (parts.size() > 1) {
    for (const char symbol : parts[1]) model.prediction_blocks.push_back(hybrid_block(symbol));
  }
}

void read_transformer_layers(const MegatronArgs& args, std::size_t count, ModelShape& model) {
  const auto every = [&](std::string_view dest) { return std::max(1.0, args.number(dest)); };
  const auto with_experts = layer_switches(args["moe_layer_freq"]);
  const auto with_delta_net = layer_switches(args["linear_attention_freq"]);
  const double expert_period = every("moe_layer_freq");
  const double attention_period = every("linear_attention_freq");
  const std::string variant = args.text("experimental_attention_variant");
  const bool mixes_attention = !variant.empty() && variant != "dsa";
  const BlockKind attention = args.flag("multi_latent_attention") ? BlockKind::latent_attention : BlockKind::attention;
  for (std::size_t i = 0; i < count; ++i) {
    const auto place = static_cast<double>(i);
    const bool is_sparse = i < with_experts.size() ? with_experts[i] : std::fmod(place, expert_period) == 0;
    const bool is_linear = i < with_delta_net.size() ? with_delta_net[i] : std::fmod(place + 1, attention_period) != 0;
    model.layers.push_back({mixes_attention && is_linear ? BlockKind::delta_net : attention,
                            model.experts > 0 && is_sparse ? BlockKind::experts : BlockKind::mlp});
  }
  model.prediction_blocks = model.layers.back();
}

void read_vocabulary(const MegatronArgs& args, Sizes& sizes, TrainingSetup& setup) {
  ModelShape& model = setup.model;
  model.vocabulary = sizes.optional("padded_vocab_size");
  model.vocabulary_is_padded = model.vocabulary > 0;
  model.vocabulary_multiple = sizes.required("make_vocab_size_divisible_by", 128);
  if (model.vocabulary == 0) model.vocabulary = sizes.optional("vocab_size");
  if (model.vocabulary > 0) return;

  constexpr double gpt2 = 50257, llama2 = 32000, usual_today = 131072;
  const std::string tokenizer = args.text("tokenizer_type");
  const bool is_sentencepiece = contains(tokenizer, "Llama2") || contains(tokenizer, "SentencePiece");
  model.vocabulary = is_sentencepiece ? llama2 : usual_today;
  if (tokenizer.empty() || contains(tokenizer, "GPT2")) model.vocabulary = gpt2;
  setup.notes.push_back(fmt::format("A vocabulary of {} tokens is assumed; --vocab-size gives the tokenizer's own.",
                                    format_number(model.vocabulary)));
}

void read_widths(const MegatronArgs& args, Sizes& sizes, ModelShape& model) {
  model.hidden = sizes.required("hidden_size");
  model.heads = sizes.required("num_attention_heads");
  model.query_groups = args.flag("group_query_attention") ? sizes.required("num_query_groups", 1) : model.heads;
  model.head_size = sizes.required("kv_channels", std::floor(model.hidden / model.heads));
  model.gated = args.flag("swiglu") || args.flag("quick_geglu") || args.flag("gated_linear_unit");
  model.ffn = sizes.required("ffn_hidden_size", 4 * model.hidden);
  if (args.text("position_embedding_type") == "learned_absolute")
    model.learned_positions = sizes.optional("max_position_embeddings");
  model.biases = args.flag("add_bias_linear");
  model.qkv_bias = model.biases || args.flag("add_qkv_bias");
  model.norm_bias = args.text("normalization") != "RMSNorm";
  model.qk_norm = args.flag("qk_layernorm");
  model.output_gate = args.flag("attention_output_gate");
  model.tied_embeddings = !args.flag("untie_embeddings_and_output_weights");
  model.prediction_depths = sizes.optional("mtp_num_layers");
  model.depths_share_weights = args.flag("mtp_use_repeated_layer");

  model.q_rank = sizes.optional("q_lora_rank");
  model.kv_rank = sizes.optional("kv_lora_rank");
  model.qk_size = sizes.optional("qk_head_dim");
  model.rope_size = sizes.optional("qk_pos_emb_head_dim");
  model.v_size = sizes.optional("v_head_dim");

  model.experts = sizes.optional("num_experts");
  model.top_k = model.experts > 0 ? sizes.required("moe_router_topk", 2) : 0;
  model.expert_ffn = sizes.required("moe_ffn_hidden_size", model.ffn);
  model.shared_ffn = sizes.optional("moe_shared_expert_intermediate_size");
  model.expert_width = sizes.required("moe_latent_size", model.hidden);

  model.mamba_head_size = sizes.required("mamba_head_dim", 64);
  model.mamba_heads = sizes.required("mamba_num_heads", std::ceil(2 * model.hidden / model.mamba_head_size));
  model.mamba_state = sizes.required("mamba_state_dim", 128);
  model.mamba_groups = sizes.required("mamba_num_groups", 8);
  model.delta_keys = sizes.required("linear_key_head_dim", 128) * sizes.required("linear_num_key_heads", 16);
  model.delta_value_heads = sizes.required("linear_num_value_heads", 32);
  model.delta_values = sizes.required("linear_value_head_dim", 128) * model.delta_value_heads;
  model.delta_kernel = sizes.required("linear_conv_kernel_dim", 4);
  model.delta_has_more_gates = args.text("experimental_attention_variant") == "gdn2";
}

ParallelLayout read_layout(const MegatronArgs& args, Sizes& sizes) {
  ParallelLayout layout;
  layout.tp = sizes.required("tensor_model_parallel_size", 1);
  layout.pp = sizes.required("pipeline_model_parallel_size", 1);
  layout.vpp = sizes.required("virtual_pipeline_model_parallel_size", 1);
  layout.cp = sizes.required("context_parallel_size", 1);
  layout.ep = sizes.required("expert_model_parallel_size", 1);
  layout.etp = sizes.required("expert_tensor_parallel_size", layout.tp);
  const double replica = layout.tp * layout.pp * layout.cp;
  layout.world = sizes.required("world_size", replica * std::max(1.0, args.number("data_parallel_size")));
  layout.sequence = sizes.required("seq_length", args.number("encoder_seq_length"));
  layout.micro_batch = sizes.required("micro_batch_size");
  layout.global_batch = sizes.required("global_batch_size", std::max(1.0, layout.micro_batch * layout.dp()));
  layout.micro_batches_per_round = sizes.optional("microbatch_group_size_per_vp_stage");
  layout.sequence_parallel = args.flag("sequence_parallel");
  layout.first_stage_layers = sizes.optional("decoder_first_pipeline_num_layers");
  layout.last_stage_layers = sizes.optional("decoder_last_pipeline_num_layers");
  layout.embedding_is_a_layer = args.flag("account_for_embedding_in_pipeline_split");
  layout.loss_is_a_layer = args.flag("account_for_loss_in_pipeline_split");
  layout.explicit_stages = layout_stages(args["pipeline_model_parallel_layout"]);
  return layout;
}

void read_precision(const MegatronArgs& args, MemoryOptions& options) {
  options.precision = matrix_precision(args);
  options.element = args.flag("bf16") || args.flag("fp16") ? 2 : 4;
  options.matrix_input = options.matrix_weight = options.element;
  if (options.precision == MatrixPrecision::fp8 || options.precision == MatrixPrecision::fp4) {
    // FP4 has a byte of scale for sixteen values. A quantised weight is kept by rows and by columns.
    options.matrix_input = options.precision == MatrixPrecision::fp8 ? 1 : 0.5 + 1.0 / 16;
    const bool is_only_quantised = args.flag("fp8_param_gather") || args.flag("fp4_param_gather");
    options.matrix_weight = 2 * options.matrix_input + (is_only_quantised ? 0 : options.element);
  }
  const bool bf16_gradients = args.flag("grad_reduce_in_bf16") || bytes_of_type(args.text("main_grads_dtype"), 4) == 2;
  const bool fp32_gradients = args.flag("accumulate_allreduce_grads_in_fp32") || (args.flag("bf16") && !bf16_gradients);
  options.gradient = fp32_gradients ? 4 : options.element;

  // The loss keeps the softmax in FP32, beside the logits or their gradient. The compiled loss makes it out of place,
  // and Transformer Engine's works in the logits themselves.
  options.logit_peak = options.element + 4;
  if (!args.flag("cross_entropy_loss_fusion")) return;
  options.logit_peak += 4;
  if (args.text("cross_entropy_fusion_impl") == "te") options.logit_peak = options.logit_kept = options.element;
}

void read_optimizer(const MegatronArgs& args, MemoryOptions& options) {
  const std::string name = args.text("optimizer");
  const bool has_one_moment = name == "sgd" || name == "lion" || name == "muon" || name == "dist_muon";
  double master = options.element == 4 ? 0 : 4;
  double moments = has_one_moment ? 4 : 8;
  options.gradient_copy = options.gradient == 4 ? 0 : 4;
  if (args.flag("use_precision_aware_optimizer")) {
    // An FP32 master of a BF16 weight needs only the sixteen bits that the weight lacks.
    const bool keeps_remainder = args.flag("bf16") && !args.flag("fp8_param_gather");
    master = keeps_remainder ? 2 : bytes_of_type(args.text("main_params_dtype"), 4);
    moments = bytes_of_type(args.text("exp_avg_dtype"), 4) + bytes_of_type(args.text("exp_avg_sq_dtype"), 4);
    options.gradient_copy = 0;
  }
  const double on_host = args.flag("optimizer_cpu_offload") ? args.number("optimizer_offload_fraction", 1) : 0;
  options.optimizer = (master + moments) * (on_host > 0 ? 1 - std::min(on_host, 1.0) : 1);

  if (args.flag("use_distributed_optimizer") || args.flag("use_layer_wise_distributed_optimizer"))
    options.sharding = StateSharding::optimizer;
  if (args.flag("use_torch_fsdp2")) options.sharding = StateSharding::weights;
  if (args.flag("use_megatron_fsdp")) {
    const std::string strategy = args.text("data_parallel_sharding_strategy");
    options.sharding = StateSharding::weights;
    if (strategy == "no_shard") options.sharding = StateSharding::none;
    if (strategy == "optim") options.sharding = StateSharding::optimizer;
    if (strategy == "optim_grads") options.sharding = StateSharding::gradients;
  }
}

void read_activation_options(const MegatronArgs& args, Sizes& sizes, MemoryOptions& options) {
  const std::string backend = lower(args.text("attention_backend"));
  options.keeps_scores = backend.ends_with("unfused") || backend.ends_with("local") ||
                         args.text("transformer_impl") == "local" || options.element == 4;
  options.attention_dropout = args.number("attention_dropout") > 0;
  options.hidden_dropout = args.number("hidden_dropout") > 0;
  options.builds_mask = args.flag("create_attention_mask_in_dataloader");
  options.fuses_activation = !args.flag("swiglu") || args["bias_swiglu_fusion"] != Json(false);
  options.gathers_all_tokens = args.text("moe_token_dispatcher_type") == "allgather";
  options.overlaps_experts = args.flag("overlap_moe_expert_parallel_comm");
  if (args.flag("moe_pad_expert_input_to_capacity"))
    options.expert_load = std::max(sizes.optional("moe_expert_capacity_factor"), 1.0);

  const std::string granularity = args.text("recompute_granularity");
  if (granularity == "full") {
    options.recomputed_layers = sizes.required("recompute_num_layers", 1);
    options.recomputes_every_layer = args.text("recompute_method") != "block";
    options.distributes_checkpoints = args.flag("distribute_saved_activations");
  } else if (granularity == "selective" || args.flag("recompute_activations")) {
    options.recomputed = texts_of(args["recompute_modules"]);
    if (args["recompute_modules"].is_null()) options.recomputed = {"core_attn"};
  }
  if (args.flag("moe_layer_recompute")) options.recomputed.emplace_back("moe");
  if (args.flag("fine_grained_activation_offloading")) options.offloaded = texts_of(args["offload_modules"]);
  options.offloaded_layers = sizes.optional("cpu_offloading_num_layers");
}

void note_what_is_left_out(const MegatronArgs& args, TrainingSetup& setup) {
  if (setup.model.experts > 0) setup.notes.emplace_back("Tokens are taken to be spread evenly over the experts.");
  Strings parts;
  const std::string graphs = args.text("cuda_graph_impl");
  if (!graphs.empty() && graphs != "none") parts.emplace_back("the memory pools of CUDA graphs");
  if (args.flag("tp_comm_overlap")) parts.emplace_back("the buffers of --tp-comm-overlap");
  if (args.number("tensor_parallel_num_weight_shards") > setup.layout.tp) parts.emplace_back("further weight shards");
  if (args.text("experimental_attention_variant") == "dsa") parts.emplace_back("the indexer of sparse attention");
  if (args.flag("enable_mhc_connections")) parts.emplace_back("hyper-connections");
  if (args.text("optimizer") == "soap") parts.emplace_back("SOAP's preconditioners");
  if (!parts.empty()) setup.notes.push_back(fmt::format("Not modelled: {}.", join(parts, ", ")));
}

}  // namespace

Expected<TrainingSetup> read_training_setup(const MegatronArgs& args) {
  Sizes sizes(args);
  TrainingSetup setup;
  const std::string pattern = hybrid_pattern(args);
  const double layers = pattern.empty() ? sizes.required("num_layers", args.number("encoder_num_layers"))
                                        : static_cast<double>(pattern.size());
  read_widths(args, sizes, setup.model);
  read_vocabulary(args, sizes, setup);
  setup.layout = read_layout(args, sizes);
  read_precision(args, setup.options);
  read_optimizer(args, setup.options);
  read_activation_options(args, sizes, setup.options);
  if (args.text("outer_dp_sharding_strategy") != "optim")
    setup.options.optimizer_replicas = sizes.required("num_distributed_optimizer_instances", 1);
  if (!sizes.fault().empty()) return fail(sizes.fault());
  if (layers > most_modelled_layers) return fail(fmt::format("there are more than {} layers", most_modelled_layers));

  if (pattern.empty()) {
    read_transformer_layers(args, static_cast<std::size_t>(layers), setup.model);
  } else {
    read_hybrid_layers(pattern, setup.model, setup.layout);
  }
  note_what_is_left_out(args, setup);
  return setup;
}

}  // namespace shunter
