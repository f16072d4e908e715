#include "history/record.hpp"

#include <sys/stat.h>

#include "base/duration.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "history/regression.hpp"
#include "version.hpp"

namespace shunter {
namespace {

/// An image that is built again keeps its name, so its size and time are recorded as its version.
Json versions_of(const RunFacts& facts) {
  Json versions = facts.versions;
  struct stat image {};
  if (stat(facts.image_path.c_str(), &image) != 0) return versions;
  versions.set(
      "image_file",
      fmt::format("{}, {}{}", S_ISDIR(image.st_mode) ? "a folder" : fmt::format("{} bytes", image.st_size),
                  format_utc(image.st_mtime), image.st_mtime > facts.started ? ", changed since the run began" : ""));
  return versions;
}

}  // namespace

Expected<void> write_result(const RunFolder& folder, const Case& resolved, Result& result, const RunFacts& facts) {
  const std::string root = parent_path(folder.path());
  RunRecord run{std::string(base_name(folder.path())), result, resolved.settings.text("name"),
                resolved.settings.text("site.name")};
  run.gpu = resolved.settings.text("node.gpu");
  run.node_count = resolved.nodes;
  Json labels = Json::object();
  for (const auto& name : resolved.settings.names_under("labels."))
    labels.set(name, run.labels[name] = resolved.settings.text("labels." + name));
  for (const auto& metric : resolved.criteria.metrics) {
    if (!metric.higher_is_better) run.lower_is_better.push_back(metric.name);
  }
  judge_by_history(root, resolved.criteria.metrics, run);
  result = run.result;

  Json record = Json::object({{"format", result_format}});
  record.merge(to_json(result));
  record.merge(
      Json::object({{"only_regressed", run.only_regressed},
                    {"job", run.job},
                    {"job_file", absolute_path(resolved.job_file)},
                    {"labels", labels},
                    {"site", run.site},
                    {"host", host_name()},
                    {"nodes", facts.nodes.empty() && facts.slurm_job.empty() && !path_exists(folder.submission())
                                  ? Strings{host_name()}
                                  : facts.nodes},
                    {"slurm_job", facts.slurm_job.empty() ? Json() : Json(facts.slurm_job)},
                    {"started", format_utc(facts.started)},
                    {"seconds", facts.seconds},
                    {"recorded_us", microseconds_now()},
                    {"shunter", SHUNTER_VERSION},
                    {"versions", versions_of(facts)},
                    {"warnings", resolved.warnings},
                    {"settings", settings_json(resolved)}}));
  SHUNTER_CHECK(write_file_durably(folder.result(), record.pretty()));
  announce_change(root);
  return {};
}

}  // namespace shunter
