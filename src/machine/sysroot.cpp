#include "machine/sysroot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

namespace shunter {
namespace {

constexpr std::string_view capture_header = "shunter-capture 1";
constexpr std::size_t largest_file = 64 << 20;
constexpr std::size_t largest_capture = 16 << 20;
constexpr std::size_t longest_capture_line = 256 << 10;

std::optional<std::string> read_below(int folder, const std::string& path, std::size_t limit, bool to_end) {
  const Fd file(openat(folder, path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.is_open()) return std::nullopt;
  std::string text;
  std::array<char, 4096> page;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled by read
  while (text.size() < limit) {
    const long got = ::read(file.get(), page.data(), page.size());
    if (got < 0) return std::nullopt;
    text.append(page.data(), static_cast<std::size_t>(got));
    // A sysfs attribute comes whole, so the read that would report its end can be saved.
    if (got == 0 || (!to_end && static_cast<std::size_t>(got) < page.size())) break;
  }
  return text;
}

/// The question, as "kind<TAB>path", and its answer.
Expected<std::pair<std::string, std::string>> parse_capture_line(std::string_view line) {
  if (line.size() > longest_capture_line)
    return fail(fmt::format("the line is longer than the limit of {}", format_bytes(longest_capture_line)));
  const auto fields = split(line, '\t');
  if (fields.size() < 2 || fields.size() > 3) return fail("expected a kind, a path and a value, separated by tabs");
  const std::string_view kind = trim(fields[0]);
  if (!is_one_of(kind, "file folder link device"))
    return fail(fmt::format("'{}' is not one of file, folder, link, device", excerpt(kind, 40)));
  return std::pair(fmt::format("{}\t{}", kind, trim(fields[1])),
                   fields.size() == 3 ? unescape_line(trim(fields[2])) : "");
}

}  // namespace

Expected<Sysroot> Sysroot::open(const std::string& path) {
  Sysroot root;
  root.live_ = path.empty();
  root.folder_ = Fd(::open(path.empty() ? "/" : path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (root.folder_.is_open()) return root;
  SHUNTER_TRY(const std::string text, read_text_file(path, largest_capture));
  return from_capture(text, path);
}

Expected<Sysroot> Sysroot::from_capture(std::string_view text, const std::string& path) {
  Sysroot root;
  bool has_header = false;
  std::size_t number = 0;
  const auto place = [&] { return fmt::format("{}:{}", path, std::max<std::size_t>(number, 1)); };
  const auto not_a_capture = [&](std::string_view line) {
    return fail(line.starts_with("shunter-capture ") ? "this capture is of a newer format" : "not a capture",
                "--sysroot takes a folder, or a file from 'shunter topo --capture'; hwloc XML goes with --topology",
                place());
  };
  while (!text.empty()) {
    const std::size_t length = std::min(text.find('\n'), text.size());
    const std::string_view line = trim(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    if (!std::exchange(has_header, true)) {
      if (line != capture_header) return not_a_capture(line);
    } else if (line == "end") {
      return root;
    } else if (auto entry = parse_capture_line(line)) {
      root.answers_[entry->first] = std::move(entry->second);
    } else {
      return fail(entry.error().message, "capture the node again, and send it as a file", place());
    }
  }
  return has_header ? fail("the capture is cut off", "copy it again", place()) : not_a_capture("");
}

template <class Ask>
std::optional<std::string> Sysroot::answer(std::string_view kind, const std::string& path, Ask ask) const {
  const auto key = [&] { return fmt::format("{}\t{}", kind, escape_line(path)); };
  if (!folder_.is_open()) {
    const auto found = answers_.find(key());
    return found == answers_.end() ? std::nullopt : std::optional(found->second);
  }
  std::optional<std::string> result = ask();
  if (recording_ && result) answers_[key()] = *result;
  return result;
}

std::optional<std::string> Sysroot::read(const std::string& path, std::size_t limit) const {
  const auto text = answer("file", path, [&] { return read_below(folder_.get(), path, limit, false); });
  return text ? std::optional(std::string(trim(*text))) : std::nullopt;
}

std::optional<std::string> Sysroot::read_whole(const std::string& path) const {
  return answer("file", path, [&] { return read_below(folder_.get(), path, largest_file, true); });
}

std::optional<int> Sysroot::read_int(const std::string& path) const { return parse_int(read(path).value_or("")); }

std::optional<int> Sysroot::read_hex(const std::string& path) const {
  const std::string text = read(path).value_or("");
  return parse_int(std::string_view(text).substr(text.starts_with("0x") ? 2 : 0), 16);
}

std::optional<IdSet> Sysroot::read_list(const std::string& path) const {
  const auto text = read(path);
  return text ? IdSet::parse_list(*text) : std::nullopt;
}

std::optional<IdSet> Sysroot::read_mask(const std::string& path) const {
  return IdSet::parse_mask(read(path).value_or(""));
}

Strings Sysroot::list(const std::string& path) const {
  const auto joined = answer("folder", path, [&]() -> std::optional<std::string> {
    const Strings names = list_directory(folder_.get(), path);
    return names.empty() ? std::nullopt : std::optional(join(names, "/"));
  });
  if (!joined) return {};
  const auto names = split(*joined, '/');
  return {names.begin(), names.end()};
}

std::optional<std::string> Sysroot::link_target(const std::string& path) const {
  return answer("link", path, [&]() -> std::optional<std::string> {
    std::array<char, PATH_MAX> target{};
    const long length = readlinkat(folder_.get(), path.c_str(), target.data(), target.size());
    if (length < 0) return std::nullopt;
    return std::string(target.data(), static_cast<std::size_t>(length));
  });
}

bool Sysroot::permits(const std::string& path) const {
  // The kernel puts an access check to the device cgroup, just as it does an open.
  const auto ask = [&]() -> std::optional<std::string> {
    if (faccessat(folder_.get(), path.c_str(), live_ ? R_OK | W_OK : F_OK, 0) != 0) return std::nullopt;
    return "permitted";
  };
  return answer("device", path, ask).has_value();
}

std::string Sysroot::capture(const Strings& comments) const {
  std::string text = fmt::format("{}\n", capture_header);
  for (const auto& comment : comments) text += fmt::format("# {}\n", escape_line(comment));
  for (const auto& [key, value] : answers_) text += fmt::format("{}\t{}\n", key, escape_line(value));
  return text + "end\n";
}

std::optional<std::string_view> field(std::string_view text, std::string_view key) {
  for (auto at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    std::string_view rest = text.substr(at + key.size());
    if ((at > 0 && text[at - 1] != '\n') || rest.find_first_of(": \t") != 0) continue;
    rest = trim(rest.substr(0, rest.find('\n')));
    return rest.starts_with(':') ? trim(rest.substr(1)) : rest;
  }
  return std::nullopt;
}

}  // namespace shunter
