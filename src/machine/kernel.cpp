#include "machine/kernel.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/format.hpp"

namespace shunter::kernel {
namespace {

constexpr int most_cpus = 8192;
constexpr int most_nodes = 1024;
constexpr int word_bits = 64;

}  // namespace

std::optional<IdSet> affinity(int pid) {
  std::vector<std::uint64_t> mask(most_cpus / word_bits);
  if (syscall(SYS_sched_getaffinity, pid, most_cpus / 8, mask.data()) < 0) return std::nullopt;
  return IdSet::from_words(std::move(mask));
}

int set_affinity(const IdSet& cpus) {
  const auto& mask = cpus.words();
  return syscall(SYS_sched_setaffinity, 0, mask.size() * sizeof mask[0], mask.data()) == 0 ? 0 : errno;
}

std::optional<IdSet> affinity_limit() {
  // The kernel silently trims a request to the cpuset, which spares us the cgroup files.
  const auto inherited = affinity();
  const IdSet everything = IdSet::from_words(std::vector<std::uint64_t>(most_cpus / word_bits, ~std::uint64_t{0}));
  if (!inherited || set_affinity(everything) != 0) return std::nullopt;
  auto limit = affinity();
  set_affinity(*inherited);
  return limit;
}

std::optional<MemPolicy> mem_policy() {
  constexpr int mode_without_flags = 0xFF;
  int mode = 0;
  std::vector<std::uint64_t> mask(most_nodes / word_bits);
  if (syscall(SYS_get_mempolicy, &mode, mask.data(), most_nodes + 1UL, nullptr, 0UL) != 0) return std::nullopt;
  return MemPolicy{static_cast<MemMode>(mode & mode_without_flags), IdSet::from_words(std::move(mask))};
}

int set_mem_policy(const MemPolicy& policy) {
  // The kernel reads one bit fewer than it is told, hence the + 1.
  const auto& mask = policy.nodes.words();
  const unsigned long bits = mask.empty() ? 0 : mask.size() * word_bits + 1;
  return syscall(SYS_set_mempolicy, static_cast<int>(policy.mode), mask.data(), bits) == 0 ? 0 : errno;
}

std::string describe(const MemPolicy& policy) {
  constexpr std::array names{"default", "preferred", "bind", "interleave", "local", "preferred-many"};
  const auto mode = static_cast<std::size_t>(policy.mode);
  const std::string name = mode < names.size() ? names.at(mode) : fmt::format("mode-{}", mode);
  return policy.nodes.empty() ? name : fmt::format("{}:{}", name, policy.nodes.list());
}

}  // namespace shunter::kernel
