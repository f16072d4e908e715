#include "bind/supervisor.hpp"
#include "cli/inputs.hpp"

namespace shunter {

Subcommand rank_subcommand() {
  return {"rank",
          "",
          {{"DIR", "", "the run folder", Parameter::Count::required}, {"--once", "", "the command is not a rank"}},
          {},
          [](const Arguments& arguments, const Environment& env) {
            return supervise_rank(RunFiles(arguments.text("DIR")), wrapper_path(), arguments.has("--once"), env);
          }};
}

}  // namespace shunter
