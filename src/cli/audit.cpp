#include "report/audit.hpp"

#include "cli/inputs.hpp"
#include "machine/read.hpp"

namespace shunter {
namespace {

Expected<int> audit_job(const Arguments& arguments, const Environment& /*env*/) {
  std::vector<int> pids;
  for (const auto& text : arguments.all("PID")) {
    pids.push_back(parse_int(text).value_or(0));
    if (pids.back() < 1)
      return fail(fmt::format("'{}' is not a process id", excerpt(text, 40)),
                  "give none to audit every rank on this node");
  }
  SHUNTER_TRY(const Sysroot root, Sysroot::open(arguments.text("--sysroot")));
  Machine machine = read_machine(root);
  // A shell that joined the job from outside may be denied GPUs that the ranks have; theirs count here.
  for (auto& gpu : machine.gpus) gpu.permitted = true;
  SHUNTER_TRY(const auto ranks, find_running_ranks(root, machine, pids));
  if (ranks.empty())
    return fail("no rank of yours is running on this node",
                "run audit where the job runs (srun --jobid=ID --overlap shunter audit), or give process ids");
  const auto findings = audit(machine, ranks);
  print(arguments.has("--json") ? audit_json(machine, ranks, findings).pretty() : audit_text(machine, ranks, findings));
  warn(machine.faults);
  return findings.empty() ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommand audit_subcommand() {
  return {"audit",
          "Check the CPUs, memory and GPUs of a job running on this node",
          {{"PID", "", "ranks, or their launcher (default: every rank found)", Parameter::Count::any},
           sysroot_option(),
           json_option()},
          {"shunter audit", "srun --jobid=1234 --overlap -N1 shunter audit"},
          audit_job};
}

}  // namespace shunter
