#pragma once

#include "base/json.hpp"
#include "bind/audit.hpp"

namespace shunter {

std::string audit_text(const Machine& machine, const std::vector<RunningRank>& ranks,
                       const std::vector<Finding>& findings);
Json audit_json(const Machine& machine, const std::vector<RunningRank>& ranks, const std::vector<Finding>& findings);

}  // namespace shunter
