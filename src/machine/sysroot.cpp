#include "machine/sysroot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace shunter {
namespace {

constexpr std::string_view capture_header = "shunter-capture 1";
constexpr std::size_t largest_file = 64 << 20;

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

}  // namespace

Expected<Sysroot> Sysroot::open(const std::string& path) {
  Sysroot root;
  root.live_ = path.empty();
  root.folder_ = Fd(::open(path.empty() ? "/" : path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (root.folder_.is_open()) return root;
  SHUNTER_TRY(const std::string text, read_text_file(path, largest_file));
  return from_capture(text, path);
}

Expected<Sysroot> Sysroot::from_capture(std::string_view text, const std::string& path) {
  const auto lines = split(text, '\n');
  if (lines.empty() || trim(lines.front()) != capture_header) {
    return fail(text.starts_with("shunter-capture ") ? "this capture is of a newer format" : "not a capture",
                "--sysroot takes a folder, or a file from 'shunter topo --capture'; hwloc XML goes with --topology",
                path + ":1");
  }
  Sysroot root;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    if (trim(lines[i]) == "end") return root;
    if (trim(lines[i]).empty() || lines[i].starts_with('#')) continue;
    const auto fields = split(lines[i], '\t');
    if (fields.size() < 2 || fields.size() > 3) {
      return fail("expected a kind, a path and a value, separated by tabs", "capture the node again",
                  fmt::format("{}:{}", path, i + 1));
    }
    root.answers_[fmt::format("{}\t{}", fields[0], trim(fields[1]))] =
        fields.size() == 3 ? unescape_line(trim(fields[2])) : "";
  }
  return fail("the capture is cut off", "copy it again", fmt::format("{}:{}", path, lines.size()));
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
