#include "run/run_all.hpp"

#include <algorithm>
#include <csignal>

#include "base/duration.hpp"
#include "run/awaiting.hpp"
#include "run/setup.hpp"

namespace shunter {
namespace {

constexpr std::string_view not_begun = "the run was interrupted before this case began";

/// One case on its way to a result.
struct Slot {
  const Case* resolved;
  std::optional<Result> result{};
  std::optional<RunFolder> submitted{};
  Strings earlier_attempts{};
  bool was_refused = false;
};

class Runner {
 public:
  Runner(const std::vector<Case>& cases, const RunOptions& options, const LaunchContext& context,
         Interruptions& interruptions, RunObserver& observer)
      : options_(options), context_(context), interruptions_(interruptions), observer_(observer), call_(cases) {
    for (const auto& each : cases) slots_.push_back({&each});
  }

  Checked<std::vector<Result>> run() && {
    for (auto& slot : slots_) {
      set_up(slot);
      if (slot.result) call_.settle(*slot.resolved, *slot.result);
    }
    if (options_.shares_job) submit_together();
    for (auto& slot : slots_) {
      while (!slot.result) advance(slot);
    }
    if (!has_started_ && !errors_.empty()) return tl::make_unexpected(tidy_errors(errors_));
    std::vector<Result> results;
    results.reserve(slots_.size());
    for (auto& slot : slots_) {
      if (slot.was_refused) observer_.on_result(*slot.result, 0, {});
      results.push_back(std::move(*slot.result));
    }
    return results;
  }

 private:
  [[nodiscard]] bool is_batch(const Slot& slot) const { return venue_of(*slot.resolved, context_.env) == Venue::batch; }

  void give_up(Slot& slot, const Error& error) {
    errors_.push_back(error);
    slot.was_refused = true;
    slot.result = {slot.resolved->name, Verdict::fail, {"it could not be started: " + error.message}};
  }

  void set_up(Slot& slot) {
    if (!slot.resolved->skipped.empty()) {
      slot.result = {slot.resolved->name, Verdict::skip, {slot.resolved->skipped}};
      return observer_.on_result(*slot.result, 0, {});
    }
    Environment env = context_.env;
    for (const auto& [name, value] : slot.resolved->secrets) env.set(name, value);
    for (const auto& step : slot.resolved->setup) {
      if (!steps_.contains(step.output)) steps_.emplace(step.output, ensure_made(step, env, interruptions_, observer_));
      const auto& made = steps_.at(step.output);
      if (made) continue;
      slot.result = {slot.resolved->name, Verdict::fail, {made.error().message}, {}, {}, {}, {made.error().hint}};
      return observer_.on_result(*slot.result, 0, {});
    }
  }

  void submit(const std::vector<Slot*>& slots, const Strings& sbatch_options = {}) {
    std::vector<const Case*> cases;
    cases.reserve(slots.size());
    for (const Slot* slot : slots) cases.push_back(slot->resolved);
    const auto folders =
        submit_cases(cases, slots.front()->earlier_attempts, call_, sbatch_options, options_.root, context_);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (folders) {
        slots[i]->submitted = (*folders)[i];
      } else {
        give_up(*slots[i], folders.error());
      }
    }
    if (!folders) return;
    has_started_ = true;
    const std::string id = job_of(*slots.front());
    if (id.empty()) return;
    job_ids_.push_back(id);
    observer_.on_notice(
        fmt::format("Submitted {} as Slurm job {}",
                    slots.size() == 1 ? excerpt(cases.front()->name, 200) : counted(slots.size(), "case"), id));
  }

  static std::string job_of(const Slot& slot) { return read_submission(*slot.submitted).value_or(Submission{}).id; }

  void submit_together() {
    std::vector<Slot*> batch;
    for (auto& slot : slots_) {
      if (!slot.result && is_batch(slot)) batch.push_back(&slot);
    }
    if (!batch.empty() && interruptions_.count() == 0) submit(batch);
  }

  /// Submits cases until the cap is reached.
  void fill_queue() {
    auto in_flight = std::count_if(slots_.begin(), slots_.end(), [](const Slot& slot) {
      return slot.submitted && !slot.result && !path_exists(slot.submitted->outcome());
    });
    for (auto& slot : slots_) {
      if (in_flight >= options_.most_jobs || interruptions_.count() > 0) return;
      if (slot.result || slot.submitted || !is_batch(slot)) continue;
      submit({&slot});
      in_flight += slot.submitted ? 1 : 0;
    }
  }

