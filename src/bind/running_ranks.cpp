#include "bind/running_ranks.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "machine/visible.hpp"

namespace shunter {
namespace {

struct Process {
  int parent = 0;
  std::string status;
  std::optional<Environment> env;
  std::optional<Identity> identity;
  std::vector<int> children;
};

using Processes = std::map<int, Process>;

std::optional<Identity> identity_of(const Environment& env) {
  auto identity = identify(env).value_or(std::nullopt);
  // A rank that was narrowed to its own GPU has LOCAL_RANK=0.
  const auto real = env.integer("SHUNTER_LOCAL_RANK");
  if (identity && identity->variable == "LOCAL_RANK" && identity->local_rank == 0 && real > 0)
    identity->local_rank = *real;
  return identity;
}

Processes read_processes(const Sysroot& root) {
  Processes processes;
  for (const auto& name : root.list("proc")) {
    const auto pid = parse_int(name);
    auto status = pid ? root.read(fmt::format("proc/{}/status", name)) : std::nullopt;
    if (!status || field(*status, "State").value_or("").starts_with('Z')) continue;
    Process& process = processes[*pid];
    process.parent = parse_int(field(*status, "PPid").value_or("")).value_or(0);
    process.status = std::move(*status);
    if (const auto block = root.read_whole(fmt::format("proc/{}/environ", name))) {
      process.env = Environment::from_block(*block);
      process.identity = identity_of(*process.env);
    }
  }
  for (const auto& [pid, process] : processes) {
    if (const auto parent = processes.find(process.parent); parent != processes.end())
      parent->second.children.push_back(pid);
  }
  return processes;
}

bool same_rank(const std::optional<Identity>& a, const std::optional<Identity>& b) {
  return a && b && a->local_rank == b->local_rank && a->local_size == b->local_size;
}

std::uint64_t resident_kilobytes(const Process& process) {
  const auto parts = words(field(process.status, "VmRSS").value_or(""));
  return parts.empty() ? 0 : parse_uint64(parts.front()).value_or(0);
}

/// Walks the process tree for ranks. A rank is a process with its like-numbered descendants; if it started
/// ranks of its own, it is only a launcher's agent.
class RankFinder {
 public:
  RankFinder(const Processes& processes, std::set<int> excluded) : processes_(processes), seen_(std::move(excluded)) {}

  void search(int pid) {
    if (!processes_.at(pid).identity || seen_.contains(pid)) {
      if (!searched_.insert(pid).second) return;
      for (const int child : processes_.at(pid).children) search(child);
      return;
    }
    std::vector<int> family{pid};
    const std::size_t before = found_.size();
    seen_.insert(pid);
    searched_.insert(pid);
    for (std::size_t i = 0; i < family.size(); ++i) {
      for (const int child : processes_.at(family[i]).children) {
        if (!same_rank(processes_.at(child).identity, processes_.at(pid).identity)) {
          search(child);
        } else if (seen_.insert(child).second) {
          searched_.insert(child);
          family.push_back(child);
        }
      }
    }
    if (found_.size() == before) found_.push_back(worker_of(family));
  }

  void search_or_take(int pid) {
    const bool known = searched_.contains(pid);
    const std::size_t before = found_.size();
    search(pid);
    if (!known && found_.size() == before) found_.push_back(pid);
  }

  [[nodiscard]] const std::vector<int>& found() const { return found_; }

 private:
  /// The process that does the work: not a shell or supervisor above it, nor a data loader forked from it.
  [[nodiscard]] int worker_of(std::vector<int> family) const {
    const auto is_supervisor = [&](int pid) {
      return !processes_.at(pid).children.empty() &&
             is_one_of(field(processes_.at(pid).status, "Name").value_or(""), "shunter shunter-bind");
    };
    if (family.size() > 1 && is_supervisor(family.front())) family.erase(family.begin());
    std::uint64_t largest = 0;
    for (const int pid : family) largest = std::max(largest, resident_kilobytes(processes_.at(pid)));
    return *std::find_if(family.begin(), family.end(),
                         [&](int pid) { return resident_kilobytes(processes_.at(pid)) * 2 >= largest; });
  }

