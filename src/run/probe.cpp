#include "run/probe.hpp"

#include <algorithm>
#include <atomic>
#include <barrier>
#include <memory>
#include <thread>

#include "base/duration.hpp"
#include "base/text.hpp"
#include "machine/kernel.hpp"

namespace shunter {
namespace {

constexpr double scale = 3;
constexpr std::size_t fewest_passes = 3;

[[gnu::noinline]] void triad(double* __restrict a, const double* __restrict b, const double* __restrict c,
                             std::size_t length) {
  for (std::size_t i = 0; i < length; ++i) a[i] = b[i] + scale * c[i];
}

/// Its threads meet after every pass, and the last to arrive notes the time.
class Triad {
 public:
  Triad(std::size_t threads, std::size_t length, double seconds)
      : length_(length), seconds_(seconds), meeting_(static_cast<std::ptrdiff_t>(threads), Timekeeper{this}) {}

  void work(int cpu, double* memory) {
    kernel::set_affinity({cpu});
    double* a = memory;
    double* b = a + length_;
    double* c = b + length_;
    // Written first by the thread that will use them, so that the kernel places the pages for this CPU.
    for (std::size_t i = 0; i < length_; ++i) {
      a[i] = 0;
      b[i] = static_cast<double>(i);
      c[i] = 2;
    }
    for (meeting_.arrive_and_wait(); !done_; meeting_.arrive_and_wait()) triad(a, b, c, length_);
    for (std::size_t i = 0; i < length_; ++i) {
      if (a[i] != static_cast<double>(i) + scale * 2) correct_ = false;
    }
  }

  TriadResult result(std::size_t threads) {
    std::vector<double> passes;
    for (std::size_t i = 1; i < times_.size(); ++i) passes.push_back(times_[i] - times_[i - 1]);
    std::sort(passes.begin(), passes.end());
    const auto bytes = static_cast<double>(3 * sizeof(double) * length_ * threads);
    return {bytes / passes[passes.size() / 2] / 1e9, passes.size(), correct_};
  }

 private:
  struct Timekeeper {
    Triad* owner;
    void operator()() const noexcept {
      auto& times = owner->times_;
      times.push_back(monotonic_seconds());
      owner->done_ = times.size() > fewest_passes && times.back() - times.front() >= owner->seconds_;
    }
  };

  std::size_t length_;
  double seconds_;
  std::vector<double> times_;
  bool done_ = false;
  std::atomic<bool> correct_ = true;
  std::barrier<Timekeeper> meeting_;
};

}  // namespace

Expected<TriadResult> run_triad(const IdSet& cpus, std::size_t bytes, double seconds) {
  const auto ids = cpus.ids();
  const std::size_t length = std::max<std::size_t>(bytes / ids.size() / 3 / sizeof(double), 1);
  // malloc leaves the pages untouched, which a vector would not.
  const std::unique_ptr<void, decltype(&std::free)> memory(std::malloc(ids.size() * 3 * length * sizeof(double)),
                                                           std::free);
  if (!memory) return fail(fmt::format("cannot allocate {}", format_bytes(bytes)), "give a smaller --size");
  Triad triad(ids.size(), length, seconds);
  {
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < ids.size(); ++i)
      threads.emplace_back([&, i] { triad.work(ids[i], static_cast<double*>(memory.get()) + i * 3 * length); });
  }
  return triad.result(ids.size());
}

}  // namespace shunter
