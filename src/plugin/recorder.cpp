#include "plugin/recorder.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <utility>

#include "plugin/memory.hpp"
#include "plugin/pairs.hpp"
#include "plugin/say.hpp"

// pthread_create moved from libpthread into libc in glibc 2.34. A reference with a version names its library, and then
// older loaders refuse the plugin. This one has no version, and is weak in case libpthread is not loaded.
#ifdef SHUNTER_ANY_GLIBC
extern "C" [[gnu::weak]] int any_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
__asm__(".symver any_pthread_create, pthread_create@");
#endif

namespace shunter {
namespace {

bool start_thread(void* (*body)(void*), void* argument) {
#ifdef SHUNTER_ANY_GLIBC
  const auto create = any_pthread_create;
  if (create == nullptr) return false;
#else
  const auto create = pthread_create;
#endif
  // The program's signals must not be delivered to this thread. On Linux sigprocmask acts on the calling thread alone.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool is_started = create(&thread, nullptr, body, argument) == 0;
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return is_started;
}

void make_parents(char* path) {
  for (char* slash = std::strchr(path + 1, '/'); slash != nullptr; slash = std::strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0777);
    *slash = '/';
  }
}

/// Stops short of the limit on file sizes, whose signal would kill the job.
bool write_fully(int file, const char* text, std::size_t length) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(lseek(file, 0, SEEK_CUR)) + length > limit.rlim_cur) {
    errno = EFBIG;
    return false;
  }
  for (std::size_t done = 0; done < length;) {
    const auto written = write(file, text + done, length - done);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    done += static_cast<std::size_t>(written);
  }
  return true;
}

}  // namespace

RequestRecorder* RequestRecorder::start(const char* name, bool has_rules) {
  auto memory = make_c_array<RequestRecorder>(1);
  if (!memory || !memory[0].claim_file(name)) {
    tuner_says("warning: cannot record requests in %s: %s; tuning goes on", name, std::strerror(errno));
    return nullptr;
  }
  RequestRecorder* recorder = memory.release();
  pthread_mutex_init(&recorder->saving_, nullptr);
  recorder->process_ = getpid();
  recorder->has_rules_ = has_rules;
  recorder->saved_calls_ = UINT64_MAX;
  recorder->save();
  if (!start_thread(keep_saving, recorder))
    tuner_says("warning: cannot start a thread; %s is written only when the program ends", recorder->path_.data());
  return recorder;
}

bool RequestRecorder::is_ours() const { return process_ == getpid(); }