  const Processes& processes_;
  std::set<int> seen_;
  std::set<int> searched_;
  std::vector<int> found_;
};

std::set<int> own_lineage(const Sysroot& root, const Processes& processes) {
  std::set<int> lineage;
  for (int pid = root.is_live() ? getpid() : 0; processes.contains(pid) && lineage.insert(pid).second;)
    pid = processes.at(pid).parent;
  return lineage;
}

std::vector<std::size_t> open_gpus(const Sysroot& root, const Machine& machine, int pid) {
  std::set<std::string> targets;
  for (const auto& fd : root.list(fmt::format("proc/{}/fd", pid)))
    targets.insert(root.link_target(fmt::format("proc/{}/fd/{}", pid, fd)).value_or(""));
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) {
    if (!machine.gpus[i].device_file.empty() && targets.contains("/" + machine.gpus[i].device_file)) open.push_back(i);
  }
  return open;
}

/// Runtimes open every GPU that they can see, so the open ones settle it only when there is one.
/// Otherwise the rank is taken to use the visible GPU at its local rank.
void find_gpus(const Sysroot& root, const Machine& machine, const Process& process, RunningRank& rank) {
  const auto open = open_gpus(root, machine, rank.pid);
  std::vector<std::size_t> candidates;
  for (const auto& device : visible_gpus(machine, process.env.value_or(Environment{})).gpus) {
    if (device.gpu) candidates.push_back(*device.gpu);
  }
  const auto is_open = [&](std::size_t gpu) { return std::find(open.begin(), open.end(), gpu) != open.end(); };
  // Under a device cgroup of its own, the rank's numbers are not ours.
  if (open.size() == 1 || (!open.empty() && !std::all_of(candidates.begin(), candidates.end(), is_open)))
    candidates = open;
  rank.gpu_is_open = candidates.size() == 1 && is_open(candidates.front());
  const bool narrowed = process.env && (process.env->has_text("SHUNTER_LOCAL_RANK") ||
                                        process.env->has_text("LIBOMPTARGET_NUM_MULTI_DEVICES"));
  if (candidates.size() <= 1 || narrowed) {
    rank.gpus = candidates;
  } else if (rank.identity) {
    const auto each =
        std::min(static_cast<std::size_t>(std::max(process.env->integer("SHUNTER_GPUS_PER_RANK").value_or(1), 1)),
                 candidates.size());
    for (std::size_t i = 0; i < each; ++i)
      rank.gpus.push_back(
          candidates[(static_cast<std::size_t>(rank.identity->local_rank) * each + i) % candidates.size()]);
  }
}

/// One line of numa_maps.
struct Mapping {
  std::string_view file;
  std::uint64_t page_kilobytes = 4;
  std::uint64_t anonymous_pages = 0;
  std::uint64_t pages = 0;
  std::map<int, std::uint64_t> pages_by_node;
};

Mapping parse_mapping(std::string_view line) {
  Mapping mapping;
  for (const auto word : words(line)) {
    const auto equals = word.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view key = word.substr(0, equals);
    const std::uint64_t number = parse_uint64(word.substr(equals + 1)).value_or(0);
    if (key == "file") {
      mapping.file = word.substr(equals + 1);
    } else if (key == "kernelpagesize_kB") {
      mapping.page_kilobytes = number;
    } else if (key == "anon") {
      mapping.anonymous_pages = number;
    } else if (const auto node = key.starts_with('N') ? parse_int(key.substr(1)) : std::nullopt) {
      mapping.pages_by_node[*node] += number;
      mapping.pages += number;
    }
  }
  return mapping;
}

/// A file's pages lie where their first reader put them, which need not be this rank's doing. Pinned buffers and
/// huge pages appear as files, and so do private copies of a file's pages.
bool is_own_memory(const Mapping& mapping) {
  return mapping.file.empty() || mapping.file.starts_with("/dev/zero") || mapping.file.starts_with("/anon_hugepage") ||
         mapping.anonymous_pages * 2 > mapping.pages;
}

RunningRank inspect(const Sysroot& root, const Machine& machine, int pid, const Process& process) {
  RunningRank rank{pid, std::string(field(process.status, "Name").value_or("")), process.identity};
  rank.cpus =
      IdSet::parse_list(field(process.status, "Cpus_allowed_list").value_or("")).value_or(IdSet{}) & machine.cpus;
  if (const auto maps = root.read_whole(fmt::format("proc/{}/numa_maps", pid)))
    rank.bytes_by_node = anonymous_bytes(*maps);
  rank.xnack = process.env && process.env->text("HSA_XNACK") == "1";
  find_gpus(root, machine, process, rank);
  return rank;
}

}  // namespace

Expected<std::vector<RunningRank>> find_running_ranks(const Sysroot& root, const Machine& machine,
                                                      const std::vector<int>& pids) {
  const Processes processes = read_processes(root);
  RankFinder finder(processes, own_lineage(root, processes));
  for (const int pid : pids) {
    if (!processes.contains(pid))
      return fail(fmt::format("there is no process {}", pid), "run audit on the node where the job runs");
    if (!processes.at(pid).env)
      return fail(fmt::format("cannot read the environment of process {}", pid), "run audit as the job's owner");
    finder.search_or_take(pid);
  }
  for (const auto& [pid, process] : processes) {
    if (pids.empty() && !processes.contains(process.parent)) finder.search(pid);
  }
  std::vector<RunningRank> ranks;
  for (const int pid : finder.found()) ranks.push_back(inspect(root, machine, pid, processes.at(pid)));
  std::stable_sort(ranks.begin(), ranks.end(), [](const RunningRank& a, const RunningRank& b) {
    return a.identity.value_or(Identity{}).local_rank < b.identity.value_or(Identity{}).local_rank;
  });
  return ranks;
}

std::map<int, std::uint64_t> anonymous_bytes(std::string_view numa_maps) {
  std::map<int, std::uint64_t> bytes;
  for (const auto line : split(numa_maps, '\n')) {
    const Mapping mapping = parse_mapping(line);
    if (!is_own_memory(mapping)) continue;
    for (const auto& [node, pages] : mapping.pages_by_node) bytes[node] += pages * mapping.page_kilobytes * 1024;
  }
  return bytes;
}

}  // namespace shunter
