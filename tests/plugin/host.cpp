// tuner-host PLUGIN ABI: plays NCCL's part. Each line of standard input is a command, and gets one line of answer.
//   init RANKS NODES            ok, or the error's number
//   ask COLLECTIVE BYTES PIPE_OPS REG_BUFF     "ALGORITHM PROTOCOL CHANNELS", with -1 -1 for no choice
//   table ROWS IGNORED          later cost tables have so many rows, and -1 in the cells of this mask
//   flood COUNT                 asks for so many different sizes; how often that allocated or locked
//   storm THREADS ROUNDS        threads that each make communicators and ask; how many answers they got, and which
//   time CALLS                  nanoseconds of this thread's CPU time for a call
//   finalize, reload, fork      fork goes on in the child
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "plugin/abi.hpp"

namespace {
thread_local long slow_calls = 0;
}

#ifndef SHUNTER_THREAD_SANITIZER
#define SHUNTER_COUNT_CALLS(type, name, real, parameters, arguments) \
  extern "C" type real parameters;                                   \
  extern "C" type name parameters noexcept {                         \
    ++slow_calls;                                                    \
    return real arguments;                                           \
  }
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
SHUNTER_COUNT_CALLS(void*, malloc, __libc_malloc, (std::size_t size), (size))
SHUNTER_COUNT_CALLS(void*, calloc, __libc_calloc, (std::size_t count, std::size_t size), (count, size))
extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  ++slow_calls;
  while (pthread_mutex_trylock(mutex) != 0) sched_yield();
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#endif

namespace {

namespace nccl = shunter::nccl;
using Costs = std::array<float, 21>;

struct Query {
  std::size_t bytes;
  int collective;
  int pipe_ops;
  int reg_buff;
};

[[noreturn]] void die(const char* why) {
  std::fprintf(stderr, "tuner-host: %s\n", why);
  std::exit(1);
}

class Host {
 public:
  Host(const char* path, int abi) : path_(path), abi_(abi) {
    load();
    set_table(7, 0);
  }

  void reload() {
    dlclose(library_);
    load();
  }

  void set_table(int rows, long ignored) {
    rows_ = rows;
    for (int i = 0; i < 21; ++i) fresh_[i] = (ignored >> i & 1) != 0 ? -1 : static_cast<float>(100 + i);
  }

  int init(std::size_t ranks, std::size_t nodes, void** context) const {
    return abi_ >= 5 ? as<nccl::TunerV5>().init(context, 1, ranks, nodes, nullptr, nullptr, nullptr)
                     : as<nccl::TunerV2>().init(ranks, nodes, nullptr, context);
  }

  void finalize(void* context) const {
    if (as<nccl::TunerV2>().finalize(context) != 0) die("finalize failed");
  }

  /// Returns the channels.
  int call(void* context, const Query& query, Costs& costs) const {
    costs = fresh_;
    int channels = 0;
    int status = 0;
    const auto& [bytes, collective, pipe_ops, reg_buff] = query;
    if (abi_ >= 4) {
      status = as<nccl::TunerV4>().get_coll_info(context, collective, bytes, pipe_ops, costs.data(), rows_, 3, reg_buff,
                                                 &channels);
    } else if (abi_ == 3) {
      status =
          as<nccl::TunerV3>().get_coll_info(context, collective, bytes, pipe_ops, costs.data(), rows_, 3, &channels);
    } else {
      int algorithm = -1;
      int protocol = -1;
      status = as<nccl::TunerV2>().get_coll_info(context, collective, bytes, fresh_[11] >= 0, fresh_[14] >= 0, pipe_ops,
                                                 &algorithm, &protocol, &channels);
      if (algorithm >= 0) costs.at(algorithm * 3 + protocol) = 0;
    }
    if (status != 0) die("getCollInfo failed");
    return channels;
  }

  std::string answer(void* context, const Query& query) const {
    Costs costs;
    const int channels = call(context, query, costs);
    std::string chosen;
    for (int i = 0; i < 21; ++i) {
      if (costs[i] == fresh_[i]) continue;
      if (costs[i] != 0 || fresh_[i] < 0 || i >= rows_ * 3 || !chosen.empty())
        die("the plugin wrote where it must not");
      chosen = std::to_string(i / 3).append(" ").append(std::to_string(i % 3));
    }
    return (chosen.empty() ? "-1 -1" : chosen) + " " + std::to_string(channels);
  }

