#include "run/setup.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/program.hpp"

namespace shunter {
namespace {

/// What it prints goes to standard error. Nothing that it started is left.
Expected<void> run_to_end(const Strings& command, const Environment& env, Interruptions& interruptions) {
  constexpr double grace = 5;
  SHUNTER_CHECK(find_program(command.front(), env));
  adopt_orphans();
  SHUNTER_TRY(const int pid, spawn(command, env, {STDERR_FILENO, STDERR_FILENO, true, SIGTERM}));
  Terminator terminator(grace);
  std::optional<Exit> exit;
  while (!terminator.begun() || terminator.keep_waiting()) {
    wait_for_input({interruptions.fd()}, 0.1);
    const bool is_interrupted = interruptions.count() > 0;
    for (const auto& ended : reap_children()) {
      if (ended.pid == pid && !terminator.begun()) exit = ended.exit;
    }
    if (exit || is_interrupted) terminator.begin();
  }
  if (!exit) return fail("it was interrupted");
  if (exit->code != 0) return fail(fmt::format("{} {}", excerpt(command.front(), 100), describe(*exit)));
  return {};
}

Expected<void> make(const SetupStep& step, const Environment& env, Interruptions& interruptions,
                    RunObserver& observer) {
  SHUNTER_CHECK(make_directories(parent_path(step.output)));
  Fd lock;
  for (bool has_said = false; !lock.is_open(); has_said = true) {
    SHUNTER_TRY(lock, try_lock_file(step.output + ".lock"));
    if (lock.is_open()) break;
    if (!has_said) observer.on_notice(fmt::format("Waiting for another shunter to set up {}", step.name));
    if (interruptions.count() > 0) return fail("it was interrupted");
    wait_for_input({}, 0.1);
  }
  if (path_exists(step.output)) return {};

  // A folder of this process's own, since some file systems have no locks. The output keeps its name.
  const std::string scratch = fmt::format("{}.{}.{}.partial", step.output, host_name(), getpid());
  const std::string partial = fmt::format("{}/{}", scratch, base_name(step.output));
  const Strings command = setup_command(step, partial);
  observer.on_notice(fmt::format("Setting up {}, once: {}", step.name, shell_line(setup_command(step, step.output))));
  remove_tree(scratch);
  SHUNTER_CHECK(make_directories(scratch));
  auto made = run_to_end(command, env, interruptions);
  if (made && !path_exists(partial)) made = fail("it ended well, but made nothing at ${output}");
  if (made && !path_exists(step.output) && std::rename(partial.c_str(), step.output.c_str()) != 0 &&
      !path_exists(step.output))
    made = fail_errno(fmt::format("cannot create {}", step.output));
  remove_tree(scratch);
  return made;
}

}  // namespace

Strings setup_command(const SetupStep& step, const std::string& output) {
  Strings command;
  command.reserve(step.command.size());
  for (const auto& word : step.command) command.push_back(word.filled({{"output", output}}).str());
  return command;
}

Expected<void> ensure_made(const SetupStep& step, const Environment& env, Interruptions& interruptions,
                           RunObserver& observer) {
  if (path_exists(step.output)) return {};
  const auto made = make(step, env, interruptions, observer);
  if (made) return {};
  return fail(fmt::format("the set-up step {} failed: {}", step.name, made.error().message),
              made.error().hint.empty() ? "nothing of it was kept, so the next run tries again" : made.error().hint);
}

}  // namespace shunter
