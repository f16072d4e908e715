#include "base/files.hpp"
#include "base/new_file.hpp"
#include "cli/check.hpp"
#include "megatron/bridge.hpp"
#include "megatron/yaml_tree.hpp"

namespace shunter {

Expected<int> check_bridge_file(const Arguments& arguments, const Environment& env) {
  for (const auto* option : {"--site", "--set", "--tag", "--flags", "--suggest"}) {
    if (arguments.has(option)) return fail(fmt::format("{} is not for a Megatron-Bridge YAML", option), "drop it");
  }
  SHUNTER_CHECK(arguments.names_a_file("--fix"));
  auto rules = rules_to_check(arguments);
  if (!rules) return refuse(rules.error());
  SHUNTER_TRY(const CheckRequest request, check_request(arguments, env));
  const std::string path = arguments.text("FILE");
  SHUNTER_TRY(const std::string text, read_text_file(path, largest_yaml_file));
  BridgeChecker checker(std::move(*rules));
  SHUNTER_TRY(CheckReport report, checker.check_yaml(text, path, request));
  if (arguments.has("--fix")) {
    SHUNTER_TRY(const FixedBridgeFile fixed, checker.fix_yaml(text, path, request));
    SHUNTER_CHECK(write_new_file(arguments.text("--fix"), fixed.text));
    report.notes.insert(report.notes.end(), fixed.notes.begin(), fixed.notes.end());
    report.notes.push_back(fmt::format("Wrote {}.", arguments.text("--fix")));
  }
  return print_check(report, arguments, env);
}

}  // namespace shunter
