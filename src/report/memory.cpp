#include "report/memory.hpp"

#include <algorithm>
#include <cmath>

#include "base/table.hpp"

namespace shunter {
namespace {

/// An integer, unless it is too large for one.
Json whole(double count) { return count < 9e18 ? Json(std::llround(count)) : Json(count); }

std::string in_words(double count) {
  if (count >= 1e15 || count < 1e6) return fmt::format("{:.6g}", count);
  return count >= 1e9 ? fmt::format("{:.4g} billion", count / 1e9) : fmt::format("{:.4g} million", count / 1e6);
}

std::string gib_figure(double bytes) { return replace_all(format_gib(bytes), " GiB", ""); }

/// A long pipeline shows its ends and its fullest stage.
bool is_shown(const MemoryEstimate& estimate, std::size_t stage) {
  constexpr std::size_t most_rows = 8;
  const std::size_t stages = estimate.stages.size();
  return stages <= most_rows || stage < 2 || stage + 2 >= stages || stage == estimate.fullest_stage();
}

/// Each flag with its values on a line that a shell continues, so that they can be pasted.
std::string flag_lines(const Strings& flags) {
  std::string lines = " ";
  for (const auto& word : flags) lines += word.starts_with("--") && lines.size() > 1 ? " \\\n  " + word : " " + word;
  return lines + "\n";
}

}  // namespace

Json memory_json(const MemoryEstimate& estimate) {
  Json stages = Json::array();
  Json breakdown = Json::array();
  for (const StageMemory& stage : estimate.stages) {
    stages.push(whole(stage.total()));
    breakdown.push(Json::object({{"layers", stage.layers},
                                 {"weights", whole(stage.weights)},
                                 {"gradients", whole(stage.gradients)},
                                 {"optimizer", whole(stage.optimizer)},
                                 {"activations", whole(stage.activations)}}));
  }
  return Json::object({{"peak_bytes", whole(estimate.peak_bytes())},
                       {"stages", stages},
                       {"breakdown", breakdown},
                       {"parameters", whole(estimate.parameters)},
                       {"active_parameters", whole(estimate.active_parameters)},
                       {"flops_per_step", estimate.flops_per_step},
                       {"notes", estimate.notes}});
}

std::string memory_text(const MemoryEstimate& estimate, const GpuModel* gpu) {
  const bool is_sparse = estimate.active_parameters < estimate.parameters;
  std::string text =
      wrapped(fmt::format("{} parameters{}, {:.3g} FLOPs a step", in_words(estimate.parameters),
                          is_sparse ? fmt::format(" ({} active)", in_words(estimate.active_parameters)) : "",
                          estimate.flops_per_step),
              "model: ", "  ");
  const std::string share =
      gpu == nullptr ? ""
                     : fmt::format(", {:.0f}% of the {}'s {}", 100 * estimate.peak_bytes() / gpu->memory_bytes,
                                   gpu->name, format_gib(gpu->memory_bytes));
  text += wrapped(fmt::format("about {} on the fullest rank{}", format_gib(estimate.peak_bytes()), share),
                  "memory: ", "  ");

  std::vector<Strings> rows{{"stage", "layers", "weights", "gradients", "optimizer", "activations", "total GiB"}};
  for (std::size_t i = 0; i < estimate.stages.size(); ++i) {
    const StageMemory& stage = estimate.stages[i];
    if (is_shown(estimate, i)) {
      rows.push_back({std::to_string(i), std::to_string(stage.layers), gib_figure(stage.weights),
                      gib_figure(stage.gradients), gib_figure(stage.optimizer), gib_figure(stage.activations),
                      gib_figure(stage.total())});
    } else if (is_shown(estimate, i - 1)) {
      rows.push_back({"..."});
    }
  }
  text += format_table(rows, "  ");
  for (const auto& note : estimate.notes) text += wrapped(note, "  ", "  ");
  return text;
}

Json layouts_json(const std::vector<SuggestedLayout>& layouts) {
  Json list = Json::array();
  for (const SuggestedLayout& each : layouts) {
    const ParallelLayout& layout = each.layout;
    list.push(Json::object(
        {{"tp", whole(layout.tp)},
         {"pp", whole(layout.pp)},
         {"vpp", whole(layout.vpp)},
         {"cp", whole(layout.cp)},
         {"ep", whole(layout.ep)},
         {"dp", whole(layout.dp())},
         {"micro_batch_size", whole(layout.micro_batch)},
         {"recompute", each.recomputes},
         {"peak_bytes", whole(each.peak_bytes)},
         {"relative_time", std::round(100 * each.relative_time) / 100},
         {"flags", each.flags},
         {"command_line", each.command_line},
         {"env", each.needs_one_connection ? Json::object({{"CUDA_DEVICE_MAX_CONNECTIONS", "1"}}) : Json::object()}}));
  }
  return list;
}

std::string layouts_text(const std::vector<SuggestedLayout>& layouts, const GpuModel& gpu) {
  if (layouts.empty()) {
    return wrapped(
        fmt::format("No layout of this world size and global batch fits the {}, even with every layer "
                    "recomputed. Try a larger --world-size, or --use-megatron-fsdp.",
                    gpu.name));
  }
  std::string text =
      wrapped(fmt::format("Layouts that pass and fit the {}, best first. The order is an estimate: measure "
                          "the first few with `shunter compare`.",
                          gpu.name));
  std::vector<Strings> rows{{"TP", "PP", "VPP", "CP", "EP", "DP", "micro-batch", "recompute", "peak GiB", "step time"}};
  for (const SuggestedLayout& each : layouts) {
    const ParallelLayout& layout = each.layout;
    Strings& row = rows.emplace_back();
    for (const double size : {layout.tp, layout.pp, layout.vpp, layout.cp, layout.ep, layout.dp(), layout.micro_batch})
      row.push_back(format_number(size));
    row.insert(row.end(), {each.recomputes ? "full" : "no", gib_figure(each.peak_bytes),
                           fmt::format("{:.2f}x{}", each.relative_time, each.needs_one_connection ? " *" : "")});
  }
  text += format_table(rows, "  ");
  if (std::any_of(layouts.begin(), layouts.end(), [](const auto& each) { return each.needs_one_connection; }))
    text += "  * needs CUDA_DEVICE_MAX_CONNECTIONS=1\n";
  return fmt::format("{}The first, in place of your flags for the layout (--json has them all):\n{}", text,
                     flag_lines(layouts.front().flags));
}

}  // namespace shunter