  /// Ctrl-C cancels. Any other signal, as when the terminal is lost, leaves the jobs to Slurm.
  bool keep_waiting() {
    const int interrupts = interruptions_.count();
    if (interrupts == 0 && monotonic_seconds() >= next_fill_) {
      next_fill_ = monotonic_seconds() + 1;
      fill_queue();
    }
    if (interrupts == 0) return true;
    if (interruptions_.first_signal() != SIGINT) return false;
    if (!std::exchange(has_cancelled_, true)) cancel_all();
    return interrupts == 1;
  }

  void cancel_all() {
    observer_.on_notice("Cancelling");
    for (const auto& slot : slots_) {
      if (!slot.submitted || slot.result || path_exists(slot.submitted->outcome())) continue;
      const auto warning = cancel_run(*slot.submitted, context_.env);
      if (!warning || !warning->empty()) observer_.on_notice(warning ? *warning : warning.error().message);
    }
  }

  /// With nobody to wait, Slurm keeps the cap: each job follows an earlier one.
  void detach(Slot& slot) {
    const auto cap = static_cast<std::size_t>(options_.most_jobs);
    if (!slot.submitted)
      submit({&slot},
             job_ids_.size() < cap ? Strings{} : Strings{"--dependency=afterany:" + job_ids_[job_ids_.size() - cap]});
    if (!slot.submitted) return;
    if (job_of(slot).empty()) {
      slot.result = confirm_submission(*slot.submitted, slot.resolved->name, context_.env, observer_, interruptions_);
      if (slot.result) return;
      job_ids_.push_back(job_of(slot));
    }
    slot.result = {
        slot.resolved->name, Verdict::skip, {"submitted as Slurm job " + job_of(slot)}, {}, slot.submitted->path()};
  }

  void advance(Slot& slot) {
    if (!slot.submitted && interruptions_.count() > 0) {
      slot.result = {slot.resolved->name, Verdict::skip, {std::string(not_begun)}};
      return;
    }
    if (options_.detaches) return detach(slot);
    if (is_batch(slot) && !slot.submitted) submit({&slot});
    if (slot.result) return;
    if (slot.submitted) fill_queue();
    auto result = slot.submitted
                      ? await_run(
                            *slot.submitted, context_.env, observer_, [&] { return keep_waiting(); }, slot.resolved)
                      : run_case(*slot.resolved, slot.earlier_attempts, call_, options_.root, context_, interruptions_,
                                 observer_);
    if (!result) return give_up(slot, result.error());
    has_started_ = true;
    if (!should_retry(slot, *result)) {
      slot.result = std::move(*result);
      return;
    }
    const std::string& why = result->cause["summary"].text();
    slot.earlier_attempts.push_back(fmt::format("an earlier attempt ended in {}: {}", why, result->dir.value_or("")));
    slot.submitted.reset();
    observer_.on_notice(fmt::format("Retrying after {} ({} of {})", why, slot.earlier_attempts.size(),
                                    slot.resolved->text("launch.retries")));
  }

  bool should_retry(const Slot& slot, const Result& result) {
    // A second job would get other nodes than the rest did.
    if (interruptions_.count() > 0 || (options_.shares_job && slot.submitted)) return false;
    return result.verdict == Verdict::fail && result.cause["infrastructure"].is_true() &&
           std::ssize(slot.earlier_attempts) < parse_int(slot.resolved->text("launch.retries")).value_or(0);
  }

  const RunOptions& options_;
  const LaunchContext& context_;
  Interruptions& interruptions_;
  RunObserver& observer_;
  CallRecord call_;
  std::vector<Slot> slots_;
  std::map<std::string, Expected<void>> steps_;
  Strings job_ids_;
  Errors errors_;
  bool has_started_ = false;
  bool has_cancelled_ = false;
  double next_fill_ = 0;
};

}  // namespace

Checked<std::vector<Result>> run_all(const std::vector<Case>& cases, const RunOptions& options,
                                     const LaunchContext& context, Interruptions& interruptions,
                                     RunObserver& observer) {
  return Runner(cases, options, context, interruptions, observer).run();
}

bool call_passed(const std::vector<Result>& results) {
  const auto is_bad = [](const Result& result) {
    return result.verdict == Verdict::fail || result.reasons == Strings{std::string(not_begun)};
  };
  return std::none_of(results.begin(), results.end(), is_bad) &&
         std::any_of(results.begin(), results.end(),
                     [](const Result& result) { return result.verdict == Verdict::pass; });
}

}  // namespace shunter
