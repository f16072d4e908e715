#include "stack/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace shunter {

void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr int most_threads = 16;  // a login node is shared
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : most_threads;
  const std::size_t threads = std::min(count, static_cast<std::size_t>(std::min(cores, most_threads)));
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    for (std::size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::thread> others;
  try {
    while (others.size() + 1 < threads) others.emplace_back(drain);
  } catch (const std::system_error&) {
    // At the limit of processes: those that did start do the work.
  }
  drain();
  for (auto& thread : others) thread.join();
}

}  // namespace shunter
