#include "report/tune.hpp"

#include <algorithm>

#include "cli/inputs.hpp"
#include "cli/tune_fitting.hpp"

namespace shunter {
namespace {

using Count = Parameter::Count;

Expected<int> read(const Arguments& arguments, const Environment& /*env*/) {
  SHUNTER_TRY(const std::string collective, collective_of(arguments));
  SweepFile all;
  for (const auto& path : arguments.all("LOG")) {
    SHUNTER_TRY(const SweepFile file, read_sweep(path, collective));
    all.tests.insert(all.tests.end(), file.tests.begin(), file.tests.end());
    all.left_out.insert(all.left_out.end(), file.left_out.begin(), file.left_out.end());
    all.warnings.insert(all.warnings.end(), file.warnings.begin(), file.warnings.end());
  }
  warn(all.left_out);
  warn(all.warnings);
  print(arguments.has("--json") ? sweep_json(all).pretty() : sweep_text(all));
  return all.tests.empty() ? refuse({{"no sweep is left to read", "run the test again"}}) : exit_good;
}

Expected<int> lint(const Arguments& arguments, const Environment& env) {
  const std::string path = arguments.text("TABLE");
  const auto table = read_tuner_table(path);
  if (!table) return refuse(table.error());
  for (const auto& [name, filter] : {std::pair{"NCCL_ALGO", &algorithm_filter}, {"NCCL_PROTO", &protocol_filter}}) {
    if (const std::string value(env.text(name)); !filter(value.c_str()).is_understood)
      warn({fmt::format("{}={} has a name that NCCL does not know", name, excerpt(value, 60))});
  }
  const auto findings = lint_table(table->rules, env);
  print(arguments.has("--json") ? findings_json(findings, *table).pretty() : findings_text(findings, *table, path));
  const bool has_dead_rule =
      std::any_of(findings.begin(), findings.end(), [](const auto& each) { return each.is_dead; });
  return has_dead_rule ? exit_negative_verdict : exit_good;
}

Expected<int> requests(const Arguments& arguments, const Environment& /*env*/) {
  SHUNTER_TRY(const int top, arguments.integer("--limit", 20, 1, 1 << 30));
  RequestsView view;
  SHUNTER_TRY(view.recording, read_recording(arguments.all("DIR")));
  view.is_predicted = arguments.has("--table");
  if (const std::string path = view.is_predicted ? arguments.text("--table") : view.recording.table_path;
      !path.empty()) {
    auto table = read_tuner_table(path);
    if (!table) return refuse(table.error());
    view.rules = std::move(table->rules);
  }
  if (view.is_predicted) predict_rules(view.recording, view.rules);
  warn(view.recording.warnings);
  print(arguments.has("--json") ? requests_json(view).pretty() : requests_text(view, static_cast<std::size_t>(top)));
  return exit_good;
}

}  // namespace

Subcommands tune_subcommands() {
  const Parameter json = json_option();
  return {
      {"tune requests",
       "Show which collectives a job asked for, and the rules hit",
       {{"DIR", "", "a run folder, a folder of recordings, or one of them", Count::some},
        {"--table", "TABLE", "show which rules of this table would be hit"},
        {"--top,--limit", "N", "how many sizes to list (default: 20)"},
        json},
       {"shunter tune requests shunter-runs/RUN", "shunter tune requests recordings/ --table tuner.conf"},
       requests},
      tune_sweep_subcommand(),
      {"tune read",
       "Read the output of nccl-tests or rccl-tests",
       {{"LOG", "", "text, JSON or CSV", Count::some}, collective_option(), json},
       {"shunter tune read all_reduce.log --json"},
       read},
      tune_fit_subcommand(),
      {"tune lint",
       "Find the rules of a tuner table that can never apply",
       {{"TABLE", "", "a tuner table", Count::required}, json},
       {"shunter tune lint tuner.conf", "NCCL_PROTO=^LL128 shunter tune lint tuner.conf"},
       lint},
  };
}

}  // namespace shunter
