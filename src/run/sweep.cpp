#include "run/sweep.hpp"

#include <algorithm>
#include <bit>

#include "base/late_text.hpp"
#include "history/run_folder.hpp"
#include "plugin/digest.hpp"
#include "plugin/scan.hpp"
#include "tune/pair_names.hpp"

namespace shunter {
namespace {

constexpr std::array program_names{"broadcast_perf", "reduce_perf", "all_gather_perf", "reduce_scatter_perf",
                                   "all_reduce_perf"};
constexpr std::uint64_t largest_measurable = std::uint64_t{1} << 40;

/// A guess at a request's share of the time. Any call costs about as much as moving this many bytes.
double weight_of(const RecordedRequest& request) {
  constexpr double latency_bytes = 1 << 20;
  return request.traffic() + latency_bytes * static_cast<double>(request.calls);
}

/// nccl-tests rounds down to whole floats, or to 16 bytes for each rank, so round up to what it keeps.
std::uint64_t measurable_size(const CurveShape& shape, std::uint64_t bytes) {
  const bool is_divided = shape.collective == nccl::allgather || shape.collective == nccl::reducescatter;
  const std::uint64_t unit = is_divided ? 16 * static_cast<std::uint64_t>(shape.ranks) : 4;
  return (bytes + unit - 1) / unit * unit;
}

using SizesByShape = std::map<CurveShape, std::set<std::uint64_t>>;

SizesByShape choose_sizes(const std::vector<RecordedRequest>& recorded, int most_sizes, Strings& warnings) {
  auto requests = merged_by_size(recorded);
  std::stable_sort(requests.begin(), requests.end(),
                   [](const auto& a, const auto& b) { return weight_of(a) > weight_of(b); });
  SizesByShape chosen;
  std::set<std::string> uneven;
  int count = 0;
  std::size_t left_out = 0;
  for (const auto& request : requests) {
    const CurveShape shape{index_of_name(request.collective, nccl::collective_names), request.nodes, request.ranks};
    if (shape.collective < 0 || request.bytes == 0 || request.bytes > largest_measurable || shape.ranks < 2 ||
        shape.nodes < 1)
      continue;
    if (shape.ranks % shape.nodes != 0) {
      if (uneven.insert(shape.text()).second)
        warnings.push_back(shape.text() + ": not measured, since the nodes would hold unequal numbers of ranks");
      continue;
    }
    const std::uint64_t bytes = measurable_size(shape, request.bytes);
    auto& sizes = chosen[shape];
    const auto near = sizes.lower_bound(bytes - bytes / 10);
    if (near != sizes.end() && *near <= bytes + bytes / 10) continue;
    if (count == most_sizes) {
      ++left_out;
      continue;
    }
    ++count;
    sizes.insert(bytes);
  }
  if (left_out > 0)
    warnings.push_back(
        fmt::format("the sweep leaves out {} of less weight; --sizes takes in more", counted(left_out, "size")));
  return chosen;
}

/// Sizes that are a power of two apart share a run.
std::vector<SweepRun> ladders_of(const CurveShape& shape, const std::set<std::uint64_t>& sizes) {
  std::map<std::uint64_t, SweepRun> by_odd_part;
  for (const std::uint64_t bytes : sizes)
    by_odd_part.try_emplace(bytes >> std::countr_zero(bytes), SweepRun{shape, bytes}).first->second.most_bytes = bytes;
  std::vector<SweepRun> ladders;
  for (const auto& [odd_part, ladder] : by_odd_part) ladders.push_back(ladder);
  return ladders;
}

std::string name_of(const SweepRun& run) {
  return fmt::format("sweep-{}-{}x{}-{}-{}-{}", nccl::collective_names[run.shape.collective], run.shape.nodes,
                     run.shape.ranks / run.shape.nodes, run.least_bytes, replace_all(run.setting.text(), "/", "-"),
                     run.repeat);
}

Expected<void> add_log(const SweepRun& run, const Result& result, SweepCurves& curves) {
  if (result.verdict != Verdict::pass || !result.dir)
    return fail(result.reasons.empty() ? "it did not pass" : result.reasons.front());
  SHUNTER_TRY(SweepFile file, read_sweep(RunFolder(*result.dir).log(), nccl::collective_names[run.shape.collective]));
  for (auto& test : file.tests) {
    for (auto& row : test.rows) {
      if (row.ranks != run.shape.ranks)
        return fail(fmt::format("the log shows {}, not {}; build the tests with MPI=1, and check launch.mpi",
                                counted(static_cast<std::size_t>(std::max(row.ranks, 0)), "rank"), run.shape.ranks));
      row.nodes = run.shape.nodes;  // containers can give every node the same name
      row.are_nodes_certain = true;
    }
  }
  return curves.add(file, run.setting.pairs);
}

}  // namespace

PairSet usual_sweep_pairs() { return pairs_allowed("Ring,Tree", "", nccl::allreduce); }

SweepPlan plan_sweep(const std::vector<RecordedRequest>& requests, const SweepOptions& options,
                     const Environment& env) {
  SweepPlan plan;
  for (const auto& [shape, sizes] : choose_sizes(requests, options.most_sizes, plan.warnings)) {
    const PairSet pairs =
        options.pairs & possible_pairs(shape.collective, shape.nodes) &
        pairs_allowed(std::string(env.text("NCCL_ALGO")), std::string(env.text("NCCL_PROTO")), shape.collective);
    if (pairs == 0) {
      if (!sizes.empty()) plan.warnings.push_back(shape.text() + ": not measured, since it can use none of the pairs");
      continue;
    }
    std::vector<CurveSetting> settings{{}};
    for (PairSet rest = pairs; rest != 0; rest &= rest - 1) settings.push_back({rest & -rest});
    for (SweepRun run : ladders_of(shape, sizes)) {
      for (run.repeat = 1; run.repeat <= options.repeats; ++run.repeat) {
        for (std::size_t turn = 0; turn < settings.size(); ++turn) {
          run.setting = settings[(turn + static_cast<std::size_t>(run.repeat - 1)) % settings.size()];
          plan.runs.push_back(run);
        }
      }
    }
  }
  return plan;
}

std::string sweep_job(const SweepRun& run, const SweepOptions& options, const Case& plain, const Environment& env) {
  const std::string program =
      (options.programs.empty() ? "" : options.programs + "/") + program_names[run.shape.collective];
  std::string text = fmt::format(R"(name = "{}"
command = [{}, "-b", "{}", "-e", "{}", "-f", "2", "-g", "1", "-w", "5", "-n", "20", "-c", "1"]
labels.task = "tune-sweep"
resources.nodes = {}
resources.ranks_per_node = {}
sanity.expect = ['Out of bounds values *: 0 OK']
)",
                                 name_of(run), toml_string(LateText(program).source()), run.least_bytes, run.most_bytes,
                                 run.shape.nodes, run.shape.ranks / run.shape.nodes);
  if (!plain.time_limit) text += "resources.time_limit = \"5m\"\n";
  // nccl-tests is an MPI program, and picks its GPU by its local rank.
  if (plain.settings.text("bind.visible") == "own") text += "bind.visible = \"all\"\n";
  const bool uses_srun = plain.launcher != "mpirun" && plain.settings.text("scheduler") == "slurm";
  text += fmt::format("launch.launcher = \"{}\"\n", uses_srun ? "srun" : "mpirun");
  if (uses_srun && plain.settings.text("launch.mpi").empty()) text += "launch.mpi = \"pmix\"\n";

