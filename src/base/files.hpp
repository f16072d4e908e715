#pragma once

#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shunter {

/// An open file descriptor, closed with its owner.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept;
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { close(); }

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] bool is_open() const { return fd_ >= 0; }
  void close();

 private:
  int fd_ = -1;
};

Expected<Fd> open_to_read(const std::string& path);
Expected<Fd> open_to_append(const std::string& path);

/// Appends up to `most` bytes to `text`. Returns their count, 0 at the end, or -1 with errno set.
long read_some(int fd, std::string& text, std::size_t most);
bool write_all(int fd, std::string_view text);
void write_out(std::string_view text);
void write_err(std::string_view text);

/// The whole file, refused if it has more than `limit` bytes.
Expected<std::string> read_file(const std::string& path, std::size_t limit);

bool starts_as_utf16(std::string_view bytes);
std::string_view without_bom(std::string_view text);

/// A file that a person may have saved: no BOM, LF line ends, UTF-16 refused by name.
Expected<std::string> read_text_file(const std::string& path, std::size_t limit);

/// Readers see the old file or all of the new one.
Expected<void> write_file(const std::string& path, std::string_view text);

/// As write_file, and on disk before it returns.
Expected<void> write_file_durably(const std::string& path, std::string_view text);

/// Sorted names; none for a folder that cannot be read. A relative path starts at the open folder `base`.
Strings list_directory(int base, const std::string& path);
Strings list_directory(const std::string& path);

Expected<void> make_directories(const std::string& path);
bool is_directory(const std::string& path);
bool path_exists(const std::string& path);

/// An absolute path; links are resolved where the path exists.
std::string absolute_path(const std::string& path);
std::string parent_path(std::string_view path);
std::string_view base_name(std::string_view path);

}  // namespace shunter
