#pragma once

#include "job/case.hpp"
#include "judge/result.hpp"
#include "tune/fit.hpp"

// A sweep measures what a job recorded, with nccl-tests as ordinary jobs.
namespace shunter {

struct SweepOptions {
  std::string programs;  ///< the folder of all_reduce_perf and the others; empty for the PATH
  PairSet pairs = 0;
  int repeats = 0;
  int most_sizes = 0;
};

/// One start of nccl-tests, over sizes that double from `least_bytes` to `most_bytes`.
struct SweepRun {
  CurveShape shape;
  std::uint64_t least_bytes = 0;
  std::uint64_t most_bytes = 0;
  CurveSetting setting{};
  int repeat = 0;
};

struct SweepPlan {
  std::vector<SweepRun> runs;
  Strings warnings;
};

/// Ring and tree, which NCCL and RCCL have on all hardware.
PairSet usual_sweep_pairs();

/// The settings take turns, so that a drift in the machine meets them all. Pairs that the environment's NCCL_ALGO and
/// NCCL_PROTO exclude are not tried, since no rule could choose them.
SweepPlan plan_sweep(const std::vector<RecordedRequest>& requests, const SweepOptions& options, const Environment& env);

/// A job with no settings of its own, to learn what the site gives every job.
inline constexpr std::string_view plain_sweep_job = "name = \"sweep\"\ncommand = [\"true\"]\n";

/// The job file of a run. `plain` is that job resolved, and `env` its environment.
std::string sweep_job(const SweepRun& run, const SweepOptions& options, const Case& plain, const Environment& env);

/// Reads the logs of the runs that passed. `warnings` gets the others.
SweepCurves collect_sweep(const std::vector<SweepRun>& runs, const std::vector<Result>& results, Strings& warnings);

}  // namespace shunter