  // No table may change what is measured, and no recording may fill with the sweep's own calls.
  if (!plain.settings.text("tuner.table").empty() || plain.settings.text("tuner.record") == "true")
    text += "tuner.table = \"\"\ntuner.record = false\n";
  for (const char* name : {tuner_table_variable, tuner_digest_variable, tuner_record_variable}) {
    if (env.has_text(name)) text += fmt::format("env.{} = \"\"\n", name);
  }
  if (!run.setting.is_default()) {
    const int cell = std::countr_zero(run.setting.pairs);
    text += fmt::format("env.NCCL_ALGO = \"{}\"\nenv.NCCL_PROTO = \"{}\"\n",
                        nccl::algorithm_words[cell / nccl::protocols], nccl::protocol_words[cell % nccl::protocols]);
  }
  return text;
}

SweepCurves collect_sweep(const std::vector<SweepRun>& runs, const std::vector<Result>& results, Strings& warnings) {
  SweepCurves curves;
  std::map<std::string, Strings> names_by_reason;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const auto added = add_log(runs[i], results[i], curves); !added)
      names_by_reason[added.error().message].push_back(results[i].name);
  }
  for (const auto& [reason, names] : names_by_reason) {
    warnings.push_back(fmt::format("{}{} left out: {}", names.front(),
                                   names.size() == 1 ? " is" : fmt::format(" and {} more are", names.size() - 1),
                                   reason));
  }
  return curves;
}

}  // namespace shunter
