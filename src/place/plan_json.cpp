#include "place/plan.hpp"

namespace shunter {

std::optional<std::uint64_t> reachable_bytes(const Machine& machine, const RankPlan& rank) {
  if (rank.mem != MemMode::bind && rank.mem != MemMode::host) return std::nullopt;
  std::uint64_t bytes = 0;
  for (const auto& node : machine.nodes) bytes += rank.mems.contains(node.id) ? node.bytes : 0;
  return bytes == 0 ? std::nullopt : std::optional(bytes);
}

Json to_json(const Machine& machine, const RankPlan& rank) {
  Json gpus = Json::array();
  for (const auto& device : rank.gpus) {
    if (device.gpu) gpus.push(Json::object({{"pci", machine.gpus[*device.gpu].pci.address}, {"index", device.index}}));
  }
  Json nics = Json::array();
  for (const std::size_t nic : rank.nics) {
    nics.push(Json::object({{"pci", machine.nics[nic].pci.address}, {"name", machine.nics[nic].name}}));
  }
  Json json = Json::object({{"local_rank", rank.local_rank},
                            {"cpus", rank.cpus.list()},
                            {"mems", rank.mems.list()},
                            {"gpus", gpus},
                            {"nics", nics},
                            {"mem_policy", name_of(rank.mem)}});
  if (const auto bytes = reachable_bytes(machine, rank)) json.set("reachable_bytes", *bytes);
  return json;
}

Json to_json(const Machine& machine, const Plan& plan) {
  Json ranks = Json::array();
  for (const auto& rank : plan.ranks) ranks.push(to_json(machine, rank));
  Json warnings = Json::array();
  for (const auto& warning : plan.warnings) warnings.push(warning.text);
  return Json::object({{"ranks", ranks}, {"warnings", warnings}, {"notes", plan.notes}});
}

}  // namespace shunter
