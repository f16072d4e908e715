#pragma once

#include "megatron/command_facts.hpp"
#include "rules/checking.hpp"

// What rules found, in the terms of the command line: flags, where the rules speak of settings.
namespace shunter {

/// Each failure with the flags behind what it read.
std::vector<CheckProblem> blame_flags(const RuleOutcome& outcome, const CommandFacts& facts);

/// The settings that end up other than they were parsed, unless a routine rule only filled them in.
std::vector<CheckCorrection> corrections_of(const RuleOutcome& outcome, const CommandFacts& facts);

}  // namespace shunter
