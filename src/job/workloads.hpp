#pragma once

#include "job/case.hpp"
#include "rules/facts.hpp"

// What [megatron] and [bridge] add to a job.
namespace shunter {

bool is_megatron_job(const Settings& settings);

/// Adds as defaults the flags of the preset named `model`, which may be empty, and the sanity patterns and metrics.
Expected<void> add_workload_defaults(Settings& settings, const std::string& model);

/// Adds as defaults the metric `mfu`, which is Megatron-LM's `throughput` as a share of the peak of a known GPU.
/// False where it cannot.
bool add_mfu_metric(Settings& settings, Facts& facts);

/// The words of [megatron.flags].
std::vector<LateText> megatron_flags(const Case& resolved);

}  // namespace shunter
