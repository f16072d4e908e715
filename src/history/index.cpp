#include "history/index.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <tuple>

#include "base/files.hpp"
#include "history/run_folder.hpp"

namespace shunter {
namespace {

using Row = SnapshotDatabase::Row;

/// Another schema takes another name, so that two versions of shunter can share a folder.
constexpr const char* file_name = "/index-1.sqlite";

constexpr std::array schema{
    "CREATE TABLE listing(stamp)", "INSERT INTO listing VALUES('')",
    "CREATE TABLE folders(name PRIMARY KEY, state, stamp, changed, message, hint, place) WITHOUT ROWID",
    "CREATE INDEX unsettled ON folders(state, changed) WHERE state > 0"};

enum State { recorded, not_a_run, no_result, unusable };

std::string stamp_of(const struct stat& status) {
  return fmt::format("{} {} {}.{} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/// Empty for a file that is not there.
std::string stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) return stamp_of(status);
  return errno == ENOENT || errno == ENOTDIR ? "" : "hidden";
}

/// Whether the file system's own clock has moved on since a change. Until then, a second change could get the same
/// time and go unseen.
bool is_in_the_past(const timespec& change, const std::string& own_folder) {
  struct stat now {};
  return utimensat(AT_FDCWD, own_folder.c_str(), nullptr, 0) == 0 && stat(own_folder.c_str(), &now) == 0 &&
         std::tie(change.tv_sec, change.tv_nsec) < std::tie(now.st_ctim.tv_sec, now.st_ctim.tv_nsec);
}

/// Removes what a killed writer left.
void remove_old_partials(const std::string& folder) {
  constexpr std::time_t hour = 3600;
  for (const auto& name : list_directory(folder)) {
    const std::string path = fmt::format("{}/{}", folder, name);
    struct stat status {};
    if (name.ends_with(".partial") && stat(path.c_str(), &status) == 0 && status.st_mtime < std::time(nullptr) - hour)
      unlink(path.c_str());
  }
}

}  // namespace

RunIndex::RunIndex(const std::string& root) : root_(absolute_path(root)), home_(root_ + "/.shunter-index") {}

std::string RunIndex::dir_of(const std::string& folder) const { return fmt::format("{}/{}", root_, folder); }

void RunIndex::forget() {
  database_.emplace();
  for (const auto* statement : schema) database_->change(statement);
  create_entries(*database_);
  is_fresh_ = false;
}

void RunIndex::open() {
  if (!path_exists(home_ + file_name)) return forget();
  database_.emplace(home_ + file_name);
  is_fresh_ = false;
}

bool RunIndex::has_changed(const Row& unsettled) const {
  const RunFolder folder(dir_of(unsettled[0].text()));
  if (unsettled[1].integer() == not_a_run && path_exists(folder.job())) return true;
  if (unsettled[2].text() == "unread") return access(folder.result().c_str(), R_OK) == 0 || errno == ENOENT;
  return stamp_of(folder.result()) != unsettled[2].text();
}

void RunIndex::compare_listing(Strings& changed) {
  Strings names = list_directory(root_);
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  auto next = names.begin();
  database_->for_each("SELECT name FROM folders ORDER BY name", {}, [&](const Row& row) {
    while (next != names.end() && *next < row[0].text()) changed.push_back(*next++);
    if (next != names.end() && *next == row[0].text()) {
      ++next;
    } else {
      changed.push_back(row[0].text());
    }
  });
  changed.insert(changed.end(), next, names.end());
}

Expected<void> RunIndex::refresh() {
  const auto known = database_->rows("SELECT stamp FROM listing");
  if (known.size() != 1) database_->set_failure("it is incomplete");
  if (!database_->failure().empty()) return {};
  if (struct stat shared{}; stat(root_.c_str(), &shared) == 0 && mkdir(home_.c_str(), 0777) == 0)
    chmod(home_.c_str(), shared.st_mode & 07777);  // whoever may add runs may replace the index
  // Opening a folder makes NFS ask the server for its times.
  SHUNTER_TRY(const Fd root, open_to_read(root_));
  struct stat status {};
  if (fstat(root.get(), &status) != 0) return fail_errno(fmt::format("cannot read {}", root_));

  Strings changed;
  const bool is_listed = known.front().front().text() == stamp_of(status);
  if (!is_listed) {
    const bool can_trust = is_in_the_past(status.st_ctim, home_);
    compare_listing(changed);
    if (can_trust) database_->change("UPDATE listing SET stamp = ?", {stamp_of(status)});
  }
  // Killed runs pile up. An old one that does finish is announced, so it need not be looked at every time.
  constexpr std::time_t week = std::time_t{7} * 24 * 3600;
  database_->for_each(
      "SELECT name, state, stamp FROM folders INDEXED BY unsettled WHERE state > 0 AND (state = ? OR changed >= ?)",
      {static_cast<int>(unusable), is_listed ? std::time(nullptr) - week : 0}, [&](const Row& row) {
        if (has_changed(row)) changed.push_back(row[0].text());
      });
  index_again(changed);
  is_fresh_ = true;
  return {};
}

void RunIndex::index_again(const Strings& folders) {
  Strings outdated;
  for (const auto& folder : folders) {
    const auto known = database_->rows("SELECT state FROM folders WHERE name = ?", {folder});
    if (known.empty()) continue;
    database_->change("DELETE FROM folders WHERE name = ?", {folder});
    if (known.front().front().integer() == recorded) outdated.push_back(folder);
  }
  remove_entries(*database_, outdated);
  for (const auto& folder : std::set(folders.begin(), folders.end())) {
    if (database_->failure().empty()) add(folder);
  }
}

void RunIndex::add(const std::string& folder) {
  const RunFolder files(dir_of(folder));
  const auto keep = [&](State state, const std::string& stamp, std::time_t changed, const Error& error) {
    database_->change("INSERT INTO folders VALUES(?, ?, ?, ?, ?, ?, ?)",
                      {folder, static_cast<int>(state), stamp, changed, error.message, error.hint, error.place});
  };
  const std::string stamp = stamp_of(files.result());
  if (stamp.empty()) {
    struct stat status {};
    if (lstat(files.path().c_str(), &status) == 0)
      keep(path_exists(files.job()) ? no_result : not_a_run, "", status.st_ctime, {});
    return;
  }
  const auto record = read_record(files.path());
  // Only a fault of the content has a place. What could not be read may be readable later, or to someone else.
  if (!record) return keep(unusable, record.error().place.empty() ? "unread" : stamp, 0, record.error());
  keep(recorded, "", 0, {});
  add_entries(*database_, *record);
}

/// Nothing if records were not as the index said. Those are then indexed again.
std::optional<std::vector<RunRecord>> RunIndex::read_selected(const RunFilter& filter) {
  std::vector<RunRecord> records;
  Strings stale;
  for (const auto& hit : select_entries(*database_, filter)) {
    auto record = read_record(dir_of(hit.folder));
    if (record && filter.admits(*record) && record->started == hit.started && record->sequence == hit.sequence) {
      records.push_back(std::move(*record));
      continue;
    }
    stale.push_back(hit.folder);
    if (database_->rows("SELECT 1 FROM folders WHERE name = ?", {hit.folder}).empty())
      database_->set_failure("it contradicts itself");
  }
  index_again(stale);
  if (!stale.empty()) return std::nullopt;
  return records;
}

void RunIndex::read_problems() {
  problems_.clear();
  for (const auto& row : database_->rows(
           "SELECT name, message, hint, place FROM folders WHERE state > 0 AND state = ? ORDER BY changed, name",
           {static_cast<int>(unusable)})) {
    problems_.push_back(
        {row[1].text(), row[2].text(), row[3].text().empty() ? "" : RunFolder(dir_of(row[0].text())).result()});
  }
  for (const auto& row :
       database_->rows("SELECT count(*) FROM folders WHERE state > 0 AND state = ?", {static_cast<int>(no_result)}))
    unfinished_ = static_cast<std::size_t>(row.front().integer());
}

void RunIndex::save() {
  if (!database_->has_changes()) return;
  remove_old_partials(home_);
  if (const auto saved = database_->save(home_ + file_name); !saved) {
    notes_.push_back(fmt::format("the index in {} was not saved ({}); the answer is complete, but took longer", home_,
                                 saved.error().message));
  }
}

Expected<std::vector<RunRecord>> RunIndex::find(const RunFilter& filter) {
  if (!database_) open();
  constexpr int most_attempts = 12;
  constexpr int most_repairs = 5;
  bool has_reopened = false;
  for (int attempt = 1; attempt <= most_attempts; ++attempt) {
    if (!is_fresh_) SHUNTER_CHECK(refresh());
    auto records = read_selected(filter);
    read_problems();
    if (database_->failure().empty()) {
      if (records) {
        save();
        return std::move(*records);
      }
      if (attempt == most_repairs) forget();
    } else if (!std::exchange(has_reopened, true)) {
      open();  // on NFS, a file that another host has just replaced cannot be read any more
    } else {
      notes_.push_back(fmt::format("the index was damaged ({}) and has been rebuilt from the run folders",
                                   excerpt(database_->failure(), 100)));
      forget();
    }
  }
  return fail(fmt::format("the runs in {} cannot be indexed", root_),
              database_->failure().empty() ? "their records keep changing; try again" : database_->failure());
}

Strings RunIndex::jobs() { return database_ ? jobs_with_entries(*database_) : Strings{}; }

void announce_change(const std::string& root) { utimensat(AT_FDCWD, root.c_str(), nullptr, 0); }

}  // namespace shunter
