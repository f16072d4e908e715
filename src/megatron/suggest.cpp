#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "megatron/advice.hpp"

namespace shunter {
namespace {

constexpr double largest_searched_world = 1 << 20;
constexpr std::size_t most_searched_layers = 1000;
constexpr std::size_t most_checks = 600;

/// The user's flags that a suggestion replaces.
constexpr std::array layout_flags{"--tensor-model-parallel-size",
                                  "--pipeline-model-parallel-size",
                                  "--context-parallel-size",
                                  "--expert-model-parallel-size",
                                  "--expert-tensor-parallel-size",
                                  "--sequence-parallel",
                                  "--micro-batch-size",
                                  "--global-batch-size",
                                  "--num-layers-per-virtual-pipeline-stage",
                                  "--num-virtual-stages-per-pipeline-rank",
                                  "--microbatch-group-size-per-virtual-pipeline-stage",
                                  "--pipeline-model-parallel-layout",
                                  "--decoder-first-pipeline-num-layers",
                                  "--decoder-last-pipeline-num-layers",
                                  "--account-for-embedding-in-pipeline-split",
                                  "--account-for-loss-in-pipeline-split"};

/// Replaced too, where the user recomputes whole layers or the suggestion does.
constexpr std::array recompute_flags{"--recompute-granularity", "--recompute-method",
                                     "--recompute-num-layers",  "--recompute-activations",
                                     "--recompute-modules",     "--distribute-saved-activations"};

struct Candidate {
  ParallelLayout layout;
  bool shards_optimizer = false;  ///< although the user did not
  bool recomputes = false;
  double peak_bytes = 0;
  double seconds = 0;
};

bool divides(double part, double whole) { return std::fmod(whole, part) == 0; }

std::vector<double> divisors(double whole, double largest) {
  std::vector<double> found;
  for (int part = 1; part <= std::min(whole, largest); ++part) {
    if (divides(part, whole)) found.push_back(part);
  }
  return found;
}

/// A rough time for a step: the slowest stage's arithmetic and traffic, the pipeline's bubble, and the gradients'
/// exchange. Bandwidths are taken to keep pace with arithmetic from one GPU to the next, as they have so far.
double step_seconds(const TrainingSetup& setup, const MemoryEstimate& estimate, const GpuModel& gpu) {
  constexpr double arithmetic_efficiency = 0.6, seconds_to_launch_a_layer = 2e-4, unhidden = 0.5;
  constexpr double loss_for_halving_attention = 0.03;
  const double bf16 = gpu.peak_flops(MatrixPrecision::bf16);
  const double memory_speed = bf16 / 300, link_speed = bf16 / 3000, network_speed = bf16 / 20000;
  const ParallelLayout& layout = setup.layout;
  const ModelShape& model = setup.model;
  const auto exchange = [&](double bytes, double ranks, double span) {
    return bytes * (ranks - 1) / ranks / (span <= gpu.linked ? link_speed : network_speed);
  };

  const double element = setup.options.element;
  const double stream = element * layout.tokens() * model.hidden;
  const double keys_and_values =
      element * layout.micro_batch * layout.sequence * 2 * model.query_groups * model.head_size;
  const double routed = element * layout.own_tokens() * model.top_k * model.expert_width;
  const double passes = setup.options.recomputed_layers > 0 ? 4.0 / 3 : 1;
  const double layer_traffic = 8 * exchange(stream, layout.tp, layout.tp) +
                               3 * exchange(keys_and_values / layout.tp, layout.cp, layout.tp * layout.cp) +
                               4 * exchange(routed, layout.ep, layout.ep);
  const double efficiency = arithmetic_efficiency / (1 + loss_for_halving_attention * std::log2(layout.cp));
  const double speed = efficiency * std::max(bf16, gpu.peak_flops(setup.options.precision));
  const double handed_on = layout.pp > 1 ? unhidden * 2 * layout.vpp * stream / layout.tp / network_speed : 0;
  const double replicas = layout.dp() * layout.cp;
  const bool is_fsdp = setup.options.sharding > StateSharding::optimizer;

  double micro_batch = 0;
  double gradients = 0;
  for (const StageMemory& stage : estimate.stages) {
    const double state = (stage.weights + stage.gradients) * (is_fsdp ? replicas : 1);
    const double arithmetic = stage.flops_per_token * layout.tokens() / layout.tp / speed + 2 * state / memory_speed;
    micro_batch =
        std::max(micro_batch, passes * (arithmetic + stage.layers * (layer_traffic + seconds_to_launch_a_layer)));
    gradients = std::max(gradients, unhidden * exchange(state, replicas, replicas * layout.tp));
  }
  const double bubble = (layout.pp - 1) / layout.vpp;
  return (layout.micro_batches() + bubble) * (micro_batch + handed_on) +
         gradients * (is_fsdp ? layout.micro_batches() : 1);
}

/// Gives the ends of the pipeline fewer layers where they do not divide. Returns the layers of a stage that virtual
/// stages can divide, or 0 if there are too many stages.
double deal_layers(double layers, ParallelLayout& layout) {
  if (divides(layout.pp, layers)) return layers / layout.pp;
  if (layout.pp > 2 && divides(layout.pp, layers + 2)) {
    layout.embedding_is_a_layer = layout.loss_is_a_layer = true;
    return (layers + 2) / layout.pp;
  }
  const double share = std::ceil(layers / layout.pp);
  const double lacking = share * layout.pp - layers;
  layout.first_stage_layers = share - std::floor(lacking / 2);
  layout.last_stage_layers = share - std::ceil(lacking / 2);
  return layout.last_stage_layers >= 1 ? 1 : 0;
}

class LayoutSearch {
 public:
  LayoutSearch(TrainingSetup setup, const GpuModel& gpu, bool keeps_stages)
      : setup_(std::move(setup)),
        given_(setup_.layout),
        options_(setup_.options),
        gpu_(gpu),
        keeps_stages_(keeps_stages) {
    options_.recomputed_layers = 0;
    options_.recomputes_every_layer = options_.distributes_checkpoints = false;
  }

