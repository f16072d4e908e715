#include "machine/priority_cores.hpp"

#include <algorithm>

#include "base/format.hpp"

namespace shunter {
namespace {

constexpr std::string_view known_processors =
#include "data/priority-cpus.tsv.inc"
    ;

IdSet one_thread_each(const Machine& machine, const IdSet& cpus) {
  IdSet threads;
  for (const auto& core : machine.cores) threads.insert((core.cpus & cpus).first());
  return threads;
}

/// A small group of cores that all report one figure, well above all others. Preferred-core rankings
/// (many levels, close together) and big cores (a large share) do not look like that.
IdSet outstanding_cores(const Machine& machine, int Core::*figure) {
  constexpr double least_lead = 1.05;
  int best = 0;
  int runner_up = 0;
  for (const auto& core : machine.cores) best = std::max(best, core.*figure);
  IdSet cpus;
  for (const auto& core : machine.cores) {
    if (core.*figure == 0) return {};
    if (core.*figure == best) {
      cpus.insert(core.cpus.first());
    } else {
      runner_up = std::max(runner_up, core.*figure);
    }
  }
  const bool few = static_cast<std::size_t>(cpus.count()) * 4 <= machine.cores.size();
  return few && best >= runner_up * least_lead ? cpus : IdSet{};
}

PriorityCores from_table(const Machine& machine) {
  const int first_perf = machine.cores.empty() ? 0 : machine.cores.front().highest_perf;
  for (const auto line : split(known_processors, '\n')) {
    const auto row = split(line, '\t');
    if (line.starts_with('#') || row.size() != 4 || !contains(machine.cpu_model, row[0])) continue;
    if (first_perf != 0 && first_perf != parse_int(row[1])) continue;  // the feature is switched off
    const int stride = parse_int(row[2]).value_or(1);
    const int count = parse_int(row[3]).value_or(0);
    IdSet cpus;
    for (const auto& core : machine.cores) {
      if (core.cpus.first() % stride < count) cpus.insert(core.cpus.first());
    }
    return {cpus, fmt::format("the usual layout of the {}", row[0]), true};
  }
  return {};
}

}  // namespace

PriorityCores find_priority_cores(const Machine& machine, const IdSet& listed) {
  if (!listed.empty()) return {one_thread_each(machine, listed), "the given list"};
  if (IdSet cpus = outstanding_cores(machine, &Core::highest_perf); !cpus.empty())
    return {cpus, "each core's highest_perf"};
  if (IdSet cpus = outstanding_cores(machine, &Core::speed); !cpus.empty()) return {cpus, "each core's top speed"};
  return from_table(machine);
}

}  // namespace shunter
