#include "cli/subcommand.hpp"

namespace shunter {

Subcommands tune_subcommands() { return {}; }

}  // namespace shunter
