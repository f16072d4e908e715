#include "fuzz.hpp"
#include "machine/read.hpp"
#include "place/plan.hpp"

// The text is a capture, so every value and path of a node can change.
void shunter::fuzz(std::string_view text) {
  const auto root = Sysroot::from_capture(text, "capture");
  if (!root) return;
  const Machine machine = read_machine(*root);
  if (machine.cpus.empty()) return;  // the commands refuse it, and the wrapper takes the kernel's mask
  for (const CpuMode mode : {CpuMode::exclusive, CpuMode::package}) {
    const auto request = make_request(machine, {}, {.cpus = mode, .nic = NicMode::ucx}, 3);
    if (!request) continue;
    const Plan plan = place(machine, *request);
    require(plan.ranks.size() == 3, "every rank is placed");
    for (const auto& rank : plan.ranks) require(machine.allowed_cpus.contains(rank.cpus), "its CPUs are permitted");
    require(Json::parse(to_json(machine, plan).line()).has_value(), "the plan is JSON");
  }
}
