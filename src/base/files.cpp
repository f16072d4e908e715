#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

namespace shunter {
namespace {

Expected<void> replace_file(const std::string& path, std::string_view text, bool durable) {
  const std::string problem = fmt::format("cannot write {}", path);
  struct stat status {};
  const bool exists = lstat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    // A link, pipe or device (/dev/stdout) must be written to, not replaced.
    const Fd target(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!target.is_open() || !write_all(target.get(), text)) return fail_errno(problem);
    return {};
  }
  const std::string partial = fmt::format("{}.{}.partial", path, getpid());
  const int fd = open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (fd < 0) return fail_errno(problem);
  if (exists) fchmod(fd, status.st_mode & 0777);  // a private file stays private
  const bool written = write_all(fd, text) && (!durable || fsync(fd) == 0);
  // NFS reports a full disk only at close.
  if (::close(fd) == 0 && written && std::rename(partial.c_str(), path.c_str()) == 0) return {};
  auto failure = fail_errno(problem);
  unlink(partial.c_str());
  return failure;
}

}  // namespace

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    fd_ = std::exchange(other.fd_, -1);
  }
  return *this;
}

void Fd::close() {
  if (is_open()) ::close(std::exchange(fd_, -1));
}

Expected<Fd> open_to_read(const std::string& path) {
  Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return fail_errno(fmt::format("cannot read {}", path));
  return file;
}

Expected<Fd> open_to_append(const std::string& path) {
  Fd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file.is_open()) return fail_errno(fmt::format("cannot write {}", path));
  return file;
}

long read_some(int fd, std::string& text, std::size_t most) {
  const std::size_t had = text.size();
  text.resize(had + most);
  long got = 0;
  do {
    got = read(fd, text.data() + had, most);
  } while (got < 0 && errno == EINTR);
  text.resize(had + static_cast<std::size_t>(std::max(got, 0L)));
  return got;
}

bool write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const long done = write(fd, text.data(), text.size());
    if (done >= 0) {
      text.remove_prefix(static_cast<std::size_t>(done));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

void write_out(std::string_view text) { write_all(STDOUT_FILENO, text); }

void write_err(std::string_view text) { write_all(STDERR_FILENO, text); }

Expected<std::string> read_file(const std::string& path, std::size_t limit) {
  SHUNTER_TRY(const Fd file, open_to_read(path));
  constexpr std::size_t page = 4096;
  constexpr std::size_t chunk = 1 << 20;
  struct stat status {};
  const auto size = static_cast<std::size_t>(fstat(file.get(), &status) == 0 ? status.st_size : 0);
  const bool may_fit = size <= std::max(limit, chunk);  // a file of sysfs claims a page, whatever it holds
  std::string text;
  if (may_fit) text.reserve(size + std::clamp(size, page, chunk));
  while (may_fit && text.size() <= limit) {
    const long got = read_some(file.get(), text, std::clamp(text.size(), page, chunk));
    if (got == 0) return text;
    if (got < 0) return fail_errno(fmt::format("cannot read {}", path));
  }
  return fail(fmt::format("the file is larger than the limit of {}", format_bytes(limit)), "is it the right file?",
              path);
}

bool starts_as_utf16(std::string_view bytes) { return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"); }

std::string_view without_bom(std::string_view text) { return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text; }

Expected<std::string> read_text_file(const std::string& path, std::size_t limit) {
  SHUNTER_TRY(std::string bytes, read_file(path, limit));
  if (starts_as_utf16(bytes)) return fail("the file is in UTF-16", "save it as UTF-8", path);
  bytes.erase(0, bytes.size() - without_bom(bytes).size());
  if (contains(bytes, "\r")) bytes = replace_all(replace_all(bytes, "\r\n", "\n"), "\r", "\n");
  return bytes;
}

Expected<void> write_file(const std::string& path, std::string_view text) { return replace_file(path, text, false); }

Expected<void> write_file_durably(const std::string& path, std::string_view text) {
  return replace_file(path, text, true);
}

Strings list_directory(int base, const std::string& path) {
  Strings names;
  const int fd = openat(base, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return names;
  DIR* directory = fdopendir(fd);
  if (directory == nullptr) {
    ::close(fd);
    return names;
  }
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = static_cast<const char*>(entry->d_name);
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  std::sort(names.begin(), names.end());
  return names;
}

Strings list_directory(const std::string& path) { return list_directory(AT_FDCWD, path); }

Expected<void> make_directories(const std::string& path) {
  if (is_directory(path)) return {};
  if (const std::string parent = parent_path(path); parent != path && !path_exists(parent)) {
    SHUNTER_CHECK(make_directories(parent));
  }
  if (mkdir(path.c_str(), 0777) == 0 || (errno == EEXIST && is_directory(path))) return {};
  return fail_errno(fmt::format("cannot create the folder {}", path));
}

bool is_directory(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string absolute_path(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  if (realpath(path.c_str(), buffer.data()) != nullptr) return buffer.data();
  if (path.starts_with('/') || getcwd(buffer.data(), buffer.size()) == nullptr) return path;
  return fmt::format("{}/{}", buffer.data(), path);
}

std::string parent_path(std::string_view path) {
  const auto slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace shunter
