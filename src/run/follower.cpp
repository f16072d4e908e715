#include "run/follower.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/duration.hpp"
#include "bind/secrets.hpp"
#include "history/record.hpp"
#include "launch/slurm.hpp"

namespace shunter {
namespace {

/// Whether a line of the log may tell why the run failed.
bool tells_of_failure(std::string_view line, const Outcome& outcome, bool has_ranks) {
  if (!has_ranks || !outcome.failed_rank) return !trim(line).empty();
  const auto colon = line.find(": ");
  const auto rank = colon == std::string_view::npos ? std::nullopt : parse_int(line.substr(0, colon));
  return rank && (rank == outcome.failed_rank) != outcome.lost_peer && !trim(line.substr(colon + 1)).empty();
}

Strings last_lines_of(const RunFolder& folder, const Outcome& outcome, bool has_ranks) {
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

/// A second pass over the log, so that a run that passes pays nothing for it.
std::optional<FailureCause> diagnose(const RunFolder& folder, const StoredCase& stored) {
  Diagnosis diagnosis(load_signatures(stored.signatures).value_or(std::vector<Signature>{}));
  Judge reader({}, &diagnosis);
  if (!reader.read_log(folder.log())) return std::nullopt;
  reader.finish("", 0);
  auto cause = diagnosis.cause();
  if (cause) cause->log = base_name(folder.log());
  return cause;
}

/// A reason quotes the log as "LOG:LINE: TEXT" or as "is 'TEXT' at LOG:LINE".
std::string without_quote(const std::string& reason, std::string_view log) {
  const auto place = reason.find(fmt::format(" {}:", log));
  if (place == std::string::npos) return reason;
  const auto value = reason.find(" is '");
  const std::string from_place = reason.substr(place, reason.find(": ", place) - place);
  return (value < place ? reason.substr(0, value) + " has a value at" : reason.substr(0, place)) + from_place;
}

bool may_quote(const StoredCase& stored, const Outcome& outcome) {
  return stored.knows_secrets || outcome.is_log_free_of_secrets;
}

}  // namespace

RunFollower::RunFollower(const RunFolder& folder, const StoredCase& stored, RunObserver& observer)
    : folder_(folder), stored_(stored), observer_(observer), judge_(stored.resolved.criteria) {
  judge_.begin_log(std::string(base_name(folder.log())));
  observer_.on_start(stored.resolved, folder);
}

void RunFollower::start_clock(double seconds_ago) { started_ = monotonic_seconds() - seconds_ago; }

/// The log is opened anew after each end, which is when NFS looks for another machine's writes.
long RunFollower::read_log() {
  constexpr std::size_t chunk = 1 << 18;
  if (!log_.is_open()) log_ = open_to_read(folder_.log()).value_or(Fd());
  const long got =
      log_.is_open() && lseek(log_.get(), offset_, SEEK_SET) >= 0 ? read_some(log_.get(), pending_, chunk) : -1;
  failure_ = got < 0 ? fail_errno(fmt::format("cannot read {}", folder_.log())).value().message : "";
  if (got <= 0) log_.close();
  offset_ += std::max(got, 0L);
  return got;
}

bool RunFollower::follow(bool has_ended) {
  if (!placement_shown_ && !show_placement(has_ended)) return false;
  const long got = read_log();
  const std::size_t whole = has_ended && got <= 0 ? pending_.size() : pending_.rfind('\n') + 1;
  if (whole > 0) {
    judge_.feed(std::string_view(pending_).substr(0, whole));
    observer_.on_output(std::string_view(pending_).substr(0, whole));
    pending_.erase(0, whole);
  }
  if (started_) observer_.on_progress(monotonic_seconds() - *started_, judge_.series());
  return got > 0;
}

/// Output waits a little for the placement, which reads best above it.
bool RunFollower::show_placement(bool has_ended) {
  constexpr double patience = 20;
  if (!started_ && !has_ended) return false;
  const Case& resolved = stored_.resolved;
  const Strings reports = list_directory(folder_.placement_reports());
  const auto complete =
      std::count_if(reports.begin(), reports.end(), [](const std::string& name) { return name.ends_with(".json"); });
  const bool is_incomplete =
      resolved.launcher != "none" && complete < static_cast<long>(resolved.nodes) * resolved.ranks_per_node;
  if (is_incomplete && !has_ended && monotonic_seconds() - *started_ < patience) return false;
  observer_.on_placement(folder_.read_placement_reports());
  placement_shown_ = true;
  return true;
}

void RunFollower::explain_failure(const Outcome& outcome, const Json& ranks, const Strings& last_lines,
                                  Result& result) const {
  const bool was_stopped = outcome.kind == "cancelled" || outcome.kind == "preflight" ||
                           (outcome.kind == "interrupted" && !path_exists(folder_.submission()));
  auto cause = was_stopped ? std::nullopt : diagnose(folder_, stored_);
  if (!cause && outcome.failures.empty()) return;
  if (!cause) {
    const bool has_line = outcome.kind == "rank" && !outcome.lost_peer && !last_lines.empty();
    cause = {{outcome.kind, outcome.failures.front()}, outcome.failed_rank, outcome.failed_node};
    if (has_line) cause->text = excerpt(last_lines.back(), 240);
  }
  for (const auto& rank : ranks.items()) {
    if (cause->node.empty() && cause->rank == rank["rank"].integer()) cause->node = rank["host"].text();
  }
  // shunter's own line in the log says no more than its reason does.
  const bool is_own = cause->signature.kind == outcome.kind && cause->text.starts_with("shunter: ");
  cause->text = may_quote(stored_, outcome) ? redacted(cause->text, stored_.resolved.secrets) : "";
  result.cause = to_json(*cause);
  if (cause->line > 0 && !is_own) result.reasons.insert(result.reasons.begin(), describe(*cause));
}

Result RunFollower::finish(const Outcome& outcome) {
  log_.close();
  while (follow(true)) {
  }
  const Case& resolved = stored_.resolved;
  const Strings tail =
      outcome.failures.empty() ? Strings{} : last_lines_of(folder_, outcome, resolved.launcher != "none");
  Strings failures = outcome.failures;
  if (!failure_.empty()) failures.push_back(failure_);
  const Json ranks = folder_.read_placement_reports();
  const auto placed =
      write_file(folder_.placement(), Json::object({{"format", result_format}, {"ranks", ranks}}).pretty());
  if (!placed) failures.push_back(placed.error().message);

  Result result = judge_.finish(resolved.name, outcome.exit_code, std::move(failures));
  result.dir = folder_.path();
  result.notes.insert(result.notes.end(), stored_.notes.begin(), stored_.notes.end());
  if (!judge_.ran_well()) explain_failure(outcome, ranks, tail, result);
  for (auto& reason : result.reasons) {
    reason = may_quote(stored_, outcome) ? redacted(reason, resolved.secrets)
                                         : without_quote(reason, base_name(folder_.log()));
  }
  if (!may_quote(stored_, outcome) && !result.reasons.empty())
    result.notes.emplace_back("the log may hold a secret, so it is not quoted");

  const Beginning began =
      read_beginning(folder_).value_or(Beginning{stored_.created, read_submission(folder_).value_or(Submission{}).id});
  const RunFacts facts{began.time, outcome.seconds, began.nodes, began.slurm_job, began.versions, stored_.image_path};
  if (const auto written = write_result(folder_, resolved, result, facts); !written) {
    result.verdict = Verdict::fail;
    result.reasons.push_back("the result is not on record: " + written.error().message);
  }
  observer_.on_result(result, outcome.seconds, tail);
  return result;
}

}  // namespace shunter