  std::vector<Candidate> fitting() {
    constexpr double most_stages = 64, widest = 16, shortest_part_of_a_sequence = 1024;
    const ModelShape& model = setup_.model;
    const double most_context_ranks = std::clamp(given_.sequence / shortest_part_of_a_sequence, 1.0, 4 * widest);
    for (const double tp : divisors(given_.world, widest)) {
      if (!divides(tp, model.heads) || !(divides(tp, model.query_groups) || divides(model.query_groups, tp))) continue;
      for (const double pp : divisors(given_.world / tp, most_stages)) {
        for (const double cp : divisors(given_.world / tp / pp, most_context_ranks)) {
          if (cp > 1 && !divides(2 * cp, given_.sequence)) continue;
          try_mesh({.world = given_.world,
                    .tp = tp,
                    .pp = pp,
                    .cp = cp,
                    .global_batch = given_.global_batch,
                    .sequence = given_.sequence,
                    .sequence_parallel = tp > 1 && divides(tp * cp, given_.sequence)});
        }
      }
    }
    std::stable_sort(found_.begin(), found_.end(), [](const auto& a, const auto& b) { return a.seconds < b.seconds; });
    return std::move(found_);
  }

 private:
  void try_mesh(ParallelLayout layout) {
    constexpr double largest_micro_batch = 8, most_virtual_stages = 8, most_expert_ranks = 256;
    double divisible_layers = 1;
    if (keeps_stages_) {
      layout.explicit_stages = given_.explicit_stages;
    } else {
      divisible_layers = deal_layers(static_cast<double>(setup_.model.layers.size()), layout);
    }
    if (!divides(layout.dp(), layout.global_batch)) return;
    for (const double ep : divisors(std::max(setup_.model.experts, 1.0), most_expert_ranks)) {
      if (!divides(ep * layout.pp, layout.world)) continue;
      layout.ep = ep;
      for (const double vpp : divisors(divisible_layers, layout.pp > 1 ? most_virtual_stages : 1)) {
        layout.vpp = vpp;
        for (const double micro_batch : divisors(layout.global_batch / layout.dp(), largest_micro_batch)) {
          layout.micro_batch = micro_batch;
          if (vpp > 1 && !divides(layout.pp, layout.micro_batches())) continue;
          if (!try_savings(layout)) break;  // a larger micro-batch fits even less
        }
      }
    }
  }

  /// Keeps the layout with the cheapest way of saving memory that makes it fit.
  bool try_savings(const ParallelLayout& layout) {
    setup_.layout = layout;
    setup_.options = options_;
    if (try_setup()) return true;
    if (options_.sharding == StateSharding::none && layout.dp() * layout.cp > 1) {
      setup_.options.sharding = StateSharding::optimizer;
      if (try_setup()) return true;
    }
    setup_.options.recomputed_layers = 1;
    setup_.options.recomputes_every_layer = true;
    setup_.options.recomputed.clear();
    return try_setup();
  }

  bool try_setup() {
    const auto estimate = estimate_memory(setup_);
    if (!estimate || estimate->peak_bytes() > usable_gpu_share * gpu_.memory_bytes) return false;
    found_.push_back({setup_.layout, setup_.options.sharding != options_.sharding,
                      setup_.options.recomputes_every_layer, estimate->peak_bytes(),
                      step_seconds(setup_, *estimate, gpu_)});
    return true;
  }

