#include "report/explain.hpp"

#include "cli/inputs.hpp"

namespace shunter {
namespace {

Expected<int> explain(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const ResolveContext context, resolve_context(env, false));
  const Resolution job = resolve_jobs(arguments, context);
  if (!job.errors.empty()) return refuse(job.errors);
  warn_of(job.cases);
  const bool json = arguments.has("--json");
  Json cases = Json::array();
  Strings texts;
  for (const auto& each : job.cases) {
    if (json) {
      cases.push(Json::object({{"name", each.name},
                               {"settings", settings_json(each)},
                               {"warnings", each.warnings},
                               {"notices", each.notices},
                               {"rejections", each.rejections},
                               {"skipped", each.skipped.empty() ? Json() : Json(each.skipped)}}));
    } else {
      texts.push_back(explanation_text(each));
    }
  }
  print(json ? Json::object({{"cases", cases}}).pretty() : join(texts, "\n"));
  return exit_good;
}

}  // namespace

Subcommand explain_subcommand() {
  return {"explain",
          "Show every setting of a job, and where it came from",
          with_job_options({{"JOB", "", "a job file", Parameter::Count::required}}),
          {"shunter explain job.toml --site cluster.toml"},
          explain};
}

}  // namespace shunter
