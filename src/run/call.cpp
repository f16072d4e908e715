#include "run/call.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "history/run_record.hpp"
#include "run/awaiting.hpp"

namespace shunter {
namespace {

std::string call_file(const RunFolder& folder) { return folder.path() + "/call.json"; }
std::string cases_file(const RunFolder& folder) { return folder.path() + "/call-cases.json"; }
std::string lock_file(const RunFolder& folder) { return folder.path() + "/.call-lock"; }

/// Null for a run that an earlier release started.
Json read_call(const RunFolder& folder) { return read_json_file(call_file(folder)).value_or(Json()); }

/// The runs of one call, as they appear.
class CallRuns {
 public:
  CallRuns(std::string root, std::string id) : root_(std::move(root)), id_(std::move(id)) {}

  /// The case's last attempt so far.
  std::optional<RunFolder> find(std::size_t index) {
    for (const auto& name : list_directory(root_)) {
      if (seen_.contains(name)) continue;
      const RunFolder folder(fmt::format("{}/{}", root_, name));
      if (!path_exists(folder.stored_case())) continue;
      seen_.insert(name);
      const Json call = read_call(folder);
      if (call["id"].text() != id_) continue;
      attempts_[static_cast<std::size_t>(call["case"].integer())][call["attempt"].integer()] = folder.path();
      if (path_exists(lock_file(folder))) lock_path_ = lock_file(folder);
    }
    return last_attempt(index);
  }

  /// As find, but it waits for as long as the call's shunter may still begin the case.
  std::optional<RunFolder> await(std::size_t index, const std::function<bool()>& keep_waiting) {
    while (!attempts_.contains(index) && !find(index) && is_going() && keep_waiting()) wait_for_input({}, 0.5);
    return attempts_.contains(index) ? last_attempt(index) : find(index);
  }

  /// As find, once the call's shunter can begin no more attempts.
  std::optional<RunFolder> await_last(std::size_t index, const std::function<bool()>& keep_waiting) {
    while (is_going() && keep_waiting()) wait_for_input({}, 0.5);
    return find(index);
  }

 private:
  [[nodiscard]] std::optional<RunFolder> last_attempt(std::size_t index) const {
    const auto found = attempts_.find(index);
    return found == attempts_.end() ? std::nullopt : std::optional(RunFolder(found->second.rbegin()->second));
  }

  [[nodiscard]] bool is_going() const {
    if (lock_path_.empty()) return false;
    const auto lock = try_lock_file(lock_path_);
    return lock && !lock->is_open();
  }

  std::string root_;
  std::string id_;
  std::string lock_path_;
  std::set<std::string> seen_;
  std::map<std::size_t, std::map<std::int64_t, std::string>> attempts_;
};

}  // namespace

CallRecord::CallRecord(const std::vector<Case>& cases)
    : cases_(cases), id_(fmt::format("{:020}-{}", microseconds_now(), getpid())) {}

std::size_t CallRecord::index_of(const Case& resolved) const {
  return static_cast<std::size_t>(&resolved - cases_.data());
}

void CallRecord::settle(const Case& resolved, const Result& result) { settled_[index_of(resolved)] = result; }

Expected<void> CallRecord::write(const RunFolder& folder, const Case& resolved, std::size_t attempt) {
  // The folder of a run that could not start is removed, with its lock.
  if (!lock_.is_open() || !path_exists(lock_path_)) {
    lock_path_ = lock_file(folder);
    SHUNTER_TRY(lock_, try_lock_file(lock_path_));
  }
  // One file under many names, or a call would take room by the square of its cases.
  if (link(cases_path_.c_str(), cases_file(folder).c_str()) != 0) {
    Json cases = Json::array();
    for (std::size_t i = 0; i < cases_.size(); ++i)
      cases.push(settled_.contains(i) ? to_json(settled_.at(i)) : Json::object({{"name", cases_[i].name}}));
    cases_path_ = cases_file(folder);
    SHUNTER_CHECK(write_file(cases_path_, cases.line()));
  }
  return write_file(call_file(folder),
                    Json::object({{"id", id_}, {"case", index_of(resolved)}, {"attempt", attempt}}).line());
}

std::vector<RunFolder> open_calls_or_latest(const std::vector<RunFolder>& all) {
  std::vector<RunFolder> chosen;
  std::set<std::string> ids;
  for (const auto& folder : all) {
    if (path_exists(folder.result())) continue;
    const std::string id = read_call(folder)["id"].text();
    if (id.empty() || ids.insert(id).second) chosen.push_back(folder);
  }
  if (!chosen.empty()) return chosen;
  // Folders' names tell the time only to the second.
  const RunFolder* latest = &all.back();
  std::string latest_id;
  for (const auto& folder : all) {
    std::string id = read_call(folder)["id"].text();
    if (id < latest_id) continue;
    latest = &folder;
    latest_id = std::move(id);
  }
  return {*latest};
}

Expected<std::vector<Result>> await_call(const RunFolder& member, const Environment& env, RunObserver& observer,
                                         const std::function<bool()>& keep_waiting) {
  const Json call = read_call(member);
  // Earlier releases kept the cases in call.json.
  SHUNTER_TRY(const Json cases,
              call.is_null() || !call["cases"].is_null() ? call["cases"] : read_json_file(cases_file(member)));
  std::vector<Result> results;
  CallRuns runs(parent_path(member.path()), call["id"].text());
  for (const auto& listed : cases.items()) {
    const bool is_settled = !listed["verdict"].is_null();
    if (const auto folder = is_settled ? std::nullopt : runs.await(results.size(), keep_waiting)) {
      SHUNTER_TRY(Result result, await_run(*folder, env, observer, keep_waiting));
      results.push_back(std::move(result));
      continue;
    }
    results.push_back(result_from_json(listed));
    if (!is_settled) results.back().reasons = {"the case never began, or its run folder is gone"};
    observer.on_result(results.back(), 0, {});
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto retried = results[i].cause["infrastructure"].is_true() ? runs.await_last(i, keep_waiting) : std::nullopt;
    if (!retried || retried->path() == results[i].dir) continue;
    SHUNTER_TRY(results[i], await_run(*retried, env, observer, keep_waiting));
  }
  if (!results.empty()) return results;
  SHUNTER_TRY(Result alone, await_run(member, env, observer, keep_waiting));
  return std::vector{std::move(alone)};
}

}  // namespace shunter
