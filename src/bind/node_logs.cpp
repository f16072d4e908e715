#include "bind/node_logs.hpp"

#include <unistd.h>

#include "base/files.hpp"

namespace shunter {
namespace {

std::string offsets_file(const RunFiles& files) { return files.nodes() + "/merged.json"; }

/// The whole lines from `offset` on. The file is opened anew, which is when NFS looks for another node's writes.
std::string new_lines(const std::string& path, long offset) {
  constexpr std::size_t chunk = 1 << 16;
  constexpr std::size_t enough = 8 << 20;
  const auto file = open_to_read(path);
  std::string text;
  if (!file || lseek(file->get(), offset, SEEK_SET) < 0) return text;
  std::size_t whole = 0;
  for (std::size_t had = 0; whole < enough && read_some(file->get(), text, chunk) > 0; had = text.size()) {
    if (const auto last = std::string_view(text).substr(had).rfind('\n'); last != std::string::npos)
      whole = had + last + 1;
  }
  text.resize(whole);
  return text;
}

}  // namespace

NodeLogs::NodeLogs(RunFiles files) : files_(std::move(files)) {
  const Json offsets = read_json_file(offsets_file(files_)).value_or(Json());
  for (const auto& name : offsets.keys()) merged_[name] = offsets[name].integer();
}

Expected<bool> NodeLogs::merge_files(std::string_view suffix, const std::string& target) {
  bool found = false;
  for (const auto& name : list_directory(files_.nodes())) {
    if (!name.ends_with(suffix)) continue;
    const std::string lines = new_lines(fmt::format("{}/{}", files_.nodes(), name), merged_[name]);
    if (lines.empty()) continue;
    SHUNTER_TRY(const Fd file, open_to_append(target));
    if (!write_all(file.get(), lines)) return fail_errno(fmt::format("cannot write {}", target));
    merged_[name] += static_cast<long>(lines.size());
    found = true;
  }
  return found;
}

Expected<bool> NodeLogs::merge() {
  SHUNTER_TRY(const bool has_output, merge_files(".log", files_.log()));
  SHUNTER_TRY(const bool has_exits, merge_files(".exits", files_.exits()));
  if (!has_output && !has_exits) return false;
  Json offsets = Json::object();
  for (const auto& [name, offset] : merged_) offsets.set(name, offset);
  SHUNTER_CHECK(write_file(offsets_file(files_), offsets.line()));
  return true;
}

Expected<void> NodeLogs::finish() {
  for (bool more = true; more;) {
    SHUNTER_TRY(more, merge());
  }
  for (const auto& merged : merged_) unlink(fmt::format("{}/{}", files_.nodes(), merged.first).c_str());
  unlink(offsets_file(files_).c_str());
  rmdir(files_.nodes().c_str());
  return {};
}

}  // namespace shunter
