#include "place/options.hpp"

#include <array>

namespace shunter {
namespace {

// Each in the order of its enum.
constexpr std::string_view cpu_modes = "exclusive numa package none";
constexpr std::string_view mem_modes = "preferred bind local interleave host none";

template <class Mode>
Expected<void> choose(Mode& mode, std::string_view names, std::string_view value, std::string_view or_else = "") {
  const auto listed = words(names);
  for (std::size_t i = 0; i < listed.size(); ++i) {
    if (listed[i] == lower(trim(value))) {
      mode = static_cast<Mode>(i);
      return {};
    }
  }
  const Strings choices(listed.begin(), listed.end());
  return fail(fmt::format("'{}' is not one of {}{}", excerpt(value, 60), join(choices, ", "), or_else),
              suggest(value, choices));
}

Expected<IdSet> cpu_list(std::string_view text) {
  const auto cpus = IdSet::parse_list(text);
  if (!cpus || cpus->empty())
    return fail(fmt::format("'{}' is not a list of CPUs", excerpt(text, 60)), "write it like 0-7,64-71");
  return *cpus;
}

bool starts_with_digit(std::string_view value) { return all_digits(trim(value).substr(0, 1)); }

Expected<void> set_cpus(Placement& placement, std::string_view value) {
  placement.cpus_given = true;
  placement.cpu_lists.clear();
  if (!starts_with_digit(value)) return choose(placement.cpus, cpu_modes, value, ", or lists like 0-7:8-15");
  placement.cpus = CpuMode::lists;
  const auto lists = split(value, ':');
  if (std::ssize(lists) > most_local_ranks) {
    return fail(fmt::format("{} lists are more than the limit of {}", lists.size(), most_local_ranks),
                "give one list for each rank of a node");
  }
  for (const auto text : lists) {
    SHUNTER_TRY(placement.cpu_lists.emplace_back(), cpu_list(text));
  }
  return {};
}

Expected<void> set_mem(Placement& placement, std::string_view value) {
  placement.mem_given = true;
  return choose(placement.mem, mem_modes, value);
}

Expected<void> set_gpus_per_rank(Placement& placement, std::string_view value) {
  placement.gpus_per_rank = parse_int(trim(value)).value_or(0);
  if (placement.gpus_per_rank < 1)
    return fail(fmt::format("'{}' is not a number of GPUs", excerpt(value, 60)), "give 1 or more");
  return {};
}

Expected<void> set_gpu_order(Placement& placement, std::string_view value) {
  placement.gpu_order.clear();
  IdSet seen;
  for (const auto piece : split(value, ',')) {
    const IdSet run = IdSet::parse_list(piece).value_or(IdSet{});
    if (run.empty())
      return fail(fmt::format("'{}' is not a list of GPU numbers", excerpt(value, 60)),
                  "write it like 4,5,2,3,6,7,0,1");
    if (run.intersects(seen))
      return fail(fmt::format("GPU {} is listed twice", (run & seen).first()), "name each GPU once");
    seen |= run;
    for (const int index : run.ids()) placement.gpu_order.push_back(index);
  }
  return {};
}

Expected<void> set_priority_cpus(Placement& placement, std::string_view value) {
  SHUNTER_TRY(IdSet cpus, cpu_list(value));
  if (!placement.priority_list_is_demand) placement.priority_cpus = std::move(cpus);
  return {};
}

Expected<void> set_priority_cores(Placement& placement, std::string_view value) {
  if (std::exchange(placement.priority_list_is_demand, false)) placement.priority_cpus = {};
  if (!starts_with_digit(value)) return choose(placement.priority_cores, "off on", value, ", or a list of CPUs");
  SHUNTER_CHECK(set_priority_cpus(placement, value));
  placement.priority_cores = placement.priority_list_is_demand = true;
  return {};
}

constexpr std::array<PlacementOption, 9> options{{
    {"cpus", "MODE", "exclusive", "exclusive, numa, package, none, or lists: 0-7:8-15", set_cpus},
    {"mem", "MODE", "preferred", "preferred, bind, local, interleave, host or none", set_mem},
    {"visible", "MODE", "all", "all (hide no GPU) or own (a rank sees only its GPUs)",
     [](Placement& p, std::string_view v) { return choose(p.visible, "all own", v); }},
    {"gpus-per-rank", "N", "1", "GPUs for each rank", set_gpus_per_rank},
    {"gpu-order", "LIST", "", "one permutation of the GPUs for all ranks", set_gpu_order},
    {"numa-from", "SOURCE", "gpu", "gpu, or force the NUMA node's number: rank or visible",
     [](Placement& p, std::string_view v) { return choose(p.numa_from, "gpu rank visible", v); }},
    {"priority-cores", "MODE", "off", "off, on (find them), or a list of CPUs", set_priority_cores},
    {"priority-cpus", "LIST", "", "which CPUs have priority, for --priority-cores on", set_priority_cpus},
    {"nic", "STACK", "none", "none, or export the NICs for ucx or libfabric",
     [](Placement& p, std::string_view v) { return choose(p.nic, "none ucx libfabric", v); }},
}};

}  // namespace

std::span<const PlacementOption> placement_options() { return options; }

const PlacementOption* find_placement_option(std::string_view name) {
  for (const auto& option : options) {
    if (option.name == name) return &option;
  }
  return nullptr;
}

std::string_view name_of(MemMode mode) { return words(mem_modes).at(static_cast<std::size_t>(mode)); }

}  // namespace shunter
