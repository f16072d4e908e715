#include "tune/requests.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.hpp"
#include "plugin/digest.hpp"
#include "plugin/lookup.hpp"
#include "plugin/scan.hpp"
#include "tune/csv.hpp"

namespace shunter {
namespace {

constexpr std::size_t most_recording_bytes = std::size_t{16} << 20;
constexpr std::uint64_t most_calls = 1'000'000'000'000;  // in one row, so that sums of them fit
constexpr std::string_view key_column = "num_bytes";

class RequestSums {
 public:
  void add(const RecordedRequest& request) {
    const auto [found, is_new] = sums_.try_emplace({request.collective, request.nodes, request.ranks, request.bytes,
                                                    request.pipe_ops, request.reg_buff, request.rule_line},
                                                   request);
    if (!is_new) found->second.calls += request.calls;
  }

  [[nodiscard]] std::vector<RecordedRequest> by_traffic() const {
    std::vector<RecordedRequest> requests;
    for (const auto& [key, request] : sums_) requests.push_back(request);
    std::stable_sort(requests.begin(), requests.end(),
                     [](const auto& a, const auto& b) { return a.traffic() > b.traffic(); });
    return requests;
  }

 private:
  std::map<std::tuple<std::string, int, int, std::uint64_t, int, int, int>, RecordedRequest> sums_;
};

Expected<RecordedRequest> request_in(const CsvReader& csv) {
  const auto bad = [&csv](std::string_view column, std::string hint = "write a whole number") {
    return fail(fmt::format("{} cannot be '{}'", column, excerpt(csv[column], 40)), std::move(hint));
  };
  if (!csv.is_whole())
    return fail(fmt::format("the row does not have the header's {} cells", csv.header().size()), "mend or remove it");
  RecordedRequest request{lower(csv["collective"])};
  static const Strings names(nccl::collective_names.begin(), nccl::collective_names.end());
  if (index_of_name(request.collective, names) < 0 && !parse_int(request.collective) &&
      request.collective != "dropped" && request.collective != "unknown")
    return bad("collective", suggest(request.collective, names, "choose one of " + join(names, ", ")));
  const auto bytes = parse_size(csv[key_column]);
  const auto calls = csv.has("count") ? parse_uint64(csv["count"]) : 1;
  if (!bytes) return bad(key_column);
  if (!calls || *calls > most_calls) return bad("count", fmt::format("write a whole number up to {}", most_calls));
  request.bytes = *bytes;
  request.calls = *calls;
  for (const auto& [column, value] : {std::pair{"nnodes", &request.nodes},
                                      {"nranks", &request.ranks},
                                      {"numpipeops", &request.pipe_ops},
                                      {"regbuff", &request.reg_buff},
                                      {"rule", &request.rule_line}}) {
    if (!csv.has(column)) continue;
    const auto number = parse_int(csv[column]);
    if (!number || *number < -1) return bad(column);
    *value = *number;
  }
  return request;
}

Expected<void> add_file(const std::string& path, RequestSums& sums, Recording& recording) {
  SHUNTER_TRY(const std::string text, read_text_file(path, most_recording_bytes));
  CsvReader csv(text, key_column);
  if (!csv.has("collective") || !csv.has("nnodes") || !csv.has("nranks"))
    return fail("this is not a recording", "its header must start with collective,num_bytes,nNodes,nRanks", path);
  ++recording.files;
  const std::string no_counts = "a recording has no counts, so each of its rows counts as one call";
  if (!csv.has("count") && !is_among(no_counts, recording.warnings)) recording.warnings.push_back(no_counts);
  while (csv.next()) {
    const auto request = request_in(csv);
    const std::string place = request && request->collective != "dropped" ? "" : fmt::format("{}:{}", path, csv.line());
    if (!request && !csv.is_unended()) return fail(request.error().message, request.error().hint, place);
    if (!request) {
      recording.warnings.push_back(place + ": the last row is incomplete, and is left out");
    } else if (request->collective == "dropped") {
      recording.warnings.push_back(
          fmt::format("{}: the recorder had no room for {}", place, counted(request->calls, "call")));
    } else if (request->calls > 0) {
      sums.add(*request);
    }
  }
  return {};
}

/// A folder may hold logs and tables too, and the empty file of a process that was killed at once.
Expected<bool> starts_as_recording(const std::string& path) {
  SHUNTER_TRY(const Fd file, open_to_read(path));
  std::string start;
  read_some(file.get(), start, 4096);
  return (starts_as_utf16(start) && path.ends_with(".csv")) ||
         CsvReader(replace_all(without_bom(start), "\r", "\n"), key_column).has_header();
}

Expected<Strings> recordings_in(const std::string& folder) {
  Strings paths;
  for (const auto& name : list_directory(folder)) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (std::error_code unreadable; name.starts_with('.') || !std::filesystem::is_regular_file(path, unreadable))
      continue;
    SHUNTER_TRY(const bool is_recording, starts_as_recording(path));
    if (is_recording) paths.push_back(std::move(path));
  }
  if (!paths.empty()) return paths;
  return fail("the folder holds no recording",
              fmt::format("run the job with record = true under [tuner], or with {}=TRUE", tuner_record_variable),
              folder);
}

}  // namespace

