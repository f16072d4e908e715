#include "cli/subcommand.hpp"

namespace shunter {

Subcommands checking_subcommands() { return {}; }

}  // namespace shunter
