#pragma once

#include <functional>

#include "run/observer.hpp"

// A call is one `shunter run`, with all its cases. Each of its run folders tells of the whole call, so
// that `wait` can judge it when its shunter is gone.
namespace shunter {

class CallRecord {
 public:
  /// The cases outlive it.
  explicit CallRecord(const std::vector<Case>& cases);

  /// The case has this result, and will get no folder. All such cases are settled before the first write.
  void settle(const Case& resolved, const Result& result);

  Expected<void> write(const RunFolder& folder, const Case& resolved, std::size_t attempt);

 private:
  [[nodiscard]] std::size_t index_of(const Case& resolved) const;

  const std::vector<Case>& cases_;
  std::string id_;
  std::map<std::size_t, Result> settled_;
  std::string cases_path_;
  std::string lock_path_;
  Fd lock_;  ///< held while more cases may begin
};

/// One run of each call that has an unfinished run, or else of the latest call. `all` is oldest first.
std::vector<RunFolder> open_calls_or_latest(const std::vector<RunFolder>& all);

/// Follows every case of the call that `member` belongs to, as await_run does. A case that never began fails.
Expected<std::vector<Result>> await_call(const RunFolder& member, const Environment& env, RunObserver& observer,
                                         const std::function<bool()>& keep_waiting);

}  // namespace shunter
