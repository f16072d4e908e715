#include "cli/inputs.hpp"
#include "cli/tools.hpp"
#include "job/json_schema.hpp"

namespace shunter {
namespace {

/// Whatever is short stays on one line: a schema is mostly small references.
std::string laid_out(const Json& value, const std::string& indent) {
  constexpr std::size_t short_enough = 100;
  std::string line(trim(value.line()));
  if (line.size() <= short_enough || value.items().empty()) return line;
  const bool is_object = value.kind() == Json::Kind::object;
  const std::string deeper = indent + "  ";
  Strings members;
  for (std::size_t i = 0; i < value.items().size(); ++i) {
    const std::string key = is_object ? fmt::format("{}: ", trim(Json(value.keys()[i]).line())) : "";
    members.push_back(fmt::format("{}{}{}", deeper, key, laid_out(value.items()[i], deeper)));
  }
  return fmt::format("{}\n{}\n{}{}", line.front(), join(members, ",\n"), indent, line.back());
}

Expected<int> print_schema(const Arguments& arguments, const Environment& /*env*/) {
  const std::map<std::string, Json (*)()> makers{
      {"job", job_file_schema}, {"site", site_file_schema}, {"rule", rule_file_schema}};
  const auto maker = makers.find(lower(arguments.text("KIND")));
  if (maker == makers.end())
    return fail(fmt::format("there is no schema for '{}'", excerpt(arguments.text("KIND"), 60)),
                "choose job, site or rule");
  print(laid_out(maker->second(), "") + "\n");
  return exit_good;
}

}  // namespace

Subcommand schema_subcommand() {
  return {"schema",
          "Print a JSON Schema of job, site or rule files",
          {{"KIND", "", "job, site or rule", Parameter::Count::required}},
          {"shunter schema job > job.schema.json"},
          print_schema};
}

}  // namespace shunter
