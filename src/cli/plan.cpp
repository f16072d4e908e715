#include "base/table.hpp"
#include "cli/inputs.hpp"
#include "report/console.hpp"
#include "report/layout.hpp"
#include "report/placement.hpp"

namespace shunter {
namespace {

Expected<Placement> read_placement(const Arguments& arguments) {
  Placement placement;
  for (const auto& option : placement_options()) {
    const std::string name = fmt::format("--{}", option.name);
    if (!arguments.has(name)) continue;
    if (const auto set = option.set(placement, arguments.text(name)); !set)
      return fail(fmt::format("{}: {}", name, set.error().message), set.error().hint);
  }
  return placement;
}

Expected<void> show_srun_options(const Arguments& arguments, const Plan& plan) {
  SHUNTER_TRY(const std::string options, srun_options(plan));
  print(options + "\n");
  for (const auto& option : placement_options()) {
    const std::string name = fmt::format("--{}", option.name);
    if (is_one_of(option.name, "visible gpu-order nic") && arguments.has(name) &&
        lower(arguments.text(name)) != option.default_value)
      warn({fmt::format("these options bind only CPUs and memory; for {}, use shunter-bind", name)});
  }
  return {};
}

Expected<void> show(const Arguments& arguments, const Environment& env, const Machine& machine, const Request& request,
                    const Plan& plan) {
  if (arguments.has("--json")) return write_or_print("-", to_json(machine, plan).pretty());
  if (arguments.has("--srun")) return show_srun_options(arguments, plan);
  const Layout layout = lay_out(machine, visible_gpus(machine, env), plan.ranks);
  if (arguments.has("--svg")) return write_or_print(arguments.text("--svg"), draw_svg(layout));
  std::string text = fmt::format("{}\n{}", draw_text(layout, Console::open(false, env).colour),
                                 rank_table(to_json(machine, plan)["ranks"], ""));
  Strings notes = plan.notes;
  if (request.placement.mem == MemMode::bind)
    notes.emplace_back("a rank that outgrows its strictly bound memory is killed, even if other NUMA nodes have room");
  for (const auto& note : notes) text += wrapped(note, "note: ", "      ");
  print(text);
  return {};
}

Expected<int> plan(const Arguments& arguments, const Environment& env) {
  SHUNTER_CHECK(arguments.at_most_one({"--json", "--svg", "--srun"}));
  SHUNTER_TRY(const int ranks, arguments.integer("--ranks", 1, 1, most_local_ranks));
  SHUNTER_TRY(const Placement placement, read_placement(arguments));
  SHUNTER_TRY(const Machine machine, load_machine(arguments));
  SHUNTER_TRY(const Request request, make_request(machine, env, placement, ranks));
  for (int rank = 0; rank < ranks; ++rank) SHUNTER_CHECK(check_seat(machine, request, rank));
  const Plan made = place(machine, request);
  SHUNTER_CHECK(show(arguments, env, machine, request, made));
  for (const auto& warning : made.warnings) {
    if (!arguments.has("--json")) warn({warning.text});
  }
  return arguments.has("--strict") && !made.warnings.empty() ? exit_negative_verdict : exit_good;
}

}  // namespace

Subcommand plan_subcommand() {
  std::vector<Parameter> parameters =
      with_machine_options({{"--ranks", "N", "ranks on the node", Parameter::Count::required}});
  parameters.push_back({"--srun", "", "print srun's options for the same binding"});
  parameters.push_back({"--strict", "", "exit 1 if there is a warning"});
  for (const auto& option : placement_options())
    parameters.push_back({fmt::format("--{}", option.name), std::string(option.value_name), std::string(option.help)});
  return {"plan",
          "Show where shunter-bind would put each rank of a node",
          parameters,
          {"shunter plan --ranks 8", "shunter plan --ranks 4 --topology 'pack:2 numa:1 core:8 pu:2' --svg plan.svg",
           "srun $(shunter plan --ranks 8 --sysroot node.txt --srun) ./program"},
          plan};
}

}  // namespace shunter
