#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "judge/judge.hpp"

namespace shunter {
namespace {

/// Plain characters of two bytes each. A byte-order mark alone could be any binary junk.
bool is_utf16_text(std::string_view bytes) {
  constexpr std::size_t characters = 6;
  if (starts_as_utf16(bytes)) bytes.remove_prefix(2);
  if (bytes.size() < 2 * characters) return false;
  const std::size_t high = bytes.front() == '\0' ? 0 : 1;
  for (std::size_t i = 0; i < 2 * characters; i += 2) {
    if (bytes[i + high] != '\0' || static_cast<unsigned char>(bytes[i + 1 - high]) < '\t') return false;
  }
  return true;
}

/// No pattern could match in a log that starts otherwise, so a forbidden line would go unseen.
Expected<void> check_is_plain_text(std::string_view start, const std::string& log) {
  if (is_utf16_text(start)) return fail("the log is in UTF-16", "convert it: iconv -f utf-16 -t utf-8", log);
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> unpackers{
      {{"\037\213\010", "zcat"}, {"\050\265\057\375", "zstdcat"}, {"\3757zXZ", "xzcat"}, {"BZh", "bzcat"}}};
  // The digit after bzip2's letters is its block size.
  if (start.starts_with("BZh") && start.find("1AY&SY") != 4) return {};
  for (const auto& [magic, program] : unpackers) {
    if (start.starts_with(magic))
      return fail("the log is compressed", fmt::format("pipe it in: {} LOG | shunter judge JOB -", program), log);
  }
  return {};
}

}  // namespace

Expected<void> Judge::read_log(const std::string& path) {
  constexpr std::size_t chunk = 1 << 17;
  constexpr std::size_t longest_streamed_line = 256 << 20;
  const bool is_stdin = path == "-";
  SHUNTER_TRY(const Fd file, is_stdin ? Fd(dup(STDIN_FILENO)) : open_to_read(path));
  begin_log(is_stdin ? "stdin" : path);
  struct stat status {};
  const bool may_be_endless = fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode);
  std::string buffer(chunk, '\0');
  std::size_t unbroken = 0;
  for (bool first = true;; first = false) {
    const long got = read(file.get(), buffer.data(), buffer.size());
    if (got == 0) return {};
    if (got < 0) return fail_errno(fmt::format("cannot read {}", log_));
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(got));
    if (first) SHUNTER_CHECK(check_is_plain_text(bytes, log_));
    unbroken = contains(bytes, "\n") || contains(bytes, "\r") ? 0 : unbroken + bytes.size();
    if (may_be_endless && unbroken > longest_streamed_line) {
      return fail(fmt::format("the line is longer than the limit of {}", format_bytes(longest_streamed_line)),
                  "if this is a log, save it and name the file", fmt::format("{}:{}", log_, line_));
    }
    feed(bytes);
  }
}

}  // namespace shunter
