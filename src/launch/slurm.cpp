#include "launch/slurm.hpp"

#include <algorithm>

#include "base/duration.hpp"
#include "bind/watch_plan.hpp"

namespace shunter {
namespace {

/// Longer than any client waits for the controller by itself.
constexpr double longest_call = 300;

std::string words_of(const Captured& said, std::string_view program) {
  if (said.timed_out) return fmt::format("{} did not answer in time", program);
  Strings lines;
  for (const auto line : split(said.err, '\n')) {
    if (!trim(line).empty()) lines.push_back(excerpt(trim(line), 500));
  }
  return lines.empty() ? fmt::format("{} {}", program, describe(said.exit)) : join(lines, "; ");
}

Strings on_cluster(Strings command, const Submission& submission) {
  if (!submission.cluster.empty()) command.insert(command.begin() + 1, "--clusters=" + submission.cluster);
  return command;
}

}  // namespace

Expected<void> write_submission(const RunFolder& folder, const Submission& submission) {
  return write_file_durably(folder.submission(), Json::object({{"job", submission.id},
                                                               {"cluster", submission.cluster},
                                                               {"name", submission.name},
                                                               {"user", submission.user},
                                                               {"script", submission.script},
                                                               {"next", submission.next},
                                                               {"doubt", submission.doubt},
                                                               {"confirm_limit", submission.confirm_limit}})
                                                     .pretty());
}

std::optional<Submission> read_submission(const RunFolder& folder) {
  const auto read = read_json_file(folder.submission());
  if (!read) return std::nullopt;
  const Json& json = *read;
  const std::string& id = json["job"].text();
  return Submission{json["script"].text(),          json["name"].text(), static_cast<int>(json["user"].integer()),
                    json["confirm_limit"].number(), json["next"].text(), all_digits(id) ? id : "",
                    json["cluster"].text(),         json["doubt"].text()};
}

bool leaves_doubt(std::string_view words) {
  const std::string text = lower(words);
  const auto signs = split(
      "socket timed out|unable to contact slurm controller|zero bytes were transmitted|unexpected message received|"
      "communication connection failure|communication shutdown failure|unexpected missing socket|broken pipe|"
      "message receive failure|message send failure|insane message length|transport endpoint is not connected|"
      "connection timed out|connection reset by peer|connection refused|connection forced closed|"
      "delayed socket error|header lengths are longer",
      '|');
  return std::any_of(signs.begin(), signs.end(), [&](std::string_view sign) { return contains(text, sign); });
}

Expected<void> submit(Submission& submission, const Strings& options, const Environment& env) {
  Strings command{"sbatch", "--parsable"};
  command.insert(command.end(), options.begin(), options.end());
  command.push_back(submission.script);
  SHUNTER_TRY(const Captured said, capture(command, env, longest_call));
  // Sites' wrappers print lines of their own, and may drop --parsable.
  const std::string parsable = replace_all(replace_all(said.out, "Submitted batch job ", ""), " on cluster ", ";");
  for (const auto line : split(parsable, '\n')) {
    const auto parts = split(trim(line), ';');
    if (parts.empty() || parts.front().empty() || !all_digits(parts.front())) continue;
    submission.id = parts.front();
    submission.cluster = parts.size() > 1 ? parts[1] : "";
  }
  if (!submission.id.empty()) {
    write_err(said.err);
    return {};
  }
  submission.doubt = said.succeeded() ? "sbatch named no job" : words_of(said, "sbatch");
  if (said.succeeded() || said.timed_out || said.exit.signal != 0 || leaves_doubt(said.err)) return {};
  return fail(fmt::format("Slurm refused the job: {}", submission.doubt), "--dry-run shows the request");
}

bool is_imposed_end(std::string_view state) {
  return is_one_of(state, "CANCELLED TIMEOUT NODE_FAIL PREEMPTED OUT_OF_MEMORY BOOT_FAIL DEADLINE");
}

bool hides_end(std::string_view state) { return is_one_of(state, "COMPLETING STAGE_OUT"); }

bool QueueEntry::has_ended() const { return is_one_of(state, "COMPLETED FAILED") || is_imposed_end(state); }

bool QueueEntry::is_waiting() const {
  return is_one_of(state,
                   "PENDING CONFIGURING EXPEDITING REQUEUED REQUEUE_FED REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT");
}

std::string QueueEntry::text() const {
  std::string text = reason.empty() || reason == "None" ? state : fmt::format("{} ({})", state, reason);
  if (state == "PENDING" && !start.empty() && is_digit(start.front()))
    text += ", expected to start " + replace_all(start, "T", " ");
  if (is_one_of(reason, "PartitionConfig PartitionNodeLimit PartitionTimeLimit BadConstraints"))
    text += "; as it is, the partition cannot run it";
  return text;
}

Strings squeue_command(const Submission& submission) {
  return on_cluster({"squeue", "--noheader", "--all", "--states=all", "--format=%i|%T|%S|%r|%j|%o",
                     submission.id.empty() ? fmt::format("--user={}", submission.user) : "--jobs=" + submission.id},
                    submission);
}

Environment client_environment(Environment env) {
  for (const auto& name : env.names()) {
    if (name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") || name.starts_with("SACCT_") ||
        name == "SLURM_TIME_FORMAT")
      env.unset(name);
  }
  return env;
}

Expected<QueueListing> parse_queue(const Captured& squeue) {
  QueueListing listing;
  const bool is_forgotten = contains(squeue.err, "Invalid job id");
  if (!squeue.succeeded() && !is_forgotten) return fail(words_of(squeue, "squeue"));
  std::string_view unreadable;
  for (const auto line : split(squeue.out, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() < 6) {
      if (!trim(line).empty() && !line.starts_with("CLUSTER:")) unreadable = trim(line);
      continue;
    }
    listing.push_back({std::string(trim(fields[0])), excerpt(fields[1], 40), excerpt(fields[2], 40),
                       excerpt(fields[3], 200),
                       std::string(line.substr(static_cast<std::size_t>(fields[4].data() - line.data())))});
  }
  // Beside lines in the format that was asked for it is a greeting, but alone it may be the job.
  if (listing.empty() && !unreadable.empty() && !is_forgotten)
    return fail(fmt::format("squeue's answer is not in the format that was asked for: {}", excerpt(unreadable, 100)));
  return listing;
}

const QueueEntry* find_job(const QueueListing& listing, const Submission& submission) {
  const QueueEntry* found = nullptr;
  for (const auto& entry : listing) {
    const bool has_script = entry.name_and_script.ends_with("|" + submission.script);
    const bool has_name = entry.name_and_script.starts_with(submission.name + "|");
    if (submission.id.empty() ? has_script : entry.id == submission.id && (has_script || has_name)) found = &entry;
    // In a federation, the clusters that did not get the job list it too.
    if (found != nullptr && found->state != "REVOKED") break;
  }
  return found;
}

std::optional<Expected<QueueListing>> QueueWatch::poll(const Submission& submission) {
  constexpr double longest_pause = 30;
  if (!call_ && monotonic_seconds() >= next_)
    call_ = std::make_unique<BackgroundCall>(squeue_command(submission), env_, longest_call);
  const Captured* said = call_ ? call_->answer() : nullptr;
  if (said == nullptr) return std::nullopt;
  auto listing = parse_queue(*said);
  call_.reset();
  next_ = monotonic_seconds() + pause_;
  pause_ = std::min(2 * pause_, longest_pause);
  return listing;
}

void QueueWatch::hurry() {
  pause_ = 0.5;
  next_ = monotonic_seconds() + 0.2;
}

std::string accounted_state(const Submission& submission, const Environment& env) {
  const auto said = capture(
      on_cluster({"sacct", "--noheader", "--allocations", "--parsable2", "--format=State", "--jobs=" + submission.id},
                 submission),
      client_environment(env), 20);
  const auto lines = said && said->succeeded() ? split(said->out, '\n') : std::vector<std::string_view>{};
  return lines.empty() || words(lines.front()).empty() ? "" : excerpt(words(lines.front()).front(), 40);
}

Expected<void> cancel_job(const Submission& submission, const Environment& env) {
  constexpr double patience = 60;
  const Environment clean = client_environment(env);
  const auto listing = capture(squeue_command(submission), clean, patience).and_then(parse_queue);
  if (!listing && submission.id.empty()) return tl::make_unexpected(listing.error());
  const QueueEntry* job = listing ? find_job(*listing, submission) : nullptr;
  const std::string& id = job == nullptr ? submission.id : job->id;
  const bool is_reused =
      job == nullptr && listing &&
      std::any_of(listing->begin(), listing->end(), [&](const QueueEntry& entry) { return entry.id == id; });
  if (id.empty() || is_reused || (job != nullptr && job->has_ended())) return {};
  SHUNTER_TRY(const Captured said, capture(on_cluster({"scancel", id}, submission), clean, patience));
  if (said.succeeded() || contains(said.err, "Invalid job id")) return {};
  return fail(words_of(said, "scancel"));
}

}  // namespace shunter
