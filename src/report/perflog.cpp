#include <cmath>
#include <set>

#include "base/duration.hpp"
#include "report/digest.hpp"

namespace shunter {
namespace {

std::string perflog_field(std::string_view text) {
  std::string field = replace_all(excerpt(text, text.size()), "|", "/");
  if (field.find_first_of("=+-@\"") == field.find_first_not_of(' ') && !trim(field).empty()) field.insert(0, "'");
  return field;
}

/// ReFrame's thresholds are fractions of the reference, or absolute beside a reference of 0.
std::string perflog_metric(const Measurement* metric) {
  if (metric == nullptr) return "null|null|null|null|null";
  const double reference = metric->reference.value_or(0);
  const auto threshold = [&](const std::optional<double>& bound) -> std::string {
    if (!bound) return "None";
    return fmt::format("{:.10g}", reference == 0 ? *bound : (*bound - reference) / std::abs(reference));
  };
  return fmt::format("{}|{}|{}|{}|{}", metric->value ? fmt::format("{}", *metric->value) : "null",
                     perflog_field(metric->unit), reference, threshold(metric->lowest_allowed),
                     threshold(metric->highest_allowed));
}

std::string perflog_line(const RunRecord& run, const Strings& metrics) {
  const auto document = read_result_document(run.dir());
  const Json settings = document ? (*document)["settings"] : Json();
  const auto setting = [&](std::string_view key) { return perflog_field(plain_text(settings[key]["value"])); };
  const auto or_null = [](const std::string& text) { return text.empty() ? "null" : perflog_field(text); };
  const double ended = static_cast<double>(run.started) + run.seconds;
  const double tasks =
      settings["resources.nodes"]["value"].number() * settings["resources.ranks_per_node"]["value"].number();
  const std::string name = perflog_field(run.result.name);
  Strings fields{std::string(name_of(run.result.verdict)),
                 format_local_time("%Y-%m-%dT%H:%M:%S", static_cast<std::time_t>(ended)),
                 perflog_field(settings["description"]["value"].text()),
                 "{}",
                 "builtin",
                 settings["slurm.exclusive"]["value"].is_true() ? "true" : "false",
                 "{}",
                 fmt::format("{:.3f}", ended),
                 run.result.exit_code ? std::to_string(*run.result.exit_code) : "null",
                 perflog_field(join(run.nodes, ",")),
                 "null",
                 or_null(run.slurm_job),
                 "",
                 name,
                 "null",
                 setting("node.gpus"),
                 format_number(tasks),
                 "null",
                 setting("resources.ranks_per_node"),
                 "null",
                 settings["slurm.partition"].is_null() ? "default" : setting("slurm.partition")};
  for (const auto& metric : metrics) fields.push_back(perflog_metric(run.metric(metric)));
  fields.insert(fields.end(), {name, perflog_field(run.site), name, "null"});
  return join(fields, "|") + "\n";
}

}  // namespace

std::string perflog_text(const std::vector<RunRecord>& runs) {
  Strings metrics;
  std::set<std::string> seen;
  std::string text =
      "result|job_completion_time|descr|env_vars|environ|exclusive_access|extra_resources|job_completion_time_unix|"
      "job_exitcode|job_nodelist|job_submit_time|jobid|modules|name|num_cpus_per_task|num_gpus_per_node|num_tasks|"
      "num_tasks_per_core|num_tasks_per_node|num_tasks_per_socket|partition|";
  for (const auto& run : runs) {
    for (const auto& metric : run.result.metrics) {
      if (!seen.insert(metric.name).second) continue;
      metrics.push_back(metric.name);
      text += fmt::format("{0}_value|{0}_unit|{0}_ref|{0}_lower_thres|{0}_upper_thres|", perflog_field(metric.name));
    }
  }
  text += "short_name|system|unique_name|use_multithreading\n";
  for (const auto& run : runs) text += perflog_line(run, metrics);
  return text;
}

}  // namespace shunter
