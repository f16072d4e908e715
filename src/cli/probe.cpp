#include "run/probe.hpp"

#include <algorithm>

#include "base/duration.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "cli/inputs.hpp"
#include "machine/kernel.hpp"

namespace shunter {
namespace {

Expected<int> probe(const Arguments& arguments, const Environment& /*env*/) {
  const auto cpus = kernel::affinity();
  if (!cpus) return fail_errno("cannot read this process's CPU affinity");
  // Several times the cache that this many CPUs have, so that it is memory that is measured.
  SHUNTER_TRY(const int mebibytes, arguments.integer("--size", std::max(384, 32 * cpus->count()), 1, 1 << 24));
  const auto seconds = arguments.has("--time") ? parse_duration(arguments.text("--time")) : 1.0;
  if (!seconds)
    return fail(fmt::format("--time '{}' is not a duration", excerpt(arguments.text("--time"), 40)),
                "write it like 5s");
  const auto policy = kernel::mem_policy();
  const std::string policy_text = policy ? kernel::describe(*policy) : "unknown";
  const bool json = arguments.has("--json");
  if (!json) print(fmt::format("node {}, CPUs {}, memory policy {}\n", host_name(), cpus->list(), policy_text));

  SHUNTER_TRY(const TriadResult triad, run_triad(*cpus, static_cast<std::size_t>(mebibytes) << 20, *seconds));
  const Json document = Json::object({{"host", host_name()},
                                      {"cpus", cpus->list()},
                                      {"mem_policy", policy_text},
                                      {"triad_gb_per_s", triad.gigabytes_per_second},
                                      {"passes", triad.passes},
                                      {"correct", triad.is_correct}});
  print(json ? document.pretty()
             : fmt::format(
                   "triad GB/s: {:.2f} ({}, {} MiB, median of {} passes)\n{}\n", triad.gigabytes_per_second,
                   counted(static_cast<std::size_t>(cpus->count()), "thread"), mebibytes, triad.passes,
                   triad.is_correct ? "results verified" : "WRONG RESULTS: this node's memory or processor is faulty"));
  return triad.is_correct ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand probe_subcommand() {
  return {"probe",
          "Measure the memory bandwidth of this process's CPUs",
          {{"--size", "MIB", "memory to use (default: 32 for each CPU, at least 384)"},
           {"--time", "DURATION", "how long to measure (default: 1s)"},
           json_option()},
          {"shunter probe", "srun --ntasks-per-node=8 --label shunter-bind -- shunter probe"},
          probe};
}

}  // namespace shunter
