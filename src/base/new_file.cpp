#include "base/new_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/files.hpp"

namespace shunter {

Expected<void> write_new_file(const std::string& path, std::string_view text) {
  const std::string partial = fmt::format("{}/.{}.new", parent_path(path), getpid());
  if (const auto written = write_file_durably(partial, text); !written)
    return fail(replace_all(written.error().message, partial, path), "name a file in a folder that you can write");
  // NFS cannot rename without replacing, and some other file systems cannot link.
  const bool placed =
      link(partial.c_str(), path.c_str()) == 0 ||
      (errno != EEXIST && renameat2(AT_FDCWD, partial.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0);
  Expected<void> result;
  if (!placed)
    result = errno == EEXIST ? fail(fmt::format("{} exists already, and is left as it is", path),
                                    "give another name, or remove that file")
                             : fail_errno(fmt::format("cannot write {}", path));
  unlink(partial.c_str());
  return result;
}

}  // namespace shunter
