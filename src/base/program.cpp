#include "base/program.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/files.hpp"

namespace shunter {
namespace {

Strings search_path(const Environment& env) {
  Strings folders;
  for (const auto folder : split(env.get("PATH").value_or("/usr/local/bin:/usr/bin:/bin"), ':')) {
    folders.emplace_back(folder.empty() ? "." : folder);
  }
  return folders;
}

Strings candidates(const std::string& name, const Environment& env) {
  if (contains(name, "/") || name.empty()) return {name};
  Strings paths = search_path(env);
  for (auto& path : paths) path.append("/").append(name);
  return paths;
}

std::vector<char*> pointers(const Strings& texts) {
  std::vector<char*> result;
  result.reserve(texts.size() + 1);
  for (const auto& text : texts) result.push_back(const_cast<char*>(text.c_str()));
  result.push_back(nullptr);
  return result;
}

}  // namespace

Expected<std::string> find_program(const std::string& name, const Environment& env) {
  const Strings paths = candidates(name, env);
  for (const auto& path : paths) {
    if (access(path.c_str(), X_OK) == 0 && !is_directory(path)) return path;
  }
  for (const auto& path : paths) {
    if (!path_exists(path)) continue;
    return fail(fmt::format("'{}' is not executable", path),
                is_directory(path) ? "it is a folder" : "make it so with chmod +x, or name its interpreter first");
  }
  if (contains(name, "/")) {
    return fail(fmt::format("program '{}' not found", name),
                suggest(base_name(name), list_directory(parent_path(name)), "check the path"));
  }
  Strings programs;
  for (const auto& folder : search_path(env)) {
    for (auto& program : list_directory(folder)) programs.push_back(std::move(program));
  }
  return fail(fmt::format("program '{}' not found on PATH", name),
              contains(name, " ") ? "give the program and each argument as words of their own"
                                  : suggest(name, programs, "install it, or give its full path"));
}

int exec_program(const Strings& command, const Environment& env, std::string_view speaker) {
  const auto argv = pointers(command);
  const auto envp = pointers(env.entries());
  int cause = ENOENT;
  for (const auto& path : candidates(command.front(), env)) {
    execve(path.c_str(), argv.data(), envp.data());
    if (errno == ENOEXEC) {  // a script with no "#!" line, which `env` hands to sh
      Strings script{"/bin/sh", path};
      script.insert(script.end(), command.begin() + 1, command.end());
      execve("/bin/sh", pointers(script).data(), envp.data());
    }
    if (errno != ENOENT && errno != ENOTDIR) cause = errno;
  }
  const auto found = find_program(command.front(), env);
  errno = cause;
  const std::string hint = cause == ENOENT ? "its interpreter is missing: check its first line, also for a CR" : "";
  write_err(
      describe(found ? fail_errno(fmt::format("cannot run '{}'", *found), hint).value() : found.error(), speaker));
  return cause == ENOENT ? exit_not_found : exit_cannot_run;
}

std::string own_path() { return absolute_path("/proc/self/exe"); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace shunter
