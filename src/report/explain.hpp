#pragma once

#include "job/case.hpp"

namespace shunter {

/// Each setting with its value and origin, and the reason where a rule or a variant had a say.
std::string explanation_text(const Case& resolved);

}  // namespace shunter
