#include "plugin/loaded_table.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "plugin/digest.hpp"
#include "plugin/memory.hpp"
#include "plugin/scan.hpp"

namespace shunter {
namespace {

/// Null, with errno set, on failure. A pipe is refused: each rank would read something else from it.
CArray<char> read_whole(int file, std::size_t& length) {
  if (lseek(file, 0, SEEK_CUR) < 0) return nullptr;
  auto text = make_c_array<char>(most_table_bytes + 1);  // only the pages that are filled take memory
  for (length = 0; text && length <= most_table_bytes;) {
    const auto got = read(file, &text[length], most_table_bytes + 1 - length);
    if (got == 0) return text;
    if (got < 0 && errno != EINTR) return nullptr;
    if (got > 0) length += static_cast<std::size_t>(got);
  }
  if (text) errno = EFBIG;
  return nullptr;
}

void parse_rules(std::string_view text, LoadedTable& table) {
  TunerRule rule;
  TableFault fault;
  std::size_t count = 0;
  for (TableReader reader(text);; ++count) {
    const auto found = reader.next(rule, fault);
    if (found == TableReader::Found::end) break;
    if (found == TableReader::Found::rule) continue;
    std::snprintf(table.failure.data(), table.failure.size(), "%s:%d: %s; %s", table.path, fault.line,
                  fault.message.data(), fault.hint.data());
    return;
  }
  auto rules = make_c_array<TunerRule>(count);
  if (!rules) {
    std::snprintf(table.failure.data(), table.failure.size(), "%s: no memory for the rules", table.path);
    return;
  }
  TableReader reader(text);
  for (std::size_t i = 0; i < count; ++i) reader.next(rules[i], fault);
  table.rules = {rules.release(), count};
}

}  // namespace

void load_table(const char* path, const char* expected_digest, LoadedTable& table) {
  auto& failure = table.failure;
  if (path == nullptr) {
    if (expected_digest != nullptr)
      std::snprintf(failure.data(), failure.size(), "%s is set but %s is not; give every rank the table",
                    tuner_digest_variable, tuner_table_variable);
    return;
  }
  table.path = strdup(path);
  const int file = table.path == nullptr ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  std::size_t length = 0;
  const auto bytes = file < 0 ? nullptr : read_whole(file, length);
  if (!bytes) {
    std::snprintf(failure.data(), failure.size(),
                  "%s: cannot read the table: %s; it must be a file of at most %zu MiB on every node", path,
                  std::strerror(errno), most_table_bytes >> 20);
  }
  if (file >= 0) close(file);
  if (!bytes) return;
  const std::string_view text(bytes.get(), length);
  table.digest = table_digest(text);
  if (expected_digest != nullptr && !same_letters(expected_digest, table.digest.data())) {
    std::snprintf(
        failure.data(), failure.size(),
        "%s: the table's digest is %s, but %s is %s; it has changed since the launch, or differs on this node", path,
        table.digest.data(), tuner_digest_variable, expected_digest);
    return;
  }
  parse_rules(text, table);
}

}  // namespace shunter
