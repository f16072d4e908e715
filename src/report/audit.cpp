#include "report/audit.hpp"

#include "base/table.hpp"

namespace shunter {
namespace {

std::string pages_text(const RunningRank& rank) {
  if (!rank.bytes_by_node) return "unknown";
  std::uint64_t total = 0;
  for (const auto& [node, bytes] : *rank.bytes_by_node) total += bytes;
  Strings parts;
  for (const auto& [node, bytes] : *rank.bytes_by_node) {
    if (total > 0 && bytes * 100 >= total)
      parts.push_back(fmt::format("{}% on {}", (bytes * 100 + total / 2) / total, node));
  }
  return parts.empty() ? "none" : fmt::format("{}: {}", format_bytes(total), join(parts, ", "));
}

}  // namespace

std::string audit_text(const Machine& machine, const std::vector<RunningRank>& ranks,
                       const std::vector<Finding>& findings) {
  std::vector<Strings> rows{
      {"rank", "pid", "program", "CPUs", "memory by NUMA node", machine.gpus.empty() ? "" : "GPU"}};
  bool inferred = false;
  for (const auto& rank : ranks) {
    Strings gpus;
    for (const std::size_t gpu : rank.gpus)
      gpus.push_back(machine.gpus[gpu].pci.address + (rank.gpu_is_open ? "" : "*"));
    inferred = inferred || (!rank.gpus.empty() && !rank.gpu_is_open);
    rows.push_back({rank.identity ? std::to_string(rank.identity->local_rank) : "-", std::to_string(rank.pid),
                    excerpt(rank.name, 16), rank.cpus.list(), pages_text(rank), join(gpus, " ")});
  }
  std::string text = format_table(rows);
  if (inferred) text += "* taken to be the visible GPU at the rank's local number\n";
  for (const auto& finding : findings)
    text += "\n" + wrapped(finding.message, "problem: ", "  ") + wrapped(finding.fix, "  fix: ", "       ");
  return text + fmt::format("\n{} in {}.\n", findings.empty() ? "No problem" : counted(findings.size(), "problem"),
                            counted(ranks.size(), "rank"));
}

Json audit_json(const Machine& machine, const std::vector<RunningRank>& ranks, const std::vector<Finding>& findings) {
  Json listed = Json::array();
  for (const auto& rank : ranks) {
    Json gpus = Json::array();
    for (const std::size_t gpu : rank.gpus)
      gpus.push(Json::object({{"pci", machine.gpus[gpu].pci.address}, {"inferred", !rank.gpu_is_open}}));
    Json memory;
    if (rank.bytes_by_node) {
      memory = Json::object();
      for (const auto& [node, bytes] : *rank.bytes_by_node) memory.set(std::to_string(node), bytes);
    }
    listed.push(Json::object({{"pid", rank.pid},
                              {"program", rank.name},
                              {"local_rank", rank.identity ? Json(rank.identity->local_rank) : Json()},
                              {"cpus", rank.cpus.list()},
                              {"bytes_by_node", memory},
                              {"gpus", gpus}}));
  }
  Json problems = Json::array();
  for (const auto& finding : findings) {
    Json pids = Json::array();
    for (const int pid : finding.pids) pids.push(pid);
    problems.push(
        Json::object({{"kind", finding.kind}, {"pids", pids}, {"message", finding.message}, {"fix", finding.fix}}));
  }
  return Json::object({{"verdict", findings.empty() ? "pass" : "fail"}, {"ranks", listed}, {"problems", problems}});
}

}  // namespace shunter
