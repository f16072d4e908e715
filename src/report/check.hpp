#pragma once

#include "megatron/check_report.hpp"

namespace shunter {

/// The document of `shunter check --json`.
Json check_json(const CheckReport& report);

/// The problems, then the corrections of what the user gave. Empty if there are none.
std::string check_findings_text(const CheckReport& report, bool colour);

/// The findings, the advice, and the verdict with the version that it is for.
std::string check_text(const CheckReport& report, bool colour);

}  // namespace shunter
