#include <algorithm>

#include "megatron/advice.hpp"
#include "megatron/bridge_facts.hpp"

// The memory model speaks in Megatron-LM's names; this translates both ways.
namespace shunter {
namespace {

/// The key for one of Megatron-LM's DESTs; empty if Bridge has none.
std::string key_of(std::string_view dest) {
  static const std::map<std::string_view, std::string_view> renamed{
      {"accumulate_allreduce_grads_in_fp32", "ddp.grad_reduce_in_fp32"},
      {"bias_swiglu_fusion", "model.bias_activation_fusion"},
      {"decoder_first_pipeline_num_layers", "model.num_layers_in_first_pipeline_stage"},
      {"decoder_last_pipeline_num_layers", "model.num_layers_in_last_pipeline_stage"},
      {"fp4_format", "model.fp4"},
      {"fp8_format", "model.fp8"},
      {"max_position_embeddings", "model.seq_length"},
      {"num_experts", "model.num_moe_experts"},
      {"swiglu", "model.gated_linear_unit"},
      {"use_torch_fsdp2", "dist.use_torch_fsdp2"},
      {"world_size", "bridge.ranks"},
  };
  if (const auto found = renamed.find(dest); found != renamed.end()) return std::string(found->second);
  for (const auto* section : {"model", "optimizer", "ddp", "train"}) {
    if (std::string key = fmt::format("{}.{}", section, dest); find_bridge_setting(key) != nullptr) return key;
  }
  return {};
}

Json value_of(std::string_view dest, const BridgeFacts& facts) {
  const auto is_on = [&](std::string_view key) { return facts.known_or_default(key).is_true(); };
  if (dest == "group_query_attention") return !facts.known_or_default("model.num_query_groups").is_null();
  if (dest == "untie_embeddings_and_output_weights") return !is_on("model.share_embeddings_and_output_weights");
  if (dest == "grad_reduce_in_bf16") return !is_on("ddp.grad_reduce_in_fp32");
  if (dest == "cpu_offloading_num_layers" && !is_on("model.cpu_offloading")) return 0;
  // FSDP v2 shards the optimizer's state too, though the distributed optimizer is off.
  if (dest == "use_distributed_optimizer" && is_on("ddp.use_megatron_fsdp")) return true;
  return facts.known_or_default(key_of(dest));
}

/// The text with Bridge's key in place of each flag.
std::string in_keys(std::string_view text) {
  text = text.substr(0, text.find("; --suggest"));
  std::string result;
  for (auto start = text.find("--"); start != std::string_view::npos; start = text.find("--")) {
    const auto end = std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-", start), text.size());
    const std::string dest = replace_all(text.substr(start + 2, end - start - 2), "-", "_");
    const std::string key = key_of(dest);
    result.append(text.substr(0, start)).append(key.empty() ? dest : key);
    text.remove_prefix(end);
  }
  return result.append(text);
}

Strings lacking_for_estimate(const BridgeFacts& facts) {
  Strings lacking{"model.num_layers", "model.hidden_size", "model.num_attention_heads", "model.seq_length",
                  "train.micro_batch_size"};
  if (facts.known("model.fp16") == nullptr) lacking.emplace_back("model.bf16");
  std::erase_if(lacking, [&](const std::string& key) { return facts.known(key) != nullptr; });
  return lacking;
}

}  // namespace

void add_bridge_memory(const BridgeFacts& facts, CheckReport& report) {
  const MegatronArgs args([&](std::string_view dest) { return value_of(dest, facts); });
  const Strings lacking = lacking_for_estimate(facts);
  auto estimate =
      lacking.empty() ? estimate_memory(args) : fail(fmt::format("the file gives no usable {}", join(lacking, ", ")));
  if (estimate) {
    for (auto& note : estimate->notes) note = in_keys(note);
    if (facts.known("model._target_") == nullptr)
      estimate->notes.emplace_back("What the file lacks is taken at Bridge's default, not at the recipe's value.");
    if (facts.known("bridge.ranks") == nullptr)
      estimate->notes.emplace_back("Without --world-size, this is for one replica, with nothing sharded over others.");
    if (facts.known_or_default("bridge.has_peft").is_true()) {
      estimate = fail("it does not know which weights PEFT freezes");
    } else {
      report.memory = std::move(*estimate);
    }
  }
  if (report.gpu == nullptr) return;
  if (!estimate) {
    report.notes.push_back(
        fmt::format("There is no estimate of memory, because {}.", in_keys(estimate.error().message)));
  }
  for (auto& warning : hardware_warnings(args, *report.gpu)) {
    if (!estimate && warning.id != "gpu-lacks-precision") continue;
    for (auto& flag : warning.flags) flag = in_keys(flag);
    report.problems.push_back({warning.id, true, warning.flags, in_keys(warning.message), in_keys(warning.fix)});
  }
}

}  // namespace shunter
