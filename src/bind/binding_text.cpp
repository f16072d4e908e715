#include "bind/binding.hpp"

namespace shunter {
namespace {

std::string_view launcher_name(const Binding& binding) {
  return binding.identity ? name_of(binding.identity->source) : "none";
}

}  // namespace

Json to_json(const Binding& binding) {
  Json env = Json::object();
  for (const auto& [name, value] : binding.env) env.set(name, value);
  Json json = to_json(binding.machine, binding.plan);
  json.set("local_size", binding.local_size);
  json.set("launcher", launcher_name(binding));
  json.set("warnings", binding.warnings);
  json.set("notes", binding.notes);
  json.set("env", env);
  return json;
}

std::string summary(const Binding& binding) {
  const RankPlan& plan = binding.plan;
  Strings parts{fmt::format("CPUs {}{}", plan.cpus.list(), binding.sets_affinity ? "" : " (as inherited)")};
  parts.push_back(plan.mem == MemMode::none ? "no memory policy"
                                            : fmt::format("memory {} on node {}", name_of(plan.mem), plan.mems.list()));
  if (const auto bytes = reachable_bytes(binding.machine, plan))
    parts.back() += fmt::format(" (at most {})", format_bytes(*bytes));
  for (const auto& device : plan.gpus) {
    parts.push_back(fmt::format("GPU {} ({})", device.index,
                                device.gpu ? binding.machine.gpus[*device.gpu].pci.address : device.entry));
  }
  for (const std::size_t nic : plan.nics) parts.push_back("NIC " + binding.machine.nics[nic].name);
  return fmt::format("local rank {} of {} ({}): {}", plan.local_rank, binding.local_size, launcher_name(binding),
                     join(parts, ", "));
}

}  // namespace shunter
