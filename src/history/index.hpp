#pragma once

#include "history/entries.hpp"

namespace shunter {

/// Finds runs in a folder of run folders without reading them all. It only says where to look: every answer is read
/// from the records themselves, and an index that is stale, damaged or missing is put right on the way.
class RunIndex {
 public:
  explicit RunIndex(const std::string& root);

  /// Newest first.
  Expected<std::vector<RunRecord>> find(const RunFilter& filter);

  /// Makes the next find() read every record again.
  void forget();

  /// These three are as of the last find(). A problem is a record that was skipped.
  [[nodiscard]] const Errors& problems() const { return problems_; }
  [[nodiscard]] std::size_t unfinished() const { return unfinished_; }

  /// What happened to the index itself.
  [[nodiscard]] const Strings& notes() const { return notes_; }

  /// The names of the jobs on record, to suggest for one that is misspelt.
  Strings jobs();

 private:
  [[nodiscard]] std::string dir_of(const std::string& folder) const;
  void open();
  Expected<void> refresh();
  void compare_listing(Strings& changed);
  [[nodiscard]] bool has_changed(const SnapshotDatabase::Row& unsettled) const;
  void index_again(const Strings& folders);
  void add(const std::string& folder);
  std::optional<std::vector<RunRecord>> read_selected(const RunFilter& filter);
  void read_problems();
  void save();

  std::string root_;
  std::string home_;  ///< a folder of its own, so that writing the index does not look like a change of the root
  std::optional<SnapshotDatabase> database_;
  bool is_fresh_ = false;
  Errors problems_;
  std::size_t unfinished_ = 0;
  Strings notes_;
};

/// Tells every index of the folder to look again. It costs one system call, and needs no index.
void announce_change(const std::string& root);

}  // namespace shunter
