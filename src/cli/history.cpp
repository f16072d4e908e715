#include "cli/subcommand.hpp"

namespace shunter {

Subcommands history_subcommands() { return {}; }

}  // namespace shunter
