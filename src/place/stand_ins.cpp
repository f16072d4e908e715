#include "place/stand_ins.hpp"

#include <algorithm>
#include <numeric>

#include "place/domains.hpp"

namespace shunter {
namespace {

/// Not where a NUMA node has more GPUs than the job has ranks. The ranks of one node may decide that among
/// themselves only if no GPU elsewhere could send its rank there.
bool stand_ins_help(const Machine& machine, const Seat& own, std::size_t ranks) {
  const auto domains = make_domains(machine);
  const IdSet home = domains_for(machine, domains, localities(machine, own).front());
  std::size_t neighbours = 0;
  for (const auto& gpu : machine.gpus) {
    const IdSet choices = domains_for(machine, domains, gpu.pci.cpus);
    if (domains.size() > 1 && (choices.count() > 1 || is_displaced(machine, gpu.pci.cpus))) return true;
    neighbours += choices == home ? 1 : 0;
  }
  return neighbours <= own.gpus.size() * ranks;
}

}  // namespace

void seat_only(const std::vector<int>& sharers, int rank, Request& request) {
  if (request.placement.cpus == CpuMode::lists) return;
  std::vector<Seat> seats;
  for (const int other : sharers) {
    if (other == rank) request.viewpoint = Viewpoint{static_cast<int>(seats.size()), rank};
    seats.push_back(request.seats[static_cast<std::size_t>(other)]);
  }
  request.seats = std::move(seats);
}

void seat_stand_ins(const Machine& machine, int rank, Request& request) {
  const Seat own = request.seats[static_cast<std::size_t>(rank)];
  const auto& gpus = machine.gpus;
  if (own.gpus.size() != request.visibility.gpus.size() || request.placement.cpus == CpuMode::lists ||
      !stand_ins_help(machine, own, request.seats.size()))
    return;
  // By address, the one order that does not depend on which GPUs a rank may see.
  std::vector<std::size_t> order(gpus.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return gpus[a].pci.address < gpus[b].pci.address; });
  std::vector<Seat> seats((order.size() + own.gpus.size() - 1) / own.gpus.size());
  for (std::size_t i = 0; i < order.size(); ++i) seats[i / own.gpus.size()].gpus.push_back({order[i]});
  const auto mine = std::find_if(seats.begin(), seats.end(), [&](const Seat& seat) {
    return std::is_permutation(seat.gpus.begin(), seat.gpus.end(), own.gpus.begin(), own.gpus.end(),
                               [](const VisibleGpu& a, const VisibleGpu& b) { return a.gpu == b.gpu; });
  });
  if (mine == seats.end()) return;
  *mine = own;
  request.viewpoint = Viewpoint{static_cast<int>(mine - seats.begin()), rank};
  request.seats = std::move(seats);
}

}  // namespace shunter
