#include <algorithm>

#include "base/duration.hpp"
#include "history/run_record.hpp"
#include "run/awaiting.hpp"

namespace shunter {
namespace {

RunStatus recorded_status(const RunFolder& folder, const std::string& slurm_job) {
  const auto record = read_record(folder.path());
  if (!record) return {std::string(base_name(folder.path())), "unknown", slurm_job, record.error().message};
  const Result& result = record->result;
  return {result.name, std::string(name_of(result.verdict)), slurm_job,
          result.reasons.empty() ? "" : result.reasons.front()};
}

}  // namespace

std::vector<RunStatus> statuses_of(const std::vector<RunFolder>& folders, const Environment& env) {
  constexpr double patience = 20;
  std::map<Strings, Expected<QueueListing>> listings;
  const auto ask_slurm = [&](RunStatus status, const Submission& job) {
    Submission any = job;
    any.id.clear();
    const Strings command = squeue_command(any);
    if (!listings.contains(command))
      listings.emplace(command, capture(command, client_environment(env), patience).and_then(parse_queue));
    const auto& listing = listings.at(command);
    const QueueEntry* entry = listing ? find_job(*listing, job) : nullptr;
    if (!listing) return RunStatus{status.name, "unknown", job.id, listing.error().message};
    if (entry == nullptr && job.id.empty()) return RunStatus{status.name, "unconfirmed", "", job.doubt};
    if (entry == nullptr || entry->has_ended()) return status;
    return RunStatus{status.name, entry->is_waiting() ? "pending" : "running", entry->id,
                     entry->state == "RUNNING" ? "" : entry->text()};
  };
  const auto status_of = [&](const RunFolder& folder) -> RunStatus {
    const auto job = read_submission(folder);
    const std::string id = job ? job->id : "";
    if (path_exists(folder.result())) return recorded_status(folder, id);
    RunStatus ended{read_json_file(folder.stored_case()).value_or(Json())["name"].text(),
                    path_exists(folder.cancelled()) ? "cancelled" : "ended", id, "not judged yet; use 'shunter wait'"};
    if (path_exists(folder.outcome()) || ended.state == "cancelled") return ended;
    if (job) return ask_slurm(std::move(ended), *job);
    const auto lock = folder.try_lock();
    return lock && !lock->is_open() ? RunStatus{ended.name, "running"} : ended;
  };
  std::vector<RunStatus> statuses;
  statuses.reserve(folders.size());
  for (const auto& folder : folders) {
    RunStatus& status = statuses.emplace_back(status_of(folder));
    if (const auto began = status.state == "running" && status.detail.empty() ? read_beginning(folder) : std::nullopt)
      status.detail = "for " + format_duration(std::max(std::difftime(std::time(nullptr), began->time), 0.0));
  }
  return statuses;
}

}  // namespace shunter
