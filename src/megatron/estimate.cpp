#include "megatron/estimate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "megatron/block_cost.hpp"

namespace shunter {
namespace {

constexpr int most_chunks = 1024;

/// The layers that a rank runs in one go: its stage, or one of its virtual stages.
struct Chunk {
  std::size_t layers = 0;
  double prediction_depths = 0;
  BlockCost cost{};
  double loss_kept = 0;  ///< the part of cost.kept that is gone when the backward pass reaches the layers
  double loss_working = 0;
};

/// In the order of the model: chunk i runs on stage i modulo the number of stages.
Expected<std::vector<Chunk>> cut_into_chunks(const TrainingSetup& setup) {
  const ParallelLayout& layout = setup.layout;
  const double count =
      layout.explicit_stages.empty() ? layout.pp * layout.vpp : static_cast<double>(layout.explicit_stages.size());
  if (count > most_chunks) return fail(fmt::format("there are more than {} pipeline stages", most_chunks));
  const auto layers = static_cast<double>(setup.model.layers.size());
  const auto uneven = [] { return fail("the layers do not divide among the pipeline stages"); };
  if (std::fmod(count, layout.pp) != 0) return uneven();

  const bool has_first = layout.first_stage_layers > 0;
  const bool has_last = layout.last_stage_layers > 0;
  const double other_stages = layout.pp - (has_first ? 1 : 0) - (has_last ? 1 : 0);
  const double embedding = layout.embedding_is_a_layer ? 1 : 0;
  const double loss = layout.loss_is_a_layer ? 1 : 0;
  const double share =
      (layers + embedding + loss - layout.first_stage_layers - layout.last_stage_layers) / std::max(other_stages, 1.0);

  std::vector<Chunk> chunks(static_cast<std::size_t>(count));
  double placed = 0;
  double placed_depths = 0;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const double stage = std::fmod(static_cast<double>(i), layout.pp);
    double size = has_first && stage == 0 ? layout.first_stage_layers : share;
    if (has_last && stage == layout.pp - 1) size = layout.last_stage_layers;
    size = size / layout.vpp - (i == 0 ? embedding : 0) - (i + 1 == chunks.size() ? loss : 0);
    if (!layout.explicit_stages.empty()) {
      const std::string& letters = layout.explicit_stages[i];
      size = static_cast<double>(std::count(letters.begin(), letters.end(), 't'));
      chunks[i].prediction_depths = static_cast<double>(std::count(letters.begin(), letters.end(), 'm'));
    }
    if (size < 0 || size > layers || size != std::floor(size)) return uneven();
    chunks[i].layers = static_cast<std::size_t>(size);
    placed += size;
    placed_depths += chunks[i].prediction_depths;
  }
  if (placed != layers) return uneven();
  if (placed_depths == 0) chunks.back().prediction_depths = setup.model.prediction_depths;
  return chunks;
}

class Estimator {
 public:
  Estimator(const TrainingSetup& setup, std::vector<Chunk> chunks)
      : setup_(setup),
        layout_(setup.layout),
        options_(setup.options),
        chunks_(std::move(chunks)),
        stages_(static_cast<std::size_t>(layout_.pp)),
        embedding_(embedding_cost(setup)),
        loss_(loss_cost(setup)),
        stream_(options_.element * layout_.own_tokens() * setup.model.hidden) {
    for (std::size_t kind = 0; kind < block_kinds; ++kind)
      blocks_.at(kind) = block_cost(static_cast<BlockKind>(kind), setup);
  }

  MemoryEstimate estimate() {
    BlockCost whole;
    std::size_t next_layer = 0;
    for (Chunk& chunk : chunks_) {
      add_layers(chunk, next_layer);
      add_ends(chunk);
      next_layer += chunk.layers;
      whole.append(chunk.cost);
    }
    const ModelShape& model = setup_.model;
    MemoryEstimate result;
    result.parameters = whole.parameters() - embedding_copies_ * embedding_.embeddings;
    const double idle_share = model.experts > 0 ? std::max(0.0, 1 - model.top_k / model.experts) : 0;
    result.active_parameters = result.parameters - idle_share * whole.experts;
    result.flops_per_step = whole.flops * layout_.global_batch * layout_.sequence;
    for (std::size_t stage = 0; stage < stages_; ++stage) result.stages.push_back(stage_memory(stage));
    result.notes = setup_.notes;
    return result;
  }

