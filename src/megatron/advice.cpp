#include "megatron/advice.hpp"

#include <algorithm>

namespace shunter {
namespace {

std::optional<HardwareWarning> precision_warning(const MegatronArgs& args, const GpuModel& gpu) {
  const MatrixPrecision precision = matrix_precision(args);
  if (precision != MatrixPrecision::fp8 && precision != MatrixPrecision::fp4) return std::nullopt;
  const std::string name(name_of(precision));
  const std::string format_flag = fmt::format("--{}-format", name);
  if (!gpu.supports(precision)) {
    return HardwareWarning{"gpu-lacks-precision",
                           {format_flag},
                           fmt::format("{} needs {} hardware, which the {} lacks", format_flag, name, gpu.name),
                           fmt::format("leave out the {} flags and train in {}", name,
                                       gpu.supports(MatrixPrecision::fp8) ? "fp8 or bf16" : "bf16")};
  }
  const std::string recipe = args.text(name + "_recipe");
  if (recipe.empty() || recipe == "custom" || gpu.supports_recipe(recipe)) return std::nullopt;
  Strings fp8_recipes = gpu.recipes;
  std::erase_if(fp8_recipes, [](const std::string& known) { return contains(known, "fp4"); });
  return HardwareWarning{"gpu-lacks-precision",
                         {fmt::format("--{}-recipe", name), format_flag},
                         fmt::format("the {} cannot run the {} recipe {}", gpu.name, name, recipe),
                         fmt::format("the values of --fp8-recipe that it runs are {}", join(fp8_recipes, ", "))};
}

/// Names what would shrink the larger part, leaving out what is in use already.
void add_remedies(const TrainingSetup& setup, const StageMemory& stage, HardwareWarning& warning) {
  const ParallelLayout& layout = setup.layout;
  Strings remedies;
  const auto offer = [&](bool helps, std::string_view verb, const char* flag, std::string_view value = {}) {
    if (!helps) return;
    warning.flags.emplace_back(flag);
    remedies.push_back(fmt::format("{} {}{}", verb, flag, value));
  };
  const bool has_replicas = layout.dp() * layout.cp > 1;
  if (2 * stage.activations > stage.total()) {
    offer(layout.micro_batch > 1, "lower", "--micro-batch-size");
    offer(setup.options.keeps_scores && setup.options.element == 2, "use", "--attention-backend", " auto");
    offer(layout.tp > 1 && !layout.sequence_parallel, "add", "--sequence-parallel");
    offer(setup.options.recomputed_layers == 0, "add", "--recompute-granularity", " full");
    offer(true, "raise", "--context-parallel-size");
  } else {
    offer(has_replicas && setup.options.sharding == StateSharding::none, "add", "--use-distributed-optimizer");
    offer(setup.model.experts > layout.ep, "raise", "--expert-model-parallel-size");
    offer(true, "raise", "--pipeline-model-parallel-size");
  }
  offer(true, "raise", "--tensor-model-parallel-size");
  remedies.back().insert(0, "or ");
  warning.fix = fmt::format("{}; --suggest lists layouts that fit", join(remedies, ", "));
}

std::optional<HardwareWarning> memory_warning(const MegatronArgs& args, const GpuModel& gpu) {
  const auto setup = read_training_setup(args);
  if (!setup) return std::nullopt;
  const auto estimate = estimate_memory(*setup);
  if (!estimate || estimate->peak_bytes() <= usable_gpu_share * gpu.memory_bytes) return std::nullopt;

  const std::size_t fullest = estimate->fullest_stage();
  const std::string need =
      fmt::format("{} needs about {} of memory and the {} has {}",
                  estimate->stages.size() > 1 ? fmt::format("pipeline stage {}", fullest) : "a rank",
                  format_gib(estimate->peak_bytes()), gpu.name, format_gib(gpu.memory_bytes));
  HardwareWarning warning{"will-not-fit", {}, "it will not fit: " + need, {}};
  if (estimate->peak_bytes() <= gpu.memory_bytes) {
    warning.id = "may-not-fit";
    warning.message = fmt::format("it may not fit: {}, which leaves little for NCCL and fragmentation", need);
  }
  add_remedies(*setup, estimate->stages[fullest], warning);
  return warning;
}

}  // namespace

std::vector<HardwareWarning> hardware_warnings(const MegatronArgs& args, const GpuModel& gpu) {
  std::vector<HardwareWarning> warnings;
  if (auto warning = precision_warning(args, gpu)) warnings.push_back(std::move(*warning));
  if (auto warning = memory_warning(args, gpu)) warnings.push_back(std::move(*warning));
  return warnings;
}

}  // namespace shunter
