#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/files.hpp"
#include "cli/check.hpp"
#include "megatron/bridge.hpp"
#include "megatron/yaml_tree.hpp"

namespace shunter {
namespace {

/// The file appears whole or not at all, and never in place of another.
Expected<void> write_new_file(const std::string& path, std::string_view text) {
  const std::string staged = fmt::format("{}.{}.new", path, getpid());
  if (auto written = write_file_durably(staged, text); !written)
    return fail(replace_all(written.error().message, staged, path), "give --fix a file in a folder that you can write");
  // NFS lacks the first call, and some parallel file systems the second.
  const bool is_placed = renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0 ||
                         (errno != EEXIST && link(staged.c_str(), path.c_str()) == 0);
  Expected<void> result;
  if (!is_placed) {
    result = errno == EEXIST ? fail(fmt::format("{} already exists, and --fix writes only a new file", path),
                                    "give another name, or remove that file")
                             : fail_errno(fmt::format("cannot write {}", path));
  }
  unlink(staged.c_str());
  return result;
}

}  // namespace

Expected<int> check_bridge_file(const Arguments& arguments, const Environment& env) {
  for (const auto* option : {"--site", "--set", "--flags", "--suggest"}) {
    if (arguments.has(option)) return fail(fmt::format("{} is not for a Megatron-Bridge YAML", option), "drop it");
  }
  auto rules = rules_to_check(arguments);
  if (!rules) return refuse(rules.error());
  SHUNTER_TRY(const CheckRequest request, check_request(arguments, env));
  const std::string path = arguments.text("FILE");
  SHUNTER_TRY(const std::string text, read_text_file(path, largest_yaml_file));
  BridgeChecker checker(std::move(*rules));
  SHUNTER_TRY(CheckReport report, checker.check_yaml(text, path, request));
  if (arguments.has("--fix")) {
    SHUNTER_TRY(const FixedBridgeFile fixed, checker.fix_yaml(text, path, request));
    SHUNTER_CHECK(write_new_file(arguments.text("--fix"), fixed.text));
    report.notes.insert(report.notes.end(), fixed.notes.begin(), fixed.notes.end());
    report.notes.push_back(fmt::format("Wrote {}.", arguments.text("--fix")));
  }
  return print_check(report, arguments, env);
}

}  // namespace shunter
