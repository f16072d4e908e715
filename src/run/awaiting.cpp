#include "run/awaiting.hpp"

#include <algorithm>
#include <csignal>

#include "base/duration.hpp"
#include "bind/node_logs.hpp"
#include "history/run_record.hpp"
#include "launch/commands.hpp"
#include "run/follower.hpp"

namespace shunter {
namespace {

double seconds_since(std::time_t time) { return std::max(std::difftime(std::time(nullptr), time), 0.0); }

/// Tells from a run's files, and now and then from Slurm, when its job is over.
class JobWatch {
 public:
  enum class Phase { going, over, unconfirmed };

  JobWatch(const RunFolder& folder, Submission submission, const Environment& env, RunObserver& observer)
      : folder_(folder), job_(std::move(submission)), env_(env), observer_(observer), queue_(env) {
    if (job_.id.empty() && !job_.doubt.empty())
      observer_.on_notice(fmt::format("Looking for the job, which Slurm may or may not have got: {}", job_.doubt));
  }

  Phase look(const std::optional<Beginning>& beginning) {
    const double now = monotonic_seconds();
    if (job_.id.empty()) adopt_id(beginning ? beginning->slurm_job : read_submission(folder_).value_or(job_).id);
    if (beginning && !std::exchange(has_begun_, true)) say("RUNNING");
    if (!outcome_ && (outcome_ = read_outcome(folder_))) note_event(now);
    if (!is_cancelled_ && (is_cancelled_ = path_exists(folder_.cancelled()))) note_event(now);
    if (is_cancelled_ && !has_begun_) return Phase::over;
    if (outcome_ && !job_.next.empty() && (!may_be_slurms_doing() || path_exists(RunFiles(job_.next).started())))
      return Phase::over;
    if (const auto answer = queue_.poll(job_)) take(*answer, now);

    // A shared file system may show the job's last files a little late.
    if (left_queue_at_ && (outcome_ || now > *left_queue_at_ + 2)) return Phase::over;
    if (outcome_ && now > event_at_ + patience()) return Phase::over;
    return job_.id.empty() && has_looked_enough(now) ? Phase::unconfirmed : Phase::going;
  }

  /// Once the job is over, with the folder's lock.
  Outcome outcome() {
    Outcome outcome = outcome_.value_or(Outcome{1, {}, "slurm"});
    if (is_cancelled_ && may_be_slurms_doing())
      outcome = {128 + SIGTERM, {"the run was cancelled"}, "cancelled", {}, {}, false, outcome.seconds};
    if (!outcome_) {
      if (const auto merged = NodeLogs(folder_).finish(); !merged) outcome.failures.push_back(merged.error().message);
    }
    // Ranks that exit 0 on Slurm's TERM could be gone before the watcher gets its own.
    const bool only_seems_good = outcome_ && outcome.failures.empty() && is_imposed_end(state_);
    if (outcome.kind == "cancelled" || (!may_be_slurms_doing() && !only_seems_good)) return outcome;
    if (state_.empty() && left_queue_at_) state_ = accounted_state(job_, env_);
    if (is_imposed_end(state_)) {
      const std::string reason = fmt::format("Slurm ended the job: {}", state_);
      if (const auto log = open_to_append(folder_.log())) write_all(log->get(), fmt::format("shunter: {}\n", reason));
      outcome.failures.insert(outcome.failures.begin(), reason);
      if (state_ == "TIMEOUT") outcome.exit_code = exit_timed_out;
    } else if (!outcome_) {
      outcome.failures.insert(outcome.failures.begin(), fmt::format("Slurm job {} ended{} before the run {}", job_.id,
                                                                    state_.empty() ? ", and Slurm no longer knows why,"
                                                                                   : fmt::format(" as {}", state_),
                                                                    has_begun_ ? "did" : "began"));
    }
    return outcome;
  }

  [[nodiscard]] const Submission& job() const { return job_; }

 private:
  /// Slurm ends a job with signals, so only its state tells a time limit or preemption from a crash.
  [[nodiscard]] bool may_be_slurms_doing() const {
    return !outcome_ || outcome_->kind == "interrupted" || outcome_->kind == "launcher" || outcome_->kind == "rank";
  }

  /// For how long Slurm's word is awaited once the job's files show its end.
  [[nodiscard]] double patience() const {
    if (hides_end(state_)) return 300;
    // The first answer since then may be to a question from before.
    return may_be_slurms_doing() || answers_since_event_ < 2 ? 30 : 3;
  }

  void note_event(double now) {
    event_at_ = now;
    answers_since_event_ = 0;
    queue_.hurry();
  }

  void adopt_id(const std::string& id) {
    if (id.empty()) return;
    job_.id = id;
    if (!write_submission(folder_, job_)) return;
    observer_.on_notice(fmt::format("Slurm did get it, as job {}", id));
  }

  void say(const std::string& state) {
    if (std::exchange(said_, state) != state) observer_.on_notice(fmt::format("Slurm job {}: {}", job_.id, state));
  }

  void take(const Expected<QueueListing>& answer, double now) {
    ++answers_since_event_;
    if (!answer) {
      if (!std::exchange(is_silent_, true))
        observer_.on_notice(
            fmt::format("Slurm does not answer, but the job may go on; still waiting ({})", answer.error().message));
      first_miss_.reset();
      return;
    }
    if (std::exchange(is_silent_, false)) observer_.on_notice("Slurm answers again");
    const QueueEntry* entry = find_job(*answer, job_);
    if (entry == nullptr && job_.id.empty()) {
      // A controller that has just woken may answer this before it reads the submission.
      first_miss_ = first_miss_.value_or(now);
      last_miss_ = now;
      return;
    }
    if (entry != nullptr && job_.id.empty()) adopt_id(entry->id);
    if (entry != nullptr) state_ = entry->state;
    if (entry == nullptr && !is_imposed_end(state_)) state_.clear();
    misses_ = entry == nullptr ? misses_ + 1 : 0;
    // One empty answer may be a slip of a busy controller or of a site's cache.
    if (misses_ == 1 && !outcome_) return queue_.hurry();
    if (entry == nullptr || entry->has_ended()) {
      left_queue_at_ = left_queue_at_.value_or(now);
      return;
    }
    left_queue_at_.reset();
    if (!outcome_ && (!has_begun_ || !entry->is_waiting()))
      say(entry->state == "RUNNING" ? entry->state : entry->text());
  }