  TrainingSetup setup_;
  ParallelLayout given_;
  MemoryOptions options_;
  const GpuModel& gpu_;
  bool keeps_stages_;  ///< a hybrid model's pattern has them
  std::vector<Candidate> found_;
};

Strings flags_of(const Candidate& candidate, bool has_experts) {
  const ParallelLayout& layout = candidate.layout;
  Strings flags;
  const auto add = [&](bool wanted, const char* flag, double value = 0) {
    if (wanted) flags.emplace_back(flag);
    if (wanted && value > 0) flags.push_back(fmt::format("{:.0f}", value));
  };
  add(true, "--tensor-model-parallel-size", layout.tp);
  add(layout.sequence_parallel, "--sequence-parallel");
  add(true, "--pipeline-model-parallel-size", layout.pp);
  add(layout.vpp > 1, "--num-virtual-stages-per-pipeline-rank", layout.vpp);
  add(layout.embedding_is_a_layer, "--account-for-embedding-in-pipeline-split");
  add(layout.loss_is_a_layer, "--account-for-loss-in-pipeline-split");
  add(layout.first_stage_layers > 0, "--decoder-first-pipeline-num-layers", layout.first_stage_layers);
  add(layout.last_stage_layers > 0, "--decoder-last-pipeline-num-layers", layout.last_stage_layers);
  add(layout.cp > 1, "--context-parallel-size", layout.cp);
  add(has_experts, "--expert-model-parallel-size", layout.ep);
  add(has_experts, "--expert-tensor-parallel-size", layout.etp);
  add(true, "--micro-batch-size", layout.micro_batch);
  add(true, "--global-batch-size", layout.global_batch);
  add(candidate.shards_optimizer, "--use-distributed-optimizer");
  if (candidate.recomputes) {
    flags.insert(flags.end(),
                 {"--recompute-granularity", "full", "--recompute-method", "uniform", "--recompute-num-layers", "1"});
  }
  return flags;
}

Strings without_layout(const Strings& flags, bool without_recompute) {
  Strings rest;
  bool is_dropped = false;
  for (const std::string_view word : flags) {
    if (word.starts_with("--")) {
      const auto is_it = [&](std::string_view flag) { return word.substr(0, word.find('=')) == flag; };
      is_dropped = std::any_of(layout_flags.begin(), layout_flags.end(), is_it) ||
                   (without_recompute && std::any_of(recompute_flags.begin(), recompute_flags.end(), is_it));
    }
    if (!is_dropped) rest.emplace_back(word);
  }
  return rest;
}

}  // namespace

Expected<std::vector<SuggestedLayout>> suggest_layouts(const MegatronArgs& args, const Strings& flags,
                                                       const GpuModel& gpu, const LayoutCheck& passes,
                                                       std::size_t limit) {
  SHUNTER_TRY(auto setup, read_training_setup(args));
  // Megatron's default comes from the layout, so one that was rejected leaves none.
  if (args["global_batch_size"].is_null()) setup.layout.global_batch = setup.layout.micro_batch * setup.layout.world;
  if (setup.layout.world > largest_searched_world)
    return fail(fmt::format("the world size is above {}", format_number(largest_searched_world)));
  if (setup.model.layers.size() > most_searched_layers)
    return fail(fmt::format("there are more than {} layers", most_searched_layers));
  const bool keeps_stages = contains(args.text("hybrid_layer_pattern"), "|");
  const auto candidates = LayoutSearch(setup, gpu, keeps_stages).fitting();

  std::vector<SuggestedLayout> layouts;
  std::set<std::array<double, 4>> listed;
  std::size_t checks = 0;
  double fastest = 0;
  for (const Candidate& candidate : candidates) {
    const std::array mesh{candidate.layout.tp, candidate.layout.pp, candidate.layout.cp, candidate.layout.ep};
    if (listed.contains(mesh)) continue;
    if (layouts.size() == limit || ++checks > most_checks) break;
    const Strings own = flags_of(candidate, setup.model.experts > 0);
    Strings line = without_layout(flags, candidate.recomputes || setup.options.recomputed_layers > 0);
    line.insert(line.end(), own.begin(), own.end());
    const bool passes_as_it_is = passes(line, false);
    if (!passes_as_it_is && !passes(line, true)) continue;
    if (layouts.empty()) fastest = candidate.seconds;
    listed.insert(mesh);
    layouts.push_back({candidate.layout, candidate.recomputes, !passes_as_it_is, own, std::move(line),
                       candidate.peak_bytes, candidate.seconds / fastest});
  }
  if (layouts.empty() && !candidates.empty())
    return fail("every layout that fits is rejected for the other flags", "mend the errors that are not the layout's");
  return layouts;
}

}  // namespace shunter
