#pragma once

#include <limits>
#include <tuple>

#include "history/database.hpp"
#include "history/run_record.hpp"

// The tables of the index that turn a filter into the names of run folders.
namespace shunter {

/// Which runs are wanted. What is left empty lets all through.
struct RunFilter {
  static constexpr std::size_t no_limit = std::numeric_limits<int>::max();

  std::string job{};
  std::string name{};  ///< of the case
  std::string site{};
  std::string verdict{};
  Strings labels{};  ///< "NAME=VALUE"; a run must have all
  std::time_t since = std::numeric_limits<std::time_t>::min();
  std::time_t until = std::numeric_limits<std::time_t>::max();  ///< inclusive
  std::optional<bool> compared{};                               ///< whether it is a run of a comparison
  bool latest_of_each_case = false;
  std::size_t limit = no_limit;

  [[nodiscard]] bool admits(const RunRecord& record) const;
};

struct RunEntry {
  std::int64_t started = 0;
  std::int64_t sequence = 0;
  std::string folder;

  bool operator<(const RunEntry& other) const {
    return std::tie(started, sequence, folder) < std::tie(other.started, other.sequence, other.folder);
  }
};

void create_entries(SnapshotDatabase& database);
void add_entries(SnapshotDatabase& database, const RunRecord& record);
void remove_entries(SnapshotDatabase& database, const Strings& folders);

/// Newest first.
std::vector<RunEntry> select_entries(SnapshotDatabase& database, const RunFilter& filter);
Strings jobs_with_entries(SnapshotDatabase& database);

}  // namespace shunter