bool RequestRecorder::claim_file(const char* name) {
  Path here{};
  if (name[0] != '/' && getcwd(here.data(), here.size()) == nullptr) return false;  // the program may change folder
  std::array<char, 65> host{};
  gethostname(host.data(), host.size() - 1);
  const char* slash = std::strrchr(name, '/');
  const char* base = slash == nullptr ? name : slash + 1;
  const char* dot = std::strrchr(base, '.');
  const char* extension = dot == nullptr || dot == base ? base + std::strlen(base) : dot;
  constexpr int most_tries = 10000;  // containers and later jobs repeat process ids
  for (int tries = 0; tries < most_tries; ++tries) {
    std::array<char, 16> number{};
    if (tries > 0) std::snprintf(number.data(), number.size(), "-%d", tries);
    const int length =
        std::snprintf(path_.data(), path_.size(), "%s%s%.*s%s.%s.%d%s%s", here.data(), name[0] == '/' ? "" : "/",
                      static_cast<int>(extension - name), name, *base == '\0' ? "tuning" : "", host.data(), getpid(),
                      number.data(), *extension == '\0' ? ".csv" : extension);
    const char* own_name = std::strrchr(path_.data(), '/') + 1;
    const int draft_length = std::snprintf(draft_path_.data(), draft_path_.size(), "%.*s.%s.new",
                                           static_cast<int>(own_name - path_.data()), path_.data(), own_name);
    errno = ENAMETOOLONG;
    if (std::max(length, draft_length) >= PATH_MAX) return false;
    if (tries == 0) make_parents(path_.data());
    const int file = open(path_.data(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0) return close(file) == 0;
    if (errno != EEXIST) return false;
  }
  return false;
}

void RequestRecorder::save() {
  if (!is_ours()) return;
  const HeldMutex held(saving_);
  std::uint64_t calls = counter_.dropped();
  for (const auto& row : counter_.rows()) calls += row.count.load(std::memory_order_relaxed);
  if (calls == saved_calls_) return;
  if (counter_.rows().size() > RequestCounter::exact_rows && !std::exchange(has_warned_of_rounding_, true)) {
    tuner_says("warning: over %u kinds of request; %s has the later ones with rounded sizes",
               RequestCounter::exact_rows, path_.data());
  }
  if (replace_file()) {
    saved_calls_ = calls;
    return;
  }
  if (!std::exchange(has_warned_of_file_, true))
    tuner_says("warning: cannot write %s: %s; tuning goes on", path_.data(), std::strerror(errno));
  unlink(draft_path_.data());
}

bool RequestRecorder::replace_file() {
  const int file = open(draft_path_.data(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (file < 0) return false;
  const bool is_written = write_rows(file);
  return close(file) == 0 && is_written && rename(draft_path_.data(), path_.data()) == 0;
}

bool RequestRecorder::write_rows(int file) {
  constexpr std::size_t longest_row = 200;
  std::size_t used =
      std::snprintf(text_.data(), longest_row, "collective,num_bytes,nNodes,nRanks,numPipeOps,regBuff,count%s\n",
                    has_rules_ ? ",rule" : "");
  const auto add_row = [&](const char* name, const TunerRequest& request, std::uint64_t count) {
    used += std::snprintf(&text_[used], longest_row, "%s,%" PRIu64 ",%d,%d,%d,%d,%" PRIu64, name, request.bytes,
                          request.nodes, request.ranks, request.pipe_ops, request.reg_buff, count);
    if (has_rules_) used += std::snprintf(&text_[used], longest_row, ",%d", request.rule_line);
    text_[used++] = '\n';
  };
  for (const auto& row : counter_.rows()) {
    const std::uint64_t count = row.count.load(std::memory_order_acquire);
    if (count == 0) continue;
    std::array<char, 16> number{};
    const int collective = row.request.collective;
    const bool is_named = collective >= 0 && collective < nccl::collectives;
    if (!is_named) std::snprintf(number.data(), number.size(), "%d", collective);
    add_row(is_named ? nccl::collective_names[collective] : number.data(), row.request, count);
    if (used + 4 * longest_row > text_.size() && !write_fully(file, text_.data(), std::exchange(used, 0))) return false;
  }
  if (const std::uint64_t dropped = counter_.dropped(); dropped > 0) add_row("dropped", {}, dropped);
  return write_fully(file, text_.data(), used);
}

/// Saves less often as the process ages, to spare a file system that thousands of ranks share. A kill loses at most
/// the last second's new kinds of request, and the counts of the last tenth of the process's life or half minute.
void* RequestRecorder::keep_saving(void* self) {
  auto& recorder = *static_cast<RequestRecorder*>(self);
  std::size_t saved_rows = 0;
  for (long age_ms = 0, saved_ms = 0;;) {
    const long pause_ms = std::clamp(age_ms / 20, 10L, 999L);
    const timespec pause{0, pause_ms * 1000000};
    nanosleep(&pause, nullptr);
    age_ms += pause_ms;
    const std::size_t rows = recorder.counter_.rows().size();
    if (rows == saved_rows && age_ms - saved_ms < std::min(age_ms / 10, 30000L)) continue;
    recorder.save();
    saved_rows = rows;
    saved_ms = age_ms;
  }
}

}  // namespace shunter
