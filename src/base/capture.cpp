#include "base/capture.hpp"

#include <sys/wait.h>

#include <algorithm>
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

BackgroundCall::BackgroundCall(const Strings& command, const Environment& env, double seconds, bool dies_with_caller)
    : deadline_(monotonic_seconds() + seconds) {
  const auto started = [&]() -> Expected<void> {
    SHUNTER_TRY(Pipe out, make_pipe());
    SHUNTER_TRY(Pipe err, make_pipe());
    SHUNTER_TRY(pid_, spawn(command, env, {out.write.get(), err.write.get(), true, dies_with_caller ? SIGTERM : 0}));
    out_ = std::move(out.read);
    err_ = std::move(err.read);
    return {};
  }();
  if (!started) said_ = {{exit_cannot_run}, "", started.error().message};
}

BackgroundCall::~BackgroundCall() {
  // TERM first, so that an srun takes its step with it.
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (pid_ != 0) kill(pid_, signal);
    for (const double until = monotonic_seconds() + 2; answer(0.05) == nullptr && monotonic_seconds() < until;) {
    }
  }
}

const Captured* BackgroundCall::answer(double seconds) {
  if (pid_ == 0) return &said_;
  wait_for_input({out_.get(), err_.get()}, out_.is_open() || err_.is_open() ? seconds : std::min(seconds, 0.001));
  int status = 0;
  const bool has_ended = waitpid(pid_, &status, WNOHANG) != 0;
  drain(out_, said_.out);
  drain(err_, said_.err);
  if (has_ended) {
    pid_ = 0;
    said_.exit = exit_of(status);
    return &said_;
  }
  if (monotonic_seconds() > deadline_) {
    said_.timed_out = true;
    kill(-pid_, SIGKILL);
  }
  return nullptr;
}

Expected<Captured> capture(const Strings& command, const Environment& env, double seconds) {
  SHUNTER_CHECK(find_program(command.front(), env));
  BackgroundCall call(command, env, seconds, false);
  while (true) {
    if (const Captured* said = call.answer(0.05)) return *said;
  }
}

}  // namespace shunter