  bool has_looked_enough(double now) {
    constexpr double while_silent = 10;
    if (!first_miss_) return now > created_ + std::max(while_silent * job_.confirm_limit, 60.0);
    const double deadline = *first_miss_ + job_.confirm_limit;
    if (now > deadline && !std::exchange(has_asked_last_, true)) queue_.hurry();
    return last_miss_ > deadline;
  }

  const RunFolder& folder_;
  Submission job_;
  const Environment& env_;
  RunObserver& observer_;
  QueueWatch queue_;
  std::optional<Outcome> outcome_;
  std::string state_;
  std::string said_;
  bool has_begun_ = false;
  bool is_cancelled_ = false;
  bool is_silent_ = false;
  bool has_asked_last_ = false;
  double created_ = monotonic_seconds();
  double event_at_ = 0;
  int answers_since_event_ = 0;
  int misses_ = 0;  ///< answers in a row that lack a job whose id is known
  double last_miss_ = 0;
  std::optional<double> first_miss_;
  std::optional<double> left_queue_at_;
};

std::string unconfirmed(const Submission& job) {
  return fmt::format(
      "the submission is unconfirmed: no such job has shown up so far, and it was not submitted again ({})",
      job.doubt.empty() ? "sbatch was cut short" : job.doubt);
}

Result leave(const RunFolder& folder, const std::string& name, const std::string& why, RunObserver& observer) {
  Result result{name, Verdict::fail, {why}, {}, folder.path()};
  result.notes.push_back(
      fmt::format("nothing is recorded yet; use 'shunter wait' or 'shunter cancel' on {}", folder.path()));
  observer.on_result(result, 0, {});
  return result;
}

/// A record that is damaged or of a newer format is an error, and is never written over.
Expected<Result> show_recorded(const RunFolder& folder, RunObserver& observer) {
  SHUNTER_TRY(RunRecord record, read_record(folder.path()));
  observer.on_result(record.result, record.seconds, {});
  return std::move(record.result);
}

}  // namespace

Expected<Result> await_run(const RunFolder& folder, const Environment& env, RunObserver& observer,
                           const std::function<bool()>& keep_waiting, const Case* started) {
  if (path_exists(folder.result())) return show_recorded(folder, observer);
  SHUNTER_TRY(StoredCase stored, load_case(folder));
  if (started != nullptr) {
    stored.resolved.secrets = secrets_of(*started, env);
    stored.knows_secrets = true;
  }
  RunFollower follower(folder, stored, observer);
  std::optional<JobWatch> job;
  if (auto submission = read_submission(folder)) job.emplace(folder, std::move(*submission), env, observer);

  std::optional<Beginning> beginning;
  const double since = monotonic_seconds();
  for (bool is_over = !job;;) {
    if (!beginning && (beginning = read_beginning(folder))) follower.start_clock(seconds_since(beginning->time));
    const auto phase = is_over ? JobWatch::Phase::over : job->look(beginning);
    if (phase == JobWatch::Phase::unconfirmed)
      return leave(folder, stored.resolved.name, unconfirmed(job->job()), observer);
    is_over = phase == JobWatch::Phase::over;
    // The shunter that runs a case without Slurm holds this lock until it has written the result.
    SHUNTER_TRY(const Fd lock, is_over ? folder.try_lock() : Fd());
    if (lock.is_open()) {
      if (path_exists(folder.result())) {
        while (follower.follow(true)) {
        }
        return show_recorded(folder, observer);
      }
      if (job) return follower.finish(job->outcome());
      return follower.finish(
          read_outcome(folder).value_or(Outcome{1, {"shunter was killed before the run ended"}, "interrupted"}));
    }
    const bool is_busy = follower.follow();
    if (!keep_waiting())
      return leave(folder, stored.resolved.name, "shunter stopped following the run, which goes on", observer);
    // A shared file system is not asked more often than a person would notice.
    if (!is_busy) wait_for_input({}, std::clamp((monotonic_seconds() - since) / 100, 0.05, 0.5));
  }
}

std::optional<Result> confirm_submission(const RunFolder& folder, const std::string& name, const Environment& env,
                                         RunObserver& observer, Interruptions& interruptions) {
  JobWatch watch(folder, read_submission(folder).value_or(Submission{}), env, observer);
  while (watch.look(read_beginning(folder)) == JobWatch::Phase::going && watch.job().id.empty() &&
         interruptions.count() == 0)
    wait_for_input({}, 0.1);
  if (!watch.job().id.empty()) return std::nullopt;
  return leave(folder, name, unconfirmed(watch.job()), observer);
}

Expected<std::string> cancel_run(const RunFolder& folder, const Environment& env) {
  SHUNTER_CHECK(write_file(folder.cancelled(), ""));
  const auto submission = read_submission(folder);
  const auto told = submission ? cancel_job(*submission, env) : Expected<void>();
  return told ? ""
              : fmt::format("Slurm could not be told, but the job will end itself when it runs ({})",
                            told.error().message);
}

}  // namespace shunter
