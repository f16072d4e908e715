#include <algorithm>
#include <set>

#include "base/table.hpp"
#include "cli/check.hpp"
#include "cli/inputs.hpp"
#include "megatron/gpus.hpp"
#include "report/check.hpp"
#include "report/console.hpp"

namespace shunter {
namespace {

std::string_view verdict_of(const Case& each) {
  return !each.skipped.empty() ? "skip" : each.rejections.empty() ? "accept" : "reject";
}

/// With one case it is that case's document; with more, it has all their problems. Each is under "cases" too.
Json document(const std::vector<Case>& cases, bool rejected) {
  Json listed = Json::array();
  Json problems = Json::array();
  for (const auto& each : cases) {
    Json entry = Json::object({{"name", each.name}});
    entry.merge(check_json(each.check));
    entry.set("verdict", verdict_of(each));
    if (!each.skipped.empty()) entry.set("skipped", each.skipped);
    for (Json problem : entry["problems"].items()) {
      problem.set("case", each.name);
      problems.push(std::move(problem));
    }
    listed.push(std::move(entry));
  }
  Json whole = check_json(cases.size() == 1 ? cases.front().check : CheckReport{cases.front().check.version});
  whole.merge(Json::object({{"verdict", rejected ? "reject" : "accept"}, {"problems", problems}}));
  whole.set("cases", std::move(listed));
  return whole;
}

std::string text_of(const std::vector<Case>& cases, bool in_full, bool colour) {
  std::string text;
  std::map<std::string_view, std::size_t> counts;
  std::string version;
  for (const auto& each : cases) {
    ++counts[verdict_of(each)];
    if (!each.check.version.empty()) version = each.check.version;
    if (in_full && !each.check.version.empty()) {
      text += fmt::format("{}\n{}", excerpt(each.name, 200), check_text(each.check, colour));
      continue;
    }
    text +=
        fmt::format("{:8}{}\n{}", verdict_of(each), excerpt(each.name, 200), check_findings_text(each.check, colour));
    if (!each.skipped.empty()) text += wrapped(each.skipped, "  ", "  ");
  }
  if (version.empty()) text += "Only the job file was checked: it has neither [megatron] nor bridge.config.\n";
  if (cases.size() == 1) return text;
  return text + "\n" +
         wrapped(fmt::format("{} accepted, {} rejected, {} skipped{}", counts["accept"], counts["reject"],
                             counts["skip"], version.empty() ? "" : ", for " + version));
}

}  // namespace

Expected<int> check_job_file(const Arguments& arguments, const Environment& env) {
  if (arguments.has("--fix")) return fail("--fix corrects a Megatron-Bridge YAML file, not a job", "leave it out");
  SHUNTER_TRY(const CheckRequest request, check_request(arguments, env));
  SHUNTER_TRY(ResolveContext context, resolve_context(env, false));
  context.world_size = request.world_size;
  context.waived = request.waived;
  context.suggest = request.suggest;
  context.flag_table = arguments.text("--flags");
  Strings more;
  if (!request.gpu.empty()) {
    SHUNTER_TRY(const GpuModel* gpu, find_gpu_model(request.gpu));
    more.push_back("node.gpu=" + gpu->name);
  }
  const Resolution job = resolve_source(read_job_file(arguments.text("FILE")), arguments, context, more);
  if (!job.errors.empty()) return refuse(job.errors);
  if (std::all_of(job.cases.begin(), job.cases.end(), [](const Case& each) { return !each.skipped.empty(); })) {
    return fail("no case was checked: " + (job.cases.empty() ? "none has the tags" : job.cases.front().skipped),
                "name a site that can run the job with --site", arguments.text("FILE"));
  }
  const bool rejected =
      std::any_of(job.cases.begin(), job.cases.end(), [](const Case& each) { return !each.rejections.empty(); });
  std::set<std::string> others;
  for (const auto& each : job.cases) {
    for (const auto& warning : each.warnings) {
      const auto is_its_source = [&](const CheckProblem& problem) { return warning.starts_with(problem.message); };
      if (std::none_of(each.check.problems.begin(), each.check.problems.end(), is_its_source)) others.insert(warning);
    }
  }
  warn({others.begin(), others.end()});
  print(arguments.has("--json")
            ? document(job.cases, rejected).pretty()
            : text_of(job.cases, job.cases.size() == 1 || request.suggest, Console::open(false, env).colour));
  return rejected ? exit_negative_verdict : exit_good;
}

}  // namespace shunter
