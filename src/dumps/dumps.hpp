#pragma once

#include "base/error.hpp"
#include "machine/machine.hpp"

namespace shunter {

/// A machine from a file of hwloc XML, or from an hwloc synthetic string such as "pack:2 numa:1 core:8 pu:2".
Expected<Machine> load_topology(const std::string& file_or_description);

/// hwloc XML of format 1, 2 or 3. `source` names it in errors.
Expected<Machine> machine_from_xml(std::string_view text, const std::string& source);

/// hwloc's XML for a synthetic string.
Expected<std::string> synthetic_xml(const std::string& description);

}  // namespace shunter
