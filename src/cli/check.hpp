#pragma once

#include "cli/subcommand.hpp"
#include "megatron/check.hpp"

// What the three forms of `shunter check` share.
namespace shunter {

/// `shunter check FILE`; the path is the argument "FILE".
Expected<int> check_job_file(const Arguments& arguments, const Environment& env);
Expected<int> check_bridge_file(const Arguments& arguments, const Environment& env);

/// The rules of every --rules file, without the policies, which set a job's keys.
Checked<Rules> rules_to_check(const Arguments& arguments);

/// The table of --flags, else the built-in one.
Expected<std::shared_ptr<const FlagTable>> flag_table_to_check(const Arguments& arguments);

/// From --world-size, --gpu, --waive, --suggest and the words after "--". It points to `env`.
Expected<CheckRequest> check_request(const Arguments& arguments, const Environment& env);

/// Prints it as --json asks, and returns the exit status.
Expected<int> print_check(const CheckReport& report, const Arguments& arguments, const Environment& env);

}  // namespace shunter
