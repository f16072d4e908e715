#include "history/entries.hpp"

#include <algorithm>
#include <set>

namespace shunter {
namespace {

using Row = SnapshotDatabase::Row;

// A kind is all runs that a filter by name cannot tell apart. A run has an entry under its kind for each of its labels
// and for the label '', and one under any_kind. So any filter is a few seeks, however many runs there are.
constexpr int any_kind = 0;

/// The label whose entries are the quickest to go through; with none, the label that every run has.
std::string rarest_of(SnapshotDatabase& database, const Strings& labels) {
  if (labels.size() < 2) return join(labels, "");
  std::set<std::pair<std::int64_t, std::string>> counts;
  for (const auto& label : labels) {
    database.for_each("SELECT count(*) FROM (SELECT 1 FROM entries WHERE label = ? LIMIT 5000)", {label},
                      [&](const Row& row) { counts.emplace(row[0].integer(), label); });
  }
  return counts.empty() ? labels.front() : counts.begin()->second;
}

}  // namespace

bool RunFilter::admits(const RunRecord& record) const {
  const auto fits = [](const std::string& wanted, std::string_view is) { return wanted.empty() || wanted == is; };
  const auto has = [&](const std::string& label) {
    return std::any_of(record.labels.begin(), record.labels.end(),
                       [&](const auto& own) { return fmt::format("{}={}", own.first, own.second) == label; });
  };
  return fits(job, record.job) && fits(name, record.result.name) && fits(site, record.site) &&
         fits(verdict, name_of(record.result.verdict)) && std::all_of(labels.begin(), labels.end(), has) &&
         record.started >= since && record.started <= until &&
         compared.value_or(record.is_compared()) == record.is_compared();
}

void create_entries(SnapshotDatabase& database) {
  database.change(
      "CREATE TABLE kinds(id INTEGER PRIMARY KEY, job, name, site, verdict, compared,"
      " UNIQUE(job, name, site, verdict, compared))");
  database.change(
      "CREATE TABLE entries(label, kind, started, sequence, folder, PRIMARY KEY(label, kind, started, sequence, "
      "folder))"
      " WITHOUT ROWID");
  database.change("CREATE TABLE outdated(name PRIMARY KEY) WITHOUT ROWID");
}

void add_entries(SnapshotDatabase& database, const RunRecord& record) {
  const Row kind{record.job, record.result.name, record.site, name_of(record.result.verdict), record.is_compared()};
  database.change("INSERT OR IGNORE INTO kinds VALUES(NULL, ?, ?, ?, ?, ?)", kind);
  const auto enter = [&](const std::string& label, const Json& id) {
    database.change("INSERT OR IGNORE INTO entries VALUES(?, ?, ?, ?, ?)",
                    {label, id, record.started, record.sequence, record.folder});
  };
  enter("", any_kind);
  for (const auto& id : database.rows(
           "SELECT id FROM kinds WHERE job = ? AND name = ? AND site = ? AND verdict = ? AND compared = ?", kind)) {
    enter("", id.front());
    for (const auto& [name, value] : record.labels) enter(fmt::format("{}={}", name, value), id.front());
  }
}

void remove_entries(SnapshotDatabase& database, const Strings& folders) {
  if (folders.empty()) return;
  // Entries are not ordered by folder, so all go in one pass.
  for (const auto& folder : folders) database.change("INSERT INTO outdated VALUES(?)", {folder});
  database.change("DELETE FROM entries WHERE folder IN outdated");
  database.change("DELETE FROM outdated");
}

std::vector<RunEntry> select_entries(SnapshotDatabase& database, const RunFilter& filter) {
  std::string conditions;
  Row wanted;
  for (const auto& [column, value] :
       {std::pair("job", filter.job), {"name", filter.name}, {"site", filter.site}, {"verdict", filter.verdict}}) {
    if (value.empty()) continue;
    conditions += fmt::format(" AND {} = ?", column);
    wanted.emplace_back(value);
  }
  if (filter.compared) conditions += fmt::format(" AND compared = {:d}", *filter.compared);
  std::string others;
  Row values{rarest_of(database, filter.labels), any_kind, filter.since, filter.until,
             filter.latest_of_each_case ? 1 : filter.limit};
  for (const auto& label : filter.labels) {
    conditions += " AND EXISTS(SELECT 1 FROM entries WHERE label = ? AND kind = +id)";  // "+" lets SQLite seek
    wanted.emplace_back(label);
    values.emplace_back(label);
    others += fmt::format(
        " AND EXISTS(SELECT 1 FROM entries WHERE label = ?{} AND kind = e.kind AND started = e.started"
        " AND sequence = e.sequence AND folder = e.folder)",
        values.size());
  }
  const auto kinds = conditions.empty() && !filter.latest_of_each_case
                         ? std::vector<Row>{{any_kind, "", ""}}
                         : database.rows("SELECT id, name, site FROM kinds WHERE 1" + conditions, wanted);
  const std::string newest = fmt::format(
      "SELECT started, sequence, folder FROM entries AS e WHERE label = ?1 AND kind = ?2 AND started BETWEEN ?3 AND ?4"
      "{} ORDER BY started DESC, sequence DESC, folder DESC LIMIT ?5",
      others);

  std::set<RunEntry> hits;
  std::map<std::pair<std::string, std::string>, RunEntry> latest;
  for (const auto& kind : kinds) {
    values[1] = kind[0];
    if (!hits.empty() && hits.size() == filter.limit) values[2] = hits.begin()->started;
    database.for_each(newest, values, [&](const Row& row) {
      const RunEntry hit{row[0].integer(), row[1].integer(), row[2].text()};
      if (filter.latest_of_each_case) {
        RunEntry& kept = latest.try_emplace({kind[1].text(), kind[2].text()}, hit).first->second;
        if (kept < hit) hits.erase(kept);
        kept = std::max(kept, hit);
        hits.insert(kept);
      } else {
        hits.insert(hit);
      }
      if (hits.size() > filter.limit) hits.erase(hits.begin());
    });
  }
  return {hits.rbegin(), hits.rend()};
}

Strings jobs_with_entries(SnapshotDatabase& database) {
  Strings names;
  database.for_each("SELECT DISTINCT job FROM kinds", {}, [&](const Row& row) { names.push_back(row[0].text()); });
  return names;
}

}  // namespace shunter
