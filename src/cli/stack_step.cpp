#include "base/capture.hpp"
#include "base/program.hpp"
#include "cli/stack.hpp"
#include "machine/sysroot.hpp"
#include "stack/build_report.hpp"
#include "stack/building.hpp"

namespace shunter {
namespace {

Expected<int> step(const Arguments& arguments, const Environment& env) {
  constexpr double patience = 120;
  const Strings command = arguments.all("--");
  if (command.empty()) return fail("the command is missing");
  SHUNTER_TRY(const Sysroot root, Sysroot::open(arguments.text("--sysroot")));
  BuildHost host = read_build_host(root);
  host.name = host_name();
  host.arch = host_architecture();
  const auto ask = [&](const char* option) {
    return capture({command.front(), option}, env, patience).value_or(Captured{}).out;
  };
  add_easybuild_facts(ask("--version"), ask("--show-system-info"), host);
  SHUNTER_CHECK(write_file(arguments.text("FILE"), to_json(host).pretty()));
  return exec_program(command, env, "shunter");
}

}  // namespace

Subcommand stack_step_subcommand() {
  return {"stack-step",
          "",
          {{"FILE", "", "for the node's facts", Parameter::Count::required}, sysroot_option(), {"--", "COMMAND", "eb"}},
          {},
          step};
}

}  // namespace shunter