Expected<Recording> read_recording(const Strings& paths) {
  Recording recording;
  RequestSums sums;
  std::set<std::string> seen;
  for (const auto& path : paths) {
    Strings files{path};
    if (is_directory(path)) {
      const std::string inner = fmt::format("{}/{}", path, parent_path(tuner_run_recording));
      const std::string& folder = is_directory(inner) ? inner : path;
      SHUNTER_TRY(files, recordings_in(folder));
      std::string table = fmt::format("{}/{}", folder, base_name(tuner_run_table));
      if (paths.size() == 1 && path_exists(table)) recording.table_path = std::move(table);
    }
    for (const auto& file : files) {
      if (seen.insert(absolute_path(file)).second) SHUNTER_CHECK(add_file(file, sums, recording));
    }
  }
  recording.requests = sums.by_traffic();
  return recording;
}

void predict_rules(Recording& recording, const std::vector<TunerRule>& rules) {
  std::map<std::pair<int, int>, std::vector<RecordedRequest>> by_shape;
  for (auto& request : recording.requests) by_shape[{request.nodes, request.ranks}].push_back(std::move(request));
  RequestSums sums;
  const auto lookup = std::make_unique<RuleLookup>();
  for (auto& [shape, requests] : by_shape) {
    if (!lookup->build(rules, shape.first, shape.second)) throw std::bad_alloc();
    for (auto& request : requests) {
      const int collective = index_of_name(request.collective, nccl::collective_names);
      const TunerRule* rule = lookup->find(collective, request.bytes, [&](const TunerRule& each) {
        return each.fits_call(request.pipe_ops, request.reg_buff > 0 ? 1 : 0) &&
               (possible_pairs(collective, request.nodes) & pair_bit(each.algorithm, each.protocol)) != 0;
      });
      request.rule_line = rule == nullptr ? 0 : rule->line;
      sums.add(request);
    }
  }
  recording.requests = sums.by_traffic();
}

std::vector<RecordedRequest> merged_by_size(const std::vector<RecordedRequest>& requests) {
  RequestSums sums;
  for (const auto& each : requests)
    sums.add({each.collective, each.nodes, each.ranks, each.bytes, -1, -1, -1, each.calls});
  return sums.by_traffic();
}

std::string size_text(std::uint64_t bytes) {
  for (const auto& [shift, unit] : {std::pair{30, "GiB"}, {20, "MiB"}, {10, "KiB"}}) {
    if (bytes > 0 && bytes >> shift << shift == bytes) return fmt::format("{} {}", bytes >> shift, unit);
  }
  return fmt::format("{} B", bytes);
}

std::string shape_text(std::string_view collective, int nodes, int ranks) {
  std::string text(collective);
  if (ranks >= 0) text += ", " + counted(static_cast<std::size_t>(ranks), "rank");
  if (nodes >= 0) text += " on " + counted(static_cast<std::size_t>(nodes), "node");
  return text;
}

}  // namespace shunter