 private:
  void load() {
    library_ = dlopen(path_, RTLD_NOW | RTLD_LOCAL);
    if (library_ != nullptr) tuner_ = dlsym(library_, ("ncclTunerPlugin_v" + std::to_string(abi_)).c_str());
    if (library_ == nullptr || tuner_ == nullptr) die(dlerror());
  }

  template <class Tuner>
  [[nodiscard]] const Tuner& as() const {
    return *static_cast<const Tuner*>(tuner_);
  }

  const char* path_;
  int abi_;
  void* library_ = nullptr;
  void* tuner_ = nullptr;
  int rows_ = 0;
  Costs fresh_{};
};

std::string flood(const Host& host, void* context, std::size_t count) {
  Costs costs;
  const long before = slow_calls;
  for (std::size_t i = 0; i < count; ++i) host.call(context, {(1 << 20) + 8 * i, 4, 1, 0}, costs);
  return std::to_string(slow_calls - before);
}

std::string storm(const Host& host, std::size_t thread_count, std::size_t rounds) {
  std::vector<std::vector<std::string>> answers(thread_count);
  std::vector<std::thread> threads;
  for (auto& own : answers) {
    threads.emplace_back([&host, &own, rounds] {
      for (std::size_t round = 0; round < rounds; ++round) {
        void* context = nullptr;
        if (host.init(2 + round % 5, 1, &context) != 0) die("init failed");
        for (std::size_t i = 0; i < 10; ++i) own.push_back(host.answer(context, {1024 + round + i, 4, 1, 0}));
        if (round % 8 == 0) host.finalize(context);
      }
    });
  }
  for (auto& thread : threads) thread.join();
  std::multiset<std::string> all;
  for (const auto& own : answers) all.insert(own.begin(), own.end());
  std::string text = std::to_string(all.size());
  for (const auto& each : std::set(all.begin(), all.end())) text.append(", ").append(each);
  return text;
}

/// Sizes from 8 B to 8 GiB, spread evenly by doubling. The median of nine rounds.
std::string time_calls(const Host& host, void* context, std::size_t calls) {
  std::uint64_t state = 1;
  const auto below = [&state](std::uint64_t limit) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 31) % limit;
  };
  std::array<Query, 4096> mix{};
  for (auto& query : mix) {
    const std::size_t least = std::size_t{8} << below(30);
    query = {least + below(least), static_cast<int>(below(5)), below(8) == 0 ? 2 : 1, below(4) == 0 ? 1 : 0};
  }
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
  };
  std::array<double, 9> rounds{};
  Costs costs;
  for (double& round : rounds) {
    const double start = now();
    for (std::size_t i = 0; i < calls; ++i) host.call(context, mix[i % mix.size()], costs);
    round = (now() - start) / static_cast<double>(calls);
  }
  std::sort(rounds.begin(), rounds.end());
  return std::to_string(rounds[rounds.size() / 2]);
}

void go_on_in_child() {
  const pid_t child = fork();
  int status = 0;
  if (child < 0) die("fork failed");
  if (child > 0) _exit(waitpid(child, &status, 0) == child && status == 0 ? 0 : 1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) die("usage: tuner-host PLUGIN ABI");
  Host host(argv[1], std::atoi(argv[2]));
  void* context = nullptr;
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), stdin) != nullptr;) {
    std::array<char, 16> word{};
    std::array<std::size_t, 4> given{};
    std::sscanf(line.data(), "%15s %zu %zu %zu %zu", word.data(), &given[0], &given[1], &given[2], &given[3]);
    const auto number = [&given](int i) { return static_cast<int>(given[i]); };
    const std::string command = word.data();
    std::string answer = "ok";
    if (command == "init") {
      if (const int status = host.init(given[0], given[1], &context); status != 0) answer = std::to_string(status);
    } else if (command == "ask") {
      answer = host.answer(context, {given[1], number(0), number(2), number(3)});
    } else if (command == "table") {
      host.set_table(number(0), number(1));
    } else if (command == "flood") {
      answer = flood(host, context, given[0]);
    } else if (command == "storm") {
      answer = storm(host, given[0], given[1]);
    } else if (command == "time") {
      answer = time_calls(host, context, given[0]);
    } else if (command == "finalize") {
      host.finalize(context);
    } else if (command == "reload") {
      host.reload();
    } else if (command == "fork") {
      go_on_in_child();
    } else {
      die("unknown command");
    }
    std::puts(answer.c_str());
    std::fflush(stdout);
  }
}