 private:
  [[nodiscard]] BlockCost layer_cost(const LayerBlocks& blocks) const {
    BlockCost cost;
    for (const BlockKind kind : blocks) cost.append(blocks_.at(static_cast<std::size_t>(kind)));
    return cost;
  }

  /// Leaves a layer only its share of a checkpoint, which `group` layers have together.
  void recompute(BlockCost& layer, double group) const {
    layer.restored += layer.kept * group;
    layer.kept = stream_ / group / (options_.distributes_checkpoints ? layout_.tp : 1);
  }

  void add_layers(Chunk& chunk, std::size_t first) {
    for (std::size_t i = 0; i < chunk.layers; ++i) {
      BlockCost layer = layer_cost(setup_.model.layers[first + i]);
      const auto place = static_cast<double>(i);
      if (options_.recomputes_every_layer) {
        recompute(layer, std::min(options_.recomputed_layers, static_cast<double>(chunk.layers)));
      } else if (place < options_.recomputed_layers) {
        recompute(layer, 1);
      } else if (place < options_.offloaded_layers) {
        layer.restored += std::exchange(layer.kept, 0);
      }
      chunk.cost.append(layer);
      if (on_rank(layer) > on_rank(largest_layer_)) largest_layer_ = layer;
    }
    if (stages_ > 1) chunk.cost.kept += stream_;  // what it received or sent
  }

  /// The embedding, the prediction depths and the loss, for a chunk that has them.
  void add_ends(Chunk& chunk) {
    const auto index = static_cast<std::size_t>(&chunk - chunks_.data());
    const bool is_last = index + 1 == chunks_.size();
    const BlockCost table{.embeddings = embedding_.embeddings};
    if (index == 0) chunk.cost.append(embedding_);
    if (is_last && !setup_.model.tied_embeddings) chunk.cost.append(table);
    if (index > 0 && (chunk.prediction_depths > 0 || (is_last && setup_.model.tied_embeddings))) {
      chunk.cost.append(table);
      ++embedding_copies_;
    }
    if (chunk.prediction_depths > 0) {
      BlockCost depth = layer_cost(setup_.model.prediction_blocks);
      depth.append(prediction_cost(setup_));
      if (options_.recomputes_every_layer) recompute(depth, 1);
      chunk.cost.append(depth);
      if (setup_.model.depths_share_weights) depth = {.flops = depth.flops, .kept = depth.kept};
      chunk.cost.append(depth, chunk.prediction_depths - 1);
    }
    if (!is_last) return;
    const double losses = 1 + setup_.model.prediction_depths;
    chunk.cost.append({.replicated = loss_.replicated, .flops = loss_.flops, .kept = loss_.kept}, losses);
    chunk.loss_kept = losses * loss_.kept;
    chunk.loss_working = loss_.working;
  }

  [[nodiscard]] double dense_on_rank(const BlockCost& cost) const {
    return (cost.matrices + cost.embeddings) / layout_.tp + cost.replicated;
  }
  [[nodiscard]] double experts_on_rank(const BlockCost& cost) const { return cost.experts / layout_.ep / layout_.etp; }
  [[nodiscard]] double on_rank(const BlockCost& cost) const { return dense_on_rank(cost) + experts_on_rank(cost); }

  /// A rank's parameters when those who hold the same ones divide them. Fewer ranks hold the same expert.
  [[nodiscard]] double shard_of(const BlockCost& cost) const {
    const double ranks = layout_.world / layout_.pp / options_.optimizer_replicas;
    return dense_on_rank(cost) / std::max(1.0, ranks / layout_.tp) +
           experts_on_rank(cost) / std::max(1.0, ranks / (layout_.ep * layout_.etp));
  }

  /// The parameters for which a rank holds the state that is sharded from `level` on.
  [[nodiscard]] double held(const BlockCost& cost, StateSharding level) const {
    if (options_.sharding < level) return on_rank(cost);
    if (level == StateSharding::optimizer) return shard_of(cost);
    // FSDP has two layers whole at a time, the one in use and the next, and the embeddings throughout.
    const double whole = 2 * on_rank(largest_layer_) + cost.embeddings / layout_.tp;
    return shard_of(cost) + std::min(whole, on_rank(cost));
  }

