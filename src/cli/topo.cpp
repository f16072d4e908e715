#include "base/files.hpp"
#include "base/program.hpp"
#include "cli/inputs.hpp"
#include "machine/read.hpp"
#include "report/console.hpp"
#include "report/layout.hpp"
#include "report/placement.hpp"
#include "version.hpp"

namespace shunter {
namespace {

/// Only those that bear on placement: the rest of an environment may hold secrets.
bool belongs_in_bug_report(std::string_view name) {
  for (const auto* part : {"VISIBLE_DEVICES", "DEVICE_ORDER", "LOCAL_RANK", "LOCALRANKID", "LOCALID", "LOCAL_SIZE",
                           "LOCAL_WORLD_SIZE", "SLURM_CPU_BIND", "SLURM_GTIDS", "_ON_NODE", "TASKS_PER_NODE",
                           "TRES_BIND", "ZE_AFFINITY", "ZE_FLAT", "GPURUN_"}) {
    if (contains(name, part)) return true;
  }
  return false;
}

Expected<void> capture(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(Sysroot root, Sysroot::open(arguments.text("--sysroot")));
  root.start_recording();
  const Machine machine = read_machine(root);
  // The wrapper reads from its own first CPU onwards, which a narrow mask makes a second thread.
  for (const int cpu : machine.cpus.ids()) {
    Machine scratch;
    scratch.cpus = machine.cpus;
    read_cores(root, {cpu}, scratch);
  }
  Strings comments{fmt::format("shunter {} on {}", SHUNTER_VERSION, host_name())};
  for (const auto& name : env.names()) {
    if (belongs_in_bug_report(name)) comments.push_back(fmt::format("{}={}", name, env.text(name)));
  }
  const std::string path = arguments.text("--capture");
  SHUNTER_CHECK(write_file(path, root.capture(comments)));
  write_err(fmt::format("Saved. Replay it with: shunter topo --sysroot {}\n", shell_quote(path)));
  return {};
}

Expected<int> topo(const Arguments& arguments, const Environment& env) {
  SHUNTER_CHECK(arguments.at_most_one({"--json", "--svg"}));
  SHUNTER_CHECK(arguments.at_most_one({"--topology", "--capture"}));
  SHUNTER_CHECK(arguments.names_a_file("--capture"));
  SHUNTER_TRY(const Machine machine, load_machine(arguments));
  if (arguments.has("--capture")) SHUNTER_CHECK(capture(arguments, env));
  const Visibility visibility = visible_gpus(machine, env);
  if (arguments.has("--json")) {
    print(machine_json(machine, visibility).pretty());
    return exit_good;
  }
  const Layout layout = lay_out(machine, visibility, {});
  if (arguments.has("--svg")) {
    SHUNTER_CHECK(write_or_print(arguments.text("--svg"), draw_svg(layout)));
  } else {
    print(draw_text(layout, Console::open(false, env).colour));
  }
  warn(machine.faults);
  warn(visibility.warnings);
  return exit_good;
}

}  // namespace

Subcommand topo_subcommand() {
  return {
      "topo",
      "Show a node's sockets, NUMA nodes, cores, GPUs and NICs",
      with_machine_options({{"--capture", "FILE", "save the node for a bug report; --sysroot replays it"}}),
      {"shunter topo", "shunter topo --topology node.xml --svg node.svg", "srun -N1 shunter topo --capture node.txt"},
      topo};
}

}  // namespace shunter
