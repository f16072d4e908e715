#include "tune/measurements.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.hpp"
#include "tune/layouts.hpp"

namespace shunter {
namespace {

/// Launchers' prefixes start with a bracket too.
bool is_json(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[')) text = trim(text.substr(1));
  return text.starts_with('{') && trim(text.substr(1)).starts_with('"');
}

}  // namespace

std::string collective_in(std::string_view name) {
  const std::string program = lower(base_name(name));
  std::string plain = replace_all(replace_all(program.substr(0, program.find("_perf")), "_", ""), "-", "");
  for (const char* known : {"broadcast", "reduce", "allgather", "reducescatter", "allreduce", "alltoall", "alltoallv",
                            "sendrecv", "gather", "scatter", "hypercube", "allreducebias"}) {
    if (plain == known) return plain;
  }
  return {};
}

void set_shape(std::vector<SweepRow>& rows, const std::vector<SweepDevice>& devices, int ranks_per_process) {
  if (devices.empty()) return;
  std::map<std::string, std::map<std::string, int>> uses_of_gpus;
  std::set<std::pair<std::string, std::string>> processes;
  int listed = 0;
  for (const auto& device : devices) {
    if (device.group != devices.front().group) continue;
    ++listed;
    ++uses_of_gpus[device.host][device.gpu];
    processes.emplace(device.host, device.process);
  }
  // NCCL refuses two ranks on one GPU of one node. Where the banner shows that, the host names are not its nodes.
  int nodes = 0;
  for (const auto& [host, uses] : uses_of_gpus) {
    int most = 0;
    for (const auto& [gpu, count] : uses) most = std::max(most, count);
    nodes += most;
  }
  const auto ranks = std::max<std::int64_t>(listed, std::ssize(processes) * ranks_per_process);
  for (auto& row : rows) {
    row.ranks = static_cast<int>(std::min<std::int64_t>(ranks, 1 << 30));
    row.nodes = nodes;
    row.are_nodes_certain = nodes == std::ssize(uses_of_gpus);
  }
}

tl::unexpected<Error> too_many_rows(std::string place) {
  return fail(fmt::format("the file has more rows than the limit of {}", most_sweep_rows),
              "split it into several files", std::move(place));
}

Expected<SweepFile> parse_sweep(std::string_view text, const std::string& path, const std::string& collective) {
  SweepFile file;
  if (is_json(text)) {
    SHUNTER_CHECK(read_json_layout(text, path, collective, file));
  } else if (is_sweep_csv(text)) {
    SHUNTER_CHECK(read_csv_layout(text, path, file));
  } else {
    SHUNTER_CHECK(read_text_layout(text, path, collective, file));
  }
  if (file.tests.empty()) {
    return fail("no measurements were found",
                "name the output of nccl-tests or rccl-tests (text with its '# size count' header, JSON or CSV), or a "
                "CSV file with the columns size_bytes and latency_us",
                path);
  }
  std::erase_if(file.tests, [&](const SweepTest& test) {
    if (test.fault.empty() && !test.rows.empty()) return false;
    file.left_out.push_back(
        fmt::format("{}: this sweep is left out: {}", test.place, test.fault.empty() ? "it has no rows" : test.fault));
    return true;
  });
  return file;
}

Expected<SweepFile> read_sweep(const std::string& path, const std::string& collective) {
  // A file tells its size at once; a pipe or a device must be read up to the limit to find that it never ends.
  constexpr std::size_t most_file_bytes = std::size_t{256} << 20;
  constexpr std::size_t most_stream_bytes = std::size_t{32} << 20;
  std::error_code unreadable;
  const bool is_file = std::filesystem::is_regular_file(path, unreadable);
  SHUNTER_TRY(const std::string text, read_text_file(path, is_file ? most_file_bytes : most_stream_bytes));
  return parse_sweep(text, path, collective);
}

}  // namespace shunter
