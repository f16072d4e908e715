#pragma once

#include <map>

#include "base/files.hpp"
#include "base/id_set.hpp"

namespace shunter {

/// The one seam to /sys, /proc and /dev: this machine's, those below a folder, or a capture of either.
/// Paths have no leading slash.
class Sysroot {
 public:
  /// An empty path is this machine.
  static Expected<Sysroot> open(const std::string& path);
  static Expected<Sysroot> from_capture(std::string_view text, const std::string& path);

  [[nodiscard]] bool is_live() const { return live_; }

  /// A small file, without blanks at its ends. At most `limit` bytes are read.
  [[nodiscard]] std::optional<std::string> read(const std::string& path, std::size_t limit = 1 << 16) const;

  /// A file that the kernel hands out in pieces, untrimmed.
  [[nodiscard]] std::optional<std::string> read_whole(const std::string& path) const;

  [[nodiscard]] std::optional<int> read_int(const std::string& path) const;
  [[nodiscard]] std::optional<int> read_hex(const std::string& path) const;
  [[nodiscard]] std::optional<IdSet> read_list(const std::string& path) const;
  [[nodiscard]] std::optional<IdSet> read_mask(const std::string& path) const;
  [[nodiscard]] Strings list(const std::string& path) const;
  [[nodiscard]] std::optional<std::string> link_target(const std::string& path) const;

  /// Whether this process may use a device file. It is not opened, which could wake a GPU.
  [[nodiscard]] bool permits(const std::string& path) const;

  /// From now on every answer is kept for capture().
  void start_recording() { recording_ = true; }
  [[nodiscard]] std::string capture(const Strings& comments) const;

 private:
  template <class Ask>
  std::optional<std::string> answer(std::string_view kind, const std::string& path, Ask ask) const;

  Fd folder_;  ///< not open when replaying
  bool live_ = false;
  bool recording_ = false;
  mutable std::map<std::string, std::string> answers_;
};

/// The rest of the line that starts with `key` and then a colon or a blank.
std::optional<std::string_view> field(std::string_view text, std::string_view key);

}  // namespace shunter
