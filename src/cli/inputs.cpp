#include "cli/inputs.hpp"

#include <algorithm>
#include <set>

#include "base/capture.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "dumps/dumps.hpp"
#include "job/portability.hpp"
#include "job/sites.hpp"
#include "launch/container.hpp"
#include "machine/read.hpp"

namespace shunter {

namespace {

bool has_tags(const Case& resolved, const Strings& wanted) {
  const Strings tags = resolved.texts("tags");
  return std::all_of(wanted.begin(), wanted.end(), [&](std::string_view tag) {
    const bool is_negated = tag.starts_with('!');
    return is_among(tag.substr(is_negated ? 1 : 0), tags) != is_negated;
  });
}

}  // namespace

std::string site_option(const Arguments& arguments, const Environment& env) {
  return arguments.has("--site") ? arguments.text("--site") : default_site(env);
}

Parameter rules_option() {
  return {"--rules", "FILE", "add, replace or disable rules; may repeat", Parameter::Count::any};
}

std::vector<Parameter> with_job_options(std::vector<Parameter> parameters) {
  parameters.push_back({"--site", "SITE", "a site's file or name (default: the default site, else this machine)"});
  parameters.push_back(rules_option());
  parameters.push_back({"--tag", "TAG", "only cases with this tag; !TAG, only those without", Parameter::Count::any});
  parameters.push_back({"--set", "KEY=VALUE", "override a setting; may repeat", Parameter::Count::any});
  parameters.push_back(json_option());
  return parameters;
}

Expected<ResolveContext> resolve_context(const Environment& env, bool judge_only) {
  ResolveContext context{env, own_path(), {}, judge_only};
  if (judge_only) return context;
  SHUNTER_TRY(const Sysroot root, Sysroot::open(""));
  context.machine = read_outline(root);
  read_gpus(root, context.machine);
  return context;
}

Resolution resolve_source(const Source& job, const Arguments& arguments, const ResolveContext& context,
                          const Strings& more) {
  const Source site = load_site(site_option(arguments, context.env), context.env);
  Strings assignments = arguments.all("--set");
  assignments.insert(assignments.end(), more.begin(), more.end());
  ResolveContext with_rules = context;
  with_rules.rule_files = arguments.all("--rules");
  with_rules.future_rule_file = arguments.text("--write-rule");
  Resolution resolution = resolve_job(site, job, parse_options(assignments), with_rules);
  std::erase_if(resolution.cases, [&](const Case& each) { return !has_tags(each, arguments.all("--tag")); });
  for (auto& each : resolution.cases) {
    if (context.judge_only || !each.skipped.empty()) continue;
    if (const auto visible = paths_in_container(each)) lint_mounts(each, *visible);
  }
  return resolution;
}

Resolution resolve_jobs(const Arguments& arguments, const ResolveContext& context) {
  Resolution all;
  for (const auto& path : arguments.all("JOB")) {
    Resolution one = resolve_source(read_job_file(path), arguments, context);
    for (auto& each : one.cases) all.cases.push_back(std::move(each));
    for (auto& error : one.errors) all.errors.push_back(std::move(error));
  }
  if (all.cases.empty() && all.errors.empty())
    all.errors.push_back({"no case matches --tag " + join(arguments.all("--tag"), " --tag "),
                          "'shunter explain' shows each case's tags"});
  all.errors = tidy_errors(all.errors);
  return all;
}

void warn_of(const std::vector<Case>& cases) {
  std::set<std::string> warnings;
  for (const auto& each : cases) warnings.insert(each.warnings.begin(), each.warnings.end());
  warn({warnings.begin(), warnings.end()});
}

std::vector<Parameter> with_machine_options(std::vector<Parameter> parameters) {
  parameters.push_back({"--topology", "FILE", "hwloc XML, or an hwloc synthetic string"});
  parameters.push_back(sysroot_option());
  parameters.push_back(json_option());
  parameters.push_back({"--svg", "FILE", "draw a picture; - is standard output"});
  return parameters;
}

Expected<Machine> load_machine(const Arguments& arguments) {
  SHUNTER_CHECK(arguments.at_most_one({"--topology", "--sysroot"}));
  if (arguments.has("--topology")) return load_topology(arguments.text("--topology"));
  SHUNTER_TRY(const Sysroot root, Sysroot::open(arguments.text("--sysroot")));
  Machine machine = read_machine(root);
  if (!machine.cpus.empty()) return machine;
  return fail("no CPU is listed in sys/devices/system/cpu/online", "name the folder that holds sys and proc",
              arguments.text("--sysroot"));
}

std::string wrapper_path() { return parent_path(own_path()) + "/shunter-bind"; }

Strings container_engines(const Environment& env) {
  constexpr double patience = 15;
  const std::string help = capture({"srun", "--help"}, env, patience).value_or(Captured{}).out;
  Strings engines;
  if (contains(help, "--environment=")) engines.emplace_back("edf");
  if (contains(help, "--container-image")) engines.emplace_back("pyxis");
  if (find_program("apptainer", env)) engines.emplace_back("apptainer");
  return engines;
}

}  // namespace shunter