  /// Plays a stage's one-forward-one-backward schedule until it repeats, and returns the most that was alive.
  [[nodiscard]] double peak_activations(std::size_t stage) const {
    const std::size_t own_chunks = chunks_.size() / stages_;
    const std::size_t later_stages = stages_ - stage - 1;
    const double micro_batches = std::clamp(layout_.micro_batches(), 1.0, 16 * layout_.pp);
    const double wanted_round = layout_.micro_batches_per_round > 0 ? layout_.micro_batches_per_round : layout_.pp;
    const auto round = own_chunks == 1 ? 1 : static_cast<std::size_t>(std::clamp(wanted_round, 1.0, micro_batches));
    const std::size_t passes = static_cast<std::size_t>(micro_batches) * own_chunks;
    const std::size_t interleaved = 2 * later_stages + (own_chunks - 1) * round + (options_.overlaps_experts ? 1 : 0);
    const std::size_t warm_up = std::min(own_chunks == 1 ? later_stages : interleaved, passes - 1);

    double alive = 0;
    double peak = 0;
    for (std::size_t pass = 0; pass < std::min(passes, warm_up + round * own_chunks); ++pass) {
      const Chunk& forward = chunks_[(pass / round) % own_chunks * stages_ + stage];
      alive += forward.cost.kept;
      peak = std::max(peak, alive + forward.loss_working);
      if (pass < warm_up) continue;
      const Chunk& backward = chunks_[(own_chunks - 1 - (pass - warm_up) / round % own_chunks) * stages_ + stage];
      peak = std::max(peak, alive - backward.loss_kept + backward.cost.restored + backward.cost.working);
      alive -= backward.cost.kept;
    }
    const double mask = options_.builds_mask ? layout_.tokens() * layout_.sequence : 0;
    return peak + mask;
  }

  [[nodiscard]] StageMemory stage_memory(std::size_t stage) const {
    StageMemory memory;
    BlockCost cost;
    for (std::size_t i = stage; i < chunks_.size(); i += stages_) {
      cost.append(chunks_[i].cost);
      memory.layers += static_cast<int>(chunks_[i].layers);
    }
    const double quantised_share = (cost.matrices / layout_.tp + experts_on_rank(cost)) / std::max(1.0, on_rank(cost));
    const double weight = options_.element + quantised_share * (options_.matrix_weight - options_.element);
    const double optimized = held(cost, StateSharding::optimizer);
    memory.flops_per_token = cost.flops;
    memory.weights = std::round(weight * held(cost, StateSharding::weights));
    memory.gradients = std::round(options_.gradient * held(cost, StateSharding::gradients));
    memory.optimizer = std::round(options_.optimizer * optimized);
    memory.activations = std::round(peak_activations(stage));

    // The optimizer's step widens 16-bit gradients, after the activations are gone.
    if (const double copy = std::round(options_.gradient_copy * optimized); copy > memory.activations) {
      memory.gradients += copy;
      memory.activations = 0;
    }
    return memory;
  }

  const TrainingSetup& setup_;
  const ParallelLayout& layout_;
  const MemoryOptions& options_;
  std::vector<Chunk> chunks_;
  std::size_t stages_;
  BlockCost embedding_;
  BlockCost loss_;
  double stream_;  ///< bytes of what passes from layer to layer
  std::array<BlockCost, block_kinds> blocks_;
  BlockCost largest_layer_;
  double embedding_copies_ = 0;
};

}  // namespace

std::size_t MemoryEstimate::fullest_stage() const {
  const auto by_total = [](const StageMemory& a, const StageMemory& b) { return a.total() < b.total(); };
  return static_cast<std::size_t>(std::max_element(stages.begin(), stages.end(), by_total) - stages.begin());
}

Expected<MemoryEstimate> estimate_memory(const TrainingSetup& setup) {
  if (setup.layout.dp() < 1) return fail("the world size is too small for one copy of the model");
  SHUNTER_TRY(auto chunks, cut_into_chunks(setup));
  return Estimator(setup, std::move(chunks)).estimate();
}

Expected<MemoryEstimate> estimate_memory(const MegatronArgs& args) {
  SHUNTER_TRY(const auto setup, read_training_setup(args));
  return estimate_memory(setup);
}

std::string format_gib(double bytes) {
  const double gib = bytes / (1 << 30);
  return gib < 1e6 ? fmt::format("{:.{}f} GiB", gib, gib < 1 ? 2 : 1) : fmt::format("{:.2g} GiB", gib);
}

}  // namespace shunter
