#include "cli/subcommand.hpp"

namespace shunter {

Subcommands control_subcommands() { return {}; }

}  // namespace shunter
