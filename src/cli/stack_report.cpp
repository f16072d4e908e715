#include "cli/stack.hpp"
#include "report/stack_text.hpp"

namespace shunter {
namespace {

Expected<int> report(const Arguments& arguments, const Environment&) {
  std::vector<BuildReport> reports;
  for (const auto& path : arguments.all("REPORT")) {
    SHUNTER_TRY(auto one, read_build_report(path));
    reports.push_back(std::move(one));
  }
  reports = merge_build_reports(std::move(reports));
  Json clusters = Json::array();
  for (const auto& each : reports) clusters.push(to_json(each));
  if (arguments.has("--json")) SHUNTER_CHECK(arguments.names_a_file("--out"));
  if (arguments.has("--out")) SHUNTER_CHECK(write_or_print(arguments.text("--out"), build_matrix_markdown(reports)));
  if (arguments.has("--json")) print(Json::object({{"clusters", clusters}}).pretty());
  if (!arguments.has("--out") && !arguments.has("--json")) print(build_matrix_markdown(reports));
  return exit_good;
}

}  // namespace

Subcommand stack_report_subcommand() {
  return {"stack report",
          "Merge clusters' test reports into one Markdown matrix",
          {{"REPORT", "", "a .json file of 'shunter stack test'", Parameter::Count::some},
           {"--out", "FILE", "write the matrix there, not to standard output"},
           json_option()},
          {"shunter stack report north.json south.json"},
          report};
}

}  // namespace shunter
