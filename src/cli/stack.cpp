#include "cli/subcommand.hpp"

namespace shunter {

Subcommands stack_subcommands() { return {}; }

}  // namespace shunter
