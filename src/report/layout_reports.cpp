#include <algorithm>
#include <map>

#include "report/layout.hpp"

namespace shunter {
namespace {

using Ranks = std::vector<const Json*>;

IdSet list_in(const Json& rank, std::string_view key) { return IdSet::parse_list(rank[key].text()).value_or(IdSet{}); }

int number_of(const Json& rank) {
  return static_cast<int>(std::clamp<std::int64_t>(rank["local_rank"].integer(), 0, IdSet::limit - 1));
}

void add_device(std::vector<Part>& parts, const std::string& label, const Json& device, int rank) {
  const std::string detail = excerpt(device["pci"].text(), 16);
  auto found = std::find_if(parts.begin(), parts.end(), [&](const Part& part) { return part.detail == detail; });
  if (found == parts.end()) found = parts.insert(parts.end(), Part{label, detail});
  found->ranks.insert(rank);
}

/// The ranks whose memory is on these NUMA nodes.
NodeBox box_of(const IdSet& mems, const Ranks& ranks) {
  constexpr std::size_t most_cpus = 2048;
  NodeBox box{mems.empty() ? "NUMA ?" : "NUMA " + excerpt(mems.list(), 12)};
  IdSet all;
  std::map<int, IdSet> users;
  for (const Json* each : ranks) {
    const Json& rank = *each;
    const IdSet cpus = list_in(rank, "cpus");
    all |= cpus;
    for (const int cpu : cpus.ids()) users[cpu].insert(number_of(rank));
    for (const auto& gpu : rank["gpus"].items())
      add_device(box.gpus, fmt::format("GPU {}", gpu["index"].integer()), gpu, number_of(rank));
    for (const auto& nic : rank["nics"].items())
      add_device(box.nics, nic["name"].text().empty() ? "NIC" : excerpt(nic["name"].text(), 16), nic, number_of(rank));
  }
  box.detail = fmt::format("memory {}, CPUs {}", (*ranks.front())["mem_policy"].text(), all.list());
  for (std::size_t drawn = 0; const auto& [cpu, sharing] : users) {
    if (drawn++ == most_cpus) break;
    if (!all.contains(cpu - 1)) box.l3_groups.emplace_back();
    box.l3_groups.back().push_back({"", fmt::format("CPU {}", cpu), true, false, sharing});
  }
  return box;
}

Layout layout_of(const Strings& hosts, const Ranks& ranks) {
  std::map<std::vector<int>, Ranks> by_memory;
  for (const Json* rank : ranks) by_memory[list_in(*rank, "mems").ids()].push_back(rank);
  SocketBox used{"as the ranks reported it"};
  for (const auto& entry : by_memory)
    used.nodes.push_back(box_of(list_in(*entry.second.front(), "mems"), entry.second));
  const std::string others =
      hosts.size() > 1 ? fmt::format(" and {} placed alike", counted(hosts.size() - 1, "other node")) : "";
  return {excerpt(hosts.front(), 60) + others,
          {std::move(used)},
          {},
          static_cast<int>(ranks.size()),
          "A square is a CPU and shows its local rank; CPUs that no rank has are left out."};
}

}  // namespace

std::vector<Layout> lay_out_reports(const Json& ranks) {
  std::map<std::string, Ranks> by_host;
  for (const auto& rank : ranks.items()) by_host[rank["host"].text()].push_back(&rank);
  std::map<std::string, Strings> alike;
  for (const auto& [host, own] : by_host) {
    std::string placement;
    for (const Json* rank : own) {
      for (const auto* key : {"local_rank", "cpus", "mems", "mem_policy", "gpus", "nics"})
        placement += (*rank)[key].line();
    }
    alike[placement].push_back(host);
  }
  std::vector<Layout> layouts;
  layouts.reserve(alike.size());
  for (const auto& [placement, hosts] : alike) layouts.push_back(layout_of(hosts, by_host[hosts.front()]));
  std::sort(layouts.begin(), layouts.end(), [](const Layout& a, const Layout& b) { return a.title < b.title; });
  return layouts;
}

}  // namespace shunter
