#include "base/new_file.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/files.hpp"

namespace shunter {
namespace {

/// glibc has renameat2 only from 2.28.
bool rename_unless_taken(const std::string& from, const std::string& to) {
  constexpr unsigned no_replace = 1;
  return syscall(SYS_renameat2, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), no_replace) == 0;
}

}  // namespace

Expected<void> write_new_file(const std::string& path, std::string_view text) {
  const std::string partial = fmt::format("{}/.{}.new", parent_path(path), getpid());
  if (const auto written = write_file_durably(partial, text); !written)
    return fail(replace_all(written.error().message, partial, path), "name a file in a folder that you can write");
  // NFS cannot rename without replacing, and some other file systems cannot link.
  const bool placed =
      link(partial.c_str(), path.c_str()) == 0 || (errno != EEXIST && rename_unless_taken(partial, path));
  Expected<void> result;
  if (!placed)
    result = errno == EEXIST ? fail(fmt::format("{} exists already, and is left as it is", path),
                                    "give another name, or remove that file")
                             : fail_errno(fmt::format("cannot write {}", path));
  unlink(partial.c_str());
  return result;
}

}  // namespace shunter
