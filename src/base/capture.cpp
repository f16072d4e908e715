#include "base/capture.hpp"

#include <sys/wait.h>

#include <csignal>

#include "base/duration.hpp"
#include "base/program.hpp"

namespace shunter {
namespace {

void drain(Fd& pipe, std::string& text) {
  constexpr std::size_t chunk = 1 << 16;
  constexpr std::size_t most = 64 << 20;
  while (pipe.is_open()) {
    const long got = read_some(pipe.get(), text, chunk);
    if (got < 0) return;
    if (got == 0 || text.size() > most) pipe.close();
  }
}

}  // namespace

Expected<Captured> capture(const Strings& command, const Environment& env, double seconds) {
  SHUNTER_CHECK(find_program(command.front(), env));
  SHUNTER_TRY(Pipe out, make_pipe());
  SHUNTER_TRY(Pipe err, make_pipe());
  SHUNTER_TRY(const int pid, spawn(command, env, {out.write.get(), err.write.get(), true}));
  out.write.close();
  err.write.close();

  Captured captured;
  const double deadline = monotonic_seconds() + seconds;
  int status = 0;
  for (bool running = true; running;) {
    const bool has_pipe = out.read.is_open() || err.read.is_open();
    wait_for_input({out.read.get(), err.read.get()}, has_pipe ? 0.05 : 0.001);
    running = waitpid(pid, &status, WNOHANG) == 0;
    drain(out.read, captured.out);
    drain(err.read, captured.err);
    if (running && !captured.timed_out && monotonic_seconds() > deadline) {
      captured.timed_out = true;
      kill(-pid, SIGKILL);
    }
  }
  captured.exit = exit_of(status);
  return captured;
}

}  // namespace shunter
