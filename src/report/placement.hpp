#pragma once

#include "place/plan.hpp"

namespace shunter {

/// The document of `topo --json`.
Json machine_json(const Machine& machine, const Visibility& visibility);

/// One row for each RANK object, from a plan or from the ranks' own reports.
std::string rank_table(const Json& ranks, std::string_view indent);

/// srun's options for the same CPUs and memory.
Expected<std::string> srun_options(const Plan& plan);

}  // namespace shunter
