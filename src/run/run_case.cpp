#include "run/run_case.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/duration.hpp"
#include "bind/arguments.hpp"
#include "history/record.hpp"

namespace shunter {
namespace {

Expected<void> prepare(const RunFolder& folder, const Case& resolved, const Launch& launch,
                       const LaunchContext& context) {
  SHUNTER_CHECK(write_file(folder.job(), resolved_toml(resolved)));
  SHUNTER_CHECK(write_file(folder.command(), fmt::format("cd {}\n{}", shell_quote(absolute_path(".")),
                                                         describe(resolved, launch, context))));
  SHUNTER_CHECK(write_file(folder.rank_arguments(), arguments_file(launch.rank_arguments)));
  SHUNTER_CHECK(write_file(folder.log(), ""));
  return make_directories(folder.placement_reports());
}

/// Follows a run's files as they grow, for the judge and the observer.
class Follower {
 public:
  Follower(const RunFolder& folder, Fd log, std::size_t reporting_ranks, Judge& judge, RunObserver& observer)
      : folder_(folder), log_(std::move(log)), reporting_ranks_(reporting_ranks), judge_(judge), observer_(observer) {}

  /// Returns whether there may be more to read at once.
  bool follow(bool has_ended) {
    if (!placement_shown_ && !show_placement(has_ended)) return false;
    constexpr std::size_t chunk = 1 << 18;
    const long got = read_some(log_.get(), pending_, chunk);
    if (got < 0 && failure_.empty())
      failure_ = fail_errno(fmt::format("cannot read {}", folder_.log())).value().message;
    const std::size_t whole = has_ended && got <= 0 ? pending_.size() : pending_.rfind('\n') + 1;
    if (whole > 0) {
      judge_.feed(std::string_view(pending_).substr(0, whole));
      observer_.on_output(std::string_view(pending_).substr(0, whole));
      pending_.erase(0, whole);
    }
    observer_.on_progress(seconds(), judge_.series());
    return got > 0;
  }

  [[nodiscard]] double seconds() const { return monotonic_seconds() - started_; }
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  /// Output waits a little for the placement, which reads best above it.
  bool show_placement(bool has_ended) {
    constexpr double patience = 20;
    const Strings reports = list_directory(folder_.placement_reports());
    const auto complete =
        std::count_if(reports.begin(), reports.end(), [](const std::string& name) { return name.ends_with(".json"); });
    if (static_cast<std::size_t>(complete) < reporting_ranks_ && !has_ended && seconds() < patience) return false;
    observer_.on_placement(folder_.read_placement_reports());
    placement_shown_ = true;
    return true;
  }

  const RunFolder& folder_;
  Fd log_;
  std::size_t reporting_ranks_;
  Judge& judge_;
  RunObserver& observer_;
  std::string pending_;
  std::string failure_;
  bool placement_shown_ = false;
  double started_ = monotonic_seconds();
};

/// Whether a line of the log may tell why the run failed.
bool tells_of_failure(std::string_view line, const Outcome& outcome, bool has_ranks) {
  if (!has_ranks || !outcome.failed_rank) return !trim(line).empty();
  const auto colon = line.find(": ");
  const auto rank = colon == std::string_view::npos ? std::nullopt : parse_int(line.substr(0, colon));
  return rank && (rank == outcome.failed_rank) != outcome.lost_peer && !trim(line.substr(colon + 1)).empty();
}

Strings last_lines(const RunFolder& folder, const Outcome& outcome, bool has_ranks) {
  constexpr long window = 1 << 20;
  constexpr std::size_t most = 8;
  const auto log = open_to_read(folder.log());
  if (!log) return {};
  const bool is_cut = lseek(log->get(), -window, SEEK_END) > 0;
  std::string text;
  read_some(log->get(), text, window);
  const auto lines = split(text, '\n');
  Strings kept;
  for (auto line = lines.rbegin(); line != lines.rend() - (is_cut ? 1 : 0) && kept.size() < most; ++line) {
    if (tells_of_failure(*line, outcome, has_ranks)) kept.emplace(kept.begin(), *line);
  }
  return kept;
}

}  // namespace

Expected<Result> run_case(const Case& resolved, const std::string& root, LaunchContext context,
                          Interruptions& interruptions, RunObserver& observer) {
  const bool has_ranks = resolved.launcher != "none";
  if (has_ranks && !resolved.env.contains("MASTER_PORT")) {
    SHUNTER_TRY(context.port, find_free_port());
  }
  const std::time_t started = std::time(nullptr);
  SHUNTER_TRY(const RunFolder folder, RunFolder::create(root, resolved.name, started));
  const Launch launch = plan_launch(resolved, folder, context);
  SHUNTER_CHECK(prepare(folder, resolved, launch, context));
  SHUNTER_TRY(Fd log, open_to_read(folder.log()));

  observer.on_start(resolved, folder);
  Judge judge(resolved.criteria);
  judge.begin_log(std::string(base_name(folder.log())));
  Follower follower(folder, std::move(log), has_ranks ? static_cast<std::size_t>(launch.ranks) : 0, judge, observer);
  SHUNTER_TRY(Outcome outcome,
              run_locally(resolved, launch, folder, context, interruptions, [&] { return follower.follow(false); }));
  const double seconds = follower.seconds();
  while (follower.follow(true)) {
  }

  const Strings tail = outcome.failures.empty() ? Strings{} : last_lines(folder, outcome, has_ranks);
  if (!follower.failure().empty()) outcome.failures.push_back(follower.failure());
  const auto placed =
      write_file(folder.placement(),
                 Json::object({{"format", result_format}, {"ranks", folder.read_placement_reports()}}).pretty());
  if (!placed) outcome.failures.push_back(placed.error().message);
  Result result = judge.finish(resolved.name, outcome.exit_code, std::move(outcome.failures));
  result.dir = folder.path();
  if (const auto written = write_result(folder, resolved, result, {started, seconds}); !written) {
    result.verdict = Verdict::fail;
    result.reasons.push_back("the result is not on record: " + written.error().message);
  }
  observer.on_result(result, seconds, tail);
  return result;
}

}  // namespace shunter
