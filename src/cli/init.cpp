#include "cli/subcommand.hpp"

namespace shunter {

Subcommands starting_subcommands() { return {}; }

}  // namespace shunter
