#include "machine/kernel.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/format.hpp"
#include "machine/limits.hpp"

namespace shunter::kernel {
namespace {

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
  if (!inherited || set_affinity(IdSet::range(0, most_cpus - 1)) != 0) return std::nullopt;
  auto limit = affinity();
  set_affinity(*inherited);
  return limit;
}

std::optional<MemPolicy> mem_policy() {
  constexpr int mode_without_flags = 0xFF;
  int mode = 0;
  std::vector<std::uint64_t> mask(most_numa_nodes / word_bits);
  if (syscall(SYS_get_mempolicy, &mode, mask.data(), most_numa_nodes + 1UL, nullptr, 0UL) != 0) return std::nullopt;
  MemPolicy policy{static_cast<MemMode>(mode & mode_without_flags), IdSet::from_words(std::move(mask))};
  if (policy.mode == MemMode::preferred && policy.nodes.empty())
    policy.mode = MemMode::local;  // older kernels' spelling
  return policy;
}

int set_mem_policy(const MemPolicy& policy) {
  // The kernel reads one bit fewer than it is told.
  const auto bits = static_cast<unsigned long>(policy.nodes.last()) + 2;
  return syscall(SYS_set_mempolicy, static_cast<int>(policy.mode), policy.nodes.words().data(), bits) == 0 ? 0 : errno;
}

std::string describe(const MemPolicy& policy) {
  constexpr std::array names{"default",        "preferred",          "bind", "interleave", "local",
                             "preferred-many", "weighted-interleave"};
  const auto mode = static_cast<std::size_t>(policy.mode);
  const std::string name = mode < names.size() ? names.at(mode) : fmt::format("mode-{}", mode);
  return policy.nodes.empty() ? name : fmt::format("{}:{}", name, policy.nodes.list());
}

}  // namespace shunter::kernel
