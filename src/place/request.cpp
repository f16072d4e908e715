#include "place/request.hpp"

#include <algorithm>

namespace shunter {
namespace {

Expected<void> check_cpu_lists(const Machine& machine, const Placement& placement, std::size_t ranks) {
  if (placement.cpus != CpuMode::lists) return {};
  if (placement.cpu_lists.size() < ranks) {
    return fail(
        fmt::format("--cpus has {} for {}", counted(placement.cpu_lists.size(), "list"), counted(ranks, "rank")),
        "give one list for each rank, separated by colons");
  }
  IdSet all;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const IdSet& cpus = placement.cpu_lists[rank];
    if (!cpus.intersects(machine.cpus)) {
      return fail(fmt::format("--cpus names CPUs {}, which this machine does not have", cpus.list()),
                  fmt::format("its CPUs are {}", machine.cpus.list()));
    }
    all |= cpus;
  }
  if (all.intersects(machine.allowed_cpus)) return {};
  return fail(fmt::format("--cpus names CPUs {}, and none of them is permitted", all.list()),
              fmt::format("the permitted CPUs are {}", machine.allowed_cpus.list()));
}

Expected<void> check_priority_list(const Machine& machine, const Placement& placement) {
  if (!placement.priority_list_is_demand || placement.priority_cpus.intersects(machine.cpus)) return {};
  return fail(
      fmt::format("--priority-cores names CPUs {}, which this machine does not have", placement.priority_cpus.list()),
      fmt::format("its CPUs are {}", machine.cpus.list()));
}

Expected<void> reorder(Visibility& visibility, const std::vector<int>& order) {
  if (order.empty()) return {};
  auto& gpus = visibility.gpus;
  if (order.size() != gpus.size() ||
      static_cast<std::size_t>(*std::max_element(order.begin(), order.end())) >= gpus.size()) {
    return fail(
        fmt::format("--gpu-order is not a permutation of the {} visible", counted(gpus.size(), "GPU")),
        gpus.empty() ? "see what 'shunter topo' finds" : fmt::format("name each of 0 to {} once", gpus.size() - 1));
  }
  std::vector<VisibleGpu> ordered;
  ordered.reserve(order.size());
  for (const int position : order) ordered.push_back(gpus[static_cast<std::size_t>(position)]);
  gpus = std::move(ordered);
  return {};
}

Expected<void> seat_by_gpu(Request& request) {
  SHUNTER_CHECK(reorder(request.visibility, request.placement.gpu_order));
  const std::size_t visible = request.visibility.gpus.size();
  const auto each = static_cast<std::size_t>(request.placement.gpus_per_rank);
  if (each > 1 && each > visible) {
    return fail(fmt::format("each rank is to have {} GPUs, but {} visible", each,
                            visible == 1 ? "1 is" : fmt::format("{} are", visible)),
                "ask for fewer; 'shunter topo' shows what is there");
  }
  if (visible == 0) return {};
  for (std::size_t rank = 0; rank < request.seats.size(); ++rank)
    request.seats[rank] = seat_at(request.visibility, rank * each, each);
  return {};
}

Expected<void> seat_by_variable(Request& request, const Environment& env) {
  for (const auto* name : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) {
    if (!env.has_text(name)) continue;
    const auto entries = split(env.text(name), ',');
    for (std::size_t rank = 0; rank < request.seats.size(); ++rank) {
      request.seats[rank].node = parse_int(trim(entries[rank % entries.size()]));
      if (!request.seats[rank].node) {
        return fail(fmt::format("{}={} is not a NUMA node's number", name, excerpt(env.text(name), 60)),
                    "give a number, or let the GPU's node be looked up");
      }
    }
    // A single number is this rank's own, and says nothing of who else is on that node.
    if (entries.size() == 1 && request.placement.cpus == CpuMode::exclusive) request.placement.cpus = CpuMode::numa;
    return {};
  }
  return fail("the NUMA node is to be taken from ROCR_VISIBLE_DEVICES or the like, but none is set",
              "set it for each rank, or let the GPU's node be looked up");
}

}  // namespace

Seat seat_at(const Visibility& visibility, std::size_t first, std::size_t count) {
  Seat seat;
  for (std::size_t i = 0; i < count; ++i) seat.gpus.push_back(visibility.gpus[(first + i) % visibility.gpus.size()]);
  return seat;
}

Expected<Request> make_request(const Machine& machine, const Environment& env, const Placement& placement, int ranks) {
  if (ranks < 1 || ranks > most_local_ranks) {
    return fail(fmt::format("cannot place {} ranks on one node", ranks), fmt::format("give 1 to {}", most_local_ranks));
  }
  Request request{placement, std::vector<Seat>(static_cast<std::size_t>(ranks))};
  SHUNTER_CHECK(check_cpu_lists(machine, placement, request.seats.size()));
  SHUNTER_CHECK(check_priority_list(machine, placement));
  if (placement.numa_from == NumaFrom::gpu) {
    request.visibility = visible_gpus(machine, env);
    SHUNTER_CHECK(seat_by_gpu(request));
    return request;
  }
  if (placement.visible == VisibleMode::own || placement.gpus_per_rank > 1 || !placement.gpu_order.empty()) {
    return fail("a forced NUMA node means no GPU discovery, so no GPU can be selected",
                "drop --numa-from, or --visible own, --gpus-per-rank and --gpu-order");
  }
  if (placement.numa_from == NumaFrom::visible) {
    SHUNTER_CHECK(seat_by_variable(request, env));
  } else {
    for (int rank = 0; rank < ranks; ++rank) request.seats[static_cast<std::size_t>(rank)].node = rank;
  }
  return request;
}

Expected<void> check_seat(const Machine& machine, const Request& request, int rank) {
  const auto forced = request.seats[static_cast<std::size_t>(rank)].node;
  const IdSet with_cpus = machine.nodes_of(machine.cpus);
  if (!forced || with_cpus.contains(*forced)) return {};
  return fail(fmt::format("rank {} is forced onto NUMA node {}, which {}", rank, *forced,
                          machine.node(*forced) == nullptr ? "does not exist" : "has no CPUs"),
              fmt::format("the nodes with CPUs are {}; or let the GPU's node be looked up", with_cpus.list()));
}

}  // namespace shunter
