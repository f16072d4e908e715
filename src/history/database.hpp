#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/json.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace shunter {

/// A SQLite database whose file is never changed in place: changes go to a copy in memory, and save() puts a whole
/// new file under the old name. So it needs no lock, journal or shared memory, which NFS and Lustre may lack.
/// After the first failure every call does nothing, so a caller checks failure() once, at the end.
class SnapshotDatabase {
 public:
  using Row = std::vector<Json>;

  /// With no path, an empty one.
  explicit SnapshotDatabase(const std::string& path = {});

  /// Values are whole numbers or text, and never become part of the statement.
  std::vector<Row> rows(const std::string& sql, const Row& values = {});
  void for_each(const std::string& sql, const Row& values, const std::function<void(const Row&)>& take);

  /// Runs a statement that writes.
  void change(const std::string& sql, const Row& values = {});
  [[nodiscard]] bool has_changes() const { return has_changes_; }
  Expected<void> save(const std::string& path);

  [[nodiscard]] const std::string& failure() const { return failure_; }
  void set_failure(std::string why);

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  using Connection = std::unique_ptr<sqlite3, Closer>;

  static Connection connect(const std::string& path, int flags);
  void move_into_memory();

  Connection connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
  bool is_in_memory_;
  bool has_changes_ = false;
  std::string failure_;
};

}  // namespace shunter
