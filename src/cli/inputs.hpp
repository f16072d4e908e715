#pragma once

#include "cli/subcommand.hpp"
#include "job/case.hpp"
#include "job/layers.hpp"
#include "machine/machine.hpp"

// The options that several subcommands share, and the values that they lead to.
namespace shunter {

/// The parameters given, then --site, --rules, --tag, --set and --json.
std::vector<Parameter> with_job_options(std::vector<Parameter> parameters);
Parameter rules_option();

/// --site, or else the default site; empty for this machine.
std::string site_option(const Arguments& arguments, const Environment& env);

/// With this node's CPUs and GPUs, unless it is only to judge.
Expected<ResolveContext> resolve_context(const Environment& env, bool judge_only);

/// The cases of every JOB, and all their problems.
Resolution resolve_jobs(const Arguments& arguments, const ResolveContext& context);

/// The cases of one job under the site, rules and settings that the arguments give. `more` are further KEY=VALUE,
/// which win over --set.
Resolution resolve_source(const Source& job, const Arguments& arguments, const ResolveContext& context,
                          const Strings& more = {});

/// Each warning once.
void warn_of(const std::vector<Case>& cases);

/// The parameters given, then --topology, --sysroot, --json and --svg.
std::vector<Parameter> with_machine_options(std::vector<Parameter> parameters);
Expected<Machine> load_machine(const Arguments& arguments);

/// shunter-bind, beside this program.
std::string wrapper_path();

/// Those that this machine has, the one to prefer first.
Strings container_engines(const Environment& env);

}  // namespace shunter
