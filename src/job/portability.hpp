#pragma once

#include "job/case.hpp"

// Warnings of what would keep a job from running for another user, or in its container.
namespace shunter {

/// Someone's own folder in a path, and a flag with its value in one argument. `written` has its names unreplaced.
void lint_job(Case& resolved, const Settings& written);

/// Paths that the program is given but cannot see. `visible` are the folders mounted in its container.
void lint_mounts(Case& resolved, const Strings& visible);

/// The ids that the job's `waive` key can name here.
const Strings& lint_ids();

}  // namespace shunter
