#include "history/database.hpp"

#include <sqlite3.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.hpp"
#include "base/program.hpp"

namespace shunter {
namespace {

constexpr int to_write = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;

int copy_database(sqlite3* from, sqlite3* to) {
  sqlite3_backup* backup = sqlite3_backup_init(to, "main", from, "main");
  if (backup == nullptr) return SQLITE_CANTOPEN;
  const int status = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  return status == SQLITE_DONE ? SQLITE_OK : status;
}

Json column_of(sqlite3_stmt* statement, int column) {
  if (sqlite3_column_type(statement, column) == SQLITE_INTEGER) return sqlite3_column_int64(statement, column);
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
  if (bytes == nullptr) return "";
  return std::string(bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement, column)));
}

}  // namespace

void SnapshotDatabase::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void SnapshotDatabase::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

SnapshotDatabase::Connection SnapshotDatabase::connect(const std::string& path, int flags) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &opened, flags, "unix-none");  // the VFS that takes no locks
  Connection connection(opened);
  if (status != SQLITE_OK) return nullptr;
  sqlite3_exec(opened, "PRAGMA journal_mode = OFF; PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON", nullptr,
               nullptr, nullptr);
  return connection;
}

SnapshotDatabase::SnapshotDatabase(const std::string& path)
    : connection_(path.empty() ? connect(":memory:", to_write) : connect(path, SQLITE_OPEN_READONLY)),
      is_in_memory_(path.empty()) {
  if (!connection_) set_failure("it cannot be opened");
}

void SnapshotDatabase::set_failure(std::string why) {
  if (failure_.empty()) failure_ = std::move(why);
}

void SnapshotDatabase::for_each(const std::string& sql, const Row& values,
                                const std::function<void(const Row&)>& take) {
  if (!failure_.empty()) return;
  auto& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
      return set_failure(sqlite3_errmsg(connection_.get()));
    kept.reset(prepared);
  }
  sqlite3_stmt* statement = kept.get();
  for (int place = 1; const auto& value : values) {
    if (value.kind() == Json::Kind::text) {
      sqlite3_bind_text(statement, place++, value.text().data(), static_cast<int>(value.text().size()), nullptr);
    } else {
      sqlite3_bind_int64(statement, place++, value.integer());
    }
  }
  Row row(static_cast<std::size_t>(sqlite3_column_count(statement)));
  int status = sqlite3_step(statement);
  for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
    for (std::size_t i = 0; i < row.size(); ++i) row[i] = column_of(statement, static_cast<int>(i));
    take(row);
  }
  if (status != SQLITE_DONE) set_failure(sqlite3_errmsg(connection_.get()));
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

std::vector<SnapshotDatabase::Row> SnapshotDatabase::rows(const std::string& sql, const Row& values) {
  std::vector<Row> found;
  for_each(sql, values, [&](const Row& row) { found.push_back(row); });
  return found;
}

void SnapshotDatabase::move_into_memory() {
  if (!failure_.empty()) return;
  Connection copy = connect(":memory:", to_write);
  const int status = copy ? copy_database(connection_.get(), copy.get()) : SQLITE_NOMEM;
  if (status != SQLITE_OK) return set_failure(sqlite3_errstr(status));
  statements_.clear();
  connection_ = std::move(copy);
  is_in_memory_ = true;
  // Damage that no query has met must not be carried into the next file.
  const auto findings = rows("PRAGMA quick_check(1)");
  if (!findings.empty() && findings.front().front().text() != "ok") set_failure(sqlite3_errstr(SQLITE_CORRUPT));
}

void SnapshotDatabase::change(const std::string& sql, const Row& values) {
  if (!is_in_memory_) move_into_memory();
  if (!std::exchange(has_changes_, true)) rows("BEGIN");
  rows(sql, values);
}

Expected<void> SnapshotDatabase::save(const std::string& path) {
  if (std::exchange(has_changes_, false)) rows("COMMIT");
  if (!failure_.empty()) return fail(failure_);
  const std::string partial = fmt::format("{}.{}.{}.partial", path, stable_hash(host_name()), getpid());
  unlink(partial.c_str());
  int status = SQLITE_CANTOPEN;
  if (const Connection file = connect(partial, to_write)) status = copy_database(connection_.get(), file.get());
  if (status == SQLITE_OK && std::rename(partial.c_str(), path.c_str()) == 0) return {};
  auto failure = status == SQLITE_OK ? fail_errno("it cannot be replaced") : fail(sqlite3_errstr(status));
  unlink(partial.c_str());
  return failure;
}

}  // namespace shunter
