#pragma once

#include "machine/machine.hpp"

namespace shunter {

/// The cores that Priority Core Turbo lets run faster than the rest.
struct PriorityCores {
  IdSet cpus;  ///< one hardware thread of each core; empty if none was found
  std::string source;
  bool is_guess = false;
};

/// From the list if there is one, else from each core's figures, else from the table of known processors.
/// It needs all of the machine's cores.
PriorityCores find_priority_cores(const Machine& machine, const IdSet& listed);

}  // namespace shunter
