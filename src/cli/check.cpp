#include "cli/check.hpp"

#include "cli/inputs.hpp"
#include "job/interpolate.hpp"
#include "job/rule_book.hpp"
#include "report/check.hpp"
#include "report/console.hpp"

namespace shunter {
namespace {

using Count = Parameter::Count;

Expected<int> check_flags(const Arguments& arguments, const Environment& env) {
  for (const auto* option : {"--site", "--set", "--tag"}) {
    if (arguments.has(option)) return fail(fmt::format("{} is for a job file", option), "drop it");
  }
  if (arguments.has("--fix")) return fail("--fix is for a Megatron-Bridge YAML", "drop it");
  auto rules = rules_to_check(arguments);
  if (!rules) return refuse(rules.error());
  SHUNTER_TRY(auto table, flag_table_to_check(arguments));
  SHUNTER_TRY(const CheckRequest request, check_request(arguments, env));
  SHUNTER_TRY(const CheckedFlags checked, MegatronChecker(std::move(*rules), std::move(table)).check(request));
  return print_check(checked.report, arguments, env);
}

Expected<int> check(const Arguments& arguments, const Environment& env) {
  const bool has_flags = !arguments.all("--").empty();
  if (has_flags == arguments.has("FILE")) {
    return fail(has_flags ? "give a file or flags, not both" : "there is nothing to check",
                "write 'shunter check FILE' or 'shunter check -- FLAGS...'");
  }
  if (has_flags) return check_flags(arguments, with_secrets_hidden(env));
  const std::string file = lower(arguments.text("FILE"));
  if (file.ends_with(".yaml") || file.ends_with(".yml")) return check_bridge_file(arguments, with_secrets_hidden(env));
  return check_job_file(arguments, env);
}

}  // namespace

Checked<Rules> rules_to_check(const Arguments& arguments) {
  SHUNTER_TRY(Rules rules, read_rule_files(arguments.all("--rules")));
  std::erase_if(rules,
                [](const Rule& rule) { return !is_about_megatron(rule) && rule.require.empty() && !rule.disable; });
  return rules;
}

Expected<std::shared_ptr<const FlagTable>> flag_table_to_check(const Arguments& arguments) {
  if (arguments.has("--flags")) return FlagTable::read(arguments.text("--flags"));
  return FlagTable::built_in();
}

Expected<CheckRequest> check_request(const Arguments& arguments, const Environment& env) {
  static NoJobFacts no_job;
  CheckRequest request{arguments.all("--"), {}, arguments.text("--gpu"), &env, &no_job};
  if (arguments.has("--world-size")) {
    SHUNTER_TRY(request.world_size, arguments.integer("--world-size", 0, 1, most_ranks));
  }
  request.waived = arguments.all("--waive");
  request.suggest = arguments.has("--suggest");
  return request;
}

Expected<int> print_check(const CheckReport& report, const Arguments& arguments, const Environment& env) {
  print(arguments.has("--json") ? check_json(report).pretty() : check_text(report, Console::open(false, env).colour));
  return report.is_rejected() ? exit_negative_verdict : exit_good;
}

Subcommand check_subcommand() {
  return {"check",
          "Check a Megatron configuration before it waits in a queue",
          with_job_options({{"FILE", "", "a job file, or a Megatron-Bridge YAML"},
                            {"--world-size", "N", "ranks in all (default: the fewest that the layout allows)"},
                            {"--gpu", "NAME", "such as h100; warns of what it cannot hold or run"},
                            {"--suggest", "", "list the layouts that fit this GPU and world size"},
                            {"--waive", "ID", "leave out this rule; may repeat", Count::any},
                            {"--flag-table,--flags", "FILE", "a fork's flag table, from shunter-export-flags"},
                            {"--fix", "FILE", "write the corrected YAML to this new file"},
                            {"--", "FLAGS", "the flags of Megatron-LM, as after pretrain_gpt.py"}}),
          {"shunter check --world-size 64 --gpu h100 -- --num-layers 32 --bf16 ...", "shunter check job.toml",
           "shunter check run_config.yaml --fix fixed.yaml"},
          check};
}

}  // namespace shunter
