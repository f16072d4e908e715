#include "bind/audit.hpp"

namespace shunter {
namespace {

constexpr std::string_view use_wrapper =
    "start each rank through 'shunter-bind --', with the launcher's own binding off";

std::string name_of(const RunningRank& rank) {
  return rank.identity ? fmt::format("rank {} (pid {})", rank.identity->local_rank, rank.pid)
                       : fmt::format("process {}", rank.pid);
}

/// The NUMA nodes of the rank's GPUs; none if any is unknown.
IdSet gpu_nodes(const Machine& machine, const RunningRank& rank) {
  IdSet nodes;
  for (const std::size_t gpu : rank.gpus) {
    if (machine.gpus[gpu].pci.cpus.empty()) return {};
    nodes |= machine.nodes_of(machine.gpus[gpu].pci.cpus);
  }
  return nodes;
}

void check_cpus(const Machine& machine, const RunningRank& rank, std::vector<Finding>& findings) {
  const IdSet near = gpu_nodes(machine, rank);
  const IdSet remote = rank.cpus - machine.cpus_of(near);
  if (near.empty() || remote.empty()) return;
  // --cpus package adds the socket's other nodes on purpose.
  IdSet other_gpus;
  for (const auto& gpu : machine.gpus) other_gpus |= gpu.pci.cpus;
  bool borrowed = remote != rank.cpus && !remote.intersects(other_gpus);
  for (const int node : machine.nodes_of(remote).ids())
    borrowed = borrowed && machine.share_package(machine.cpus_of({node}), machine.cpus_of(near));
  if (borrowed) return;
  findings.push_back({"remote-cpus",
                      {rank.pid},
                      fmt::format("{} {} on remote CPUs {}; its GPU is on NUMA node {}", name_of(rank),
                                  remote == rank.cpus ? "runs" : "may run", remote.list(), near.list()),
                      std::string(use_wrapper)});
}

void check_memory(const Machine& machine, const RunningRank& rank, std::vector<Finding>& findings) {
  constexpr double tolerated_share = 0.2;
  if (!rank.bytes_by_node) return;
  IdSet own = gpu_nodes(machine, rank);
  if (own.empty()) own = machine.nodes_of(rank.cpus);
  if (own.empty()) return;
  IdSet with_memory;
  for (const auto& node : machine.nodes) {
    if (node.has_memory && !node.cpus.empty()) with_memory.insert(node.id);
  }
  // Also near: what a memoryless node borrows, and for a rank that spans nodes of one package, those nodes.
  IdSet near = own | machine.nearest_nodes(own, with_memory);
  for (const int node : machine.nodes_of(rank.cpus).ids()) {
    if (rank.cpus.intersects(machine.cpus_of(own)) &&
        machine.share_package(machine.cpus_of({node}), machine.cpus_of(own)))
      near.insert(node);
  }
  std::uint64_t total = 0;
  std::uint64_t remote = 0;
  IdSet remote_nodes;
  for (const auto& [id, bytes] : *rank.bytes_by_node) {
    const NumaNode* node = machine.node(id);
    if (node != nullptr && node->is_gpu_memory) continue;
    total += bytes;
    if (near.contains(id)) continue;
    remote += bytes;
    remote_nodes.insert(id);
  }
  if (static_cast<double>(remote) <= tolerated_share * static_cast<double>(total)) return;
  findings.push_back(
      {"remote-memory",
       {rank.pid},
       fmt::format(
           "{} has {}% of its memory ({}) on remote node {}, not on node {}{}", name_of(rank), remote * 100 / total,
           format_bytes(remote), remote_nodes.list(), own.list(),
           rank.xnack ? ". That hurts most under HSA_XNACK=1, as here: the GPU works on those pages directly" : ""),
       "start each rank through 'shunter-bind --mem preferred --'; if it already is, the node was full ('shunter topo' "
       "shows free memory)"});
}

void check_squeeze(const Machine& machine, const RunningRank& rank, std::size_t ranks, std::vector<Finding>& findings) {
  if (rank.cpus.count() != 1 || static_cast<std::size_t>(machine.cpus.count()) < 2 * ranks) return;
  findings.push_back(
      {"one-cpu",
       {rank.pid},
       fmt::format("{} is squeezed onto one CPU ({}), which its data loaders and NCCL's threads must share",
                   name_of(rank), rank.cpus.list()),
       "unset OMP_PROC_BIND and OMP_PLACES; give srun --cpus-per-task, or mpirun --bind-to none; then bind with "
       "shunter-bind"});
}

void check_sharing(const Machine& machine, const std::vector<RunningRank>& ranks, std::vector<Finding>& findings) {
  std::map<std::vector<std::size_t>, IdSet> shared;
  for (const auto& core : machine.cores) {
    std::vector<std::size_t> users;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      if (ranks[i].cpus.intersects(core.cpus)) users.push_back(i);
    }
    if (users.size() > 1) shared[users] |= core.cpus;
  }
  for (const auto& [users, cpus] : shared) {
    Finding finding{
        "shared-cores",
        {},
        "",
        ranks.size() > machine.cores.size() ? "run no more ranks than the node has cores" : std::string(use_wrapper)};
    Strings names;
    for (const std::size_t user : users) {
      finding.pids.push_back(ranks[user].pid);
      names.push_back(name_of(ranks[user]));
    }
    finding.message = fmt::format("{} share the cores of CPUs {}", join(names, ", "), cpus.list());
    findings.push_back(std::move(finding));
  }
}

}  // namespace

std::vector<Finding> audit(const Machine& machine, const std::vector<RunningRank>& ranks) {
  std::vector<Finding> findings;
  for (const auto& rank : ranks) {
    check_cpus(machine, rank, findings);
    check_memory(machine, rank, findings);
    const auto peers = static_cast<std::size_t>(rank.identity ? rank.identity->local_size.value_or(1) : 1);
    check_squeeze(machine, rank, std::max(ranks.size(), peers), findings);
  }
  check_sharing(machine, ranks, findings);
  return findings;
}

}  // namespace shunter
