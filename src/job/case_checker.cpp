#include "job/case_checker.hpp"

#include <algorithm>

#include "job/interpolate.hpp"
#include "job/workloads.hpp"
#include "megatron/gpus.hpp"
#include "megatron/presets.hpp"
#include "rules/expression.hpp"

namespace shunter {
namespace {

Strings variables_read(const RuleList& rules, const Environment& env) {
  std::set<std::string> found;
  for (const Rule* rule : rules) {
    for (const std::string* expression : {&rule->when, &rule->require}) {
      for (const auto& name : contains(*expression, "env.") ? names_in_expression(*expression) : Strings{}) {
        if (name.starts_with("env.") && env.get(name.substr(4))) found.insert(name.substr(4));
      }
    }
  }
  return {found.begin(), found.end()};
}

/// The case's own variables. A secret's value is not for rules to show.
Environment variables_of(const Case& resolved) {
  Environment env;
  for (const auto& [name, value] : resolved.secrets) env.set(name, value.empty() ? "" : fmt::format("${{{}}}", name));
  for (const auto& [name, value] : resolved.env) env.set(name, value.str());
  return env;
}

void take_report(Case& resolved, CheckReport report) {
  auto problems = std::exchange(report.problems, std::move(resolved.check.problems));
  resolved.check = std::move(report);
  for (auto& problem : problems) resolved.add_problem(std::move(problem));
  for (const auto& correction : resolved.check.corrections) {
    if (!correction.is_given) continue;
    resolved.notices.push_back(fmt::format("Megatron will change {} from {} to {}, by rule {}: {}", correction.dest,
                                           show_value(correction.before), show_value(correction.after), correction.rule,
                                           one_line(correction.because)));
  }
}

std::optional<CheckProblem> mislabelling(const Case& resolved, const MegatronArgs& args) {
  std::map<std::string, std::string> labels;
  for (const auto& name : resolved.settings.names_under("labels.")) labels[name] = resolved.text("labels." + name);
  const ModelPreset* preset = preset_named_by(labels);
  if (preset == nullptr) preset = preset_named_by({{"model", resolved.text("name")}});
  if (preset == nullptr) return std::nullopt;
  CheckProblem problem{"label-matches-preset", true};
  Strings differences;
  for (auto& difference : differences_from(*preset, args)) {
    problem.flags.push_back(std::move(difference.flag));
    differences.push_back(std::move(difference.message));
  }
  if (differences.empty()) return std::nullopt;
  problem.message =
      fmt::format("the job is labelled as {}, but is another model: {}", preset->name, join(differences, ", "));
  problem.fix =
      fmt::format(R"(start from megatron.model = "{}" and keep its architecture, or change the labels)", preset->name);
  return problem;
}

/// The verdict is for the case's own variables, so that it holds for every user. The ranks inherit the caller's too.
Expected<void> warn_of_inherited(Case& resolved, MegatronChecker& checker, CheckRequest request, const Strings& names,
                                 const Environment& caller) {
  Environment env = *request.env;
  Strings inherited;
  for (const auto& name : names) {
    if (env.get(name)) continue;
    env.set(name, caller.text(name));
    inherited.push_back(name);
  }
  if (inherited.empty() || !resolved.rejections.empty()) return {};
  request.env = &env;
  SHUNTER_TRY(CheckedFlags checked, checker.check(request));
  for (auto& problem : checked.report.problems) {
    if (problem.is_warning) continue;
    problem.is_warning = true;
    problem.message =
        fmt::format("with {} from your environment Megatron will stop: {}", join(inherited, " and "), problem.message);
    resolved.add_problem(std::move(problem));
  }
  return {};
}

}  // namespace

CaseChecker::CaseChecker(const ResolveContext& context)
    : context_(context), caller_(with_secrets_hidden(context.env)) {}

Expected<MegatronChecker*> CaseChecker::checker_for(const Case& resolved, const CaseRules& rules) {
  const std::string path = context_.flag_table.empty() ? resolved.text("megatron.flag_table") : context_.flag_table;
  if (const auto known = checkers_.find({&rules, path}); known != checkers_.end()) return &known->second;
  SHUNTER_TRY(auto table, path.empty() ? FlagTable::built_in() : FlagTable::read(path));
  MegatronChecker& checker = checkers_.try_emplace({&rules, path}, rules.checks, std::move(table)).first->second;
  inherited_[&checker] = variables_read(checker.rules(), context_.env);
  return &checker;
}

Expected<void> CaseChecker::check(Case& resolved, const CaseRules& rules, Facts& facts) {
  const bool is_bridge = !resolved.text("bridge.config").empty();
  if (!is_bridge && !is_megatron_job(resolved.settings)) return {};
  if (is_bridge && is_megatron_job(resolved.settings))
    return fail("the job has both [megatron] and bridge.config", "keep the one that it runs",
                resolved.settings.origin("bridge.config"));
  const std::string gpu = resolved.text("node.gpu");
  const bool is_known = !gpu.empty() && find_gpu_model(gpu);
  const Environment env = variables_of(resolved);
  CheckRequest request{{},
                       context_.world_size.value_or(std::int64_t{resolved.nodes} * resolved.ranks_per_node),
                       is_known ? gpu : "",
                       &env,
                       &facts,
                       resolved.texts(is_bridge ? "bridge.waive" : "megatron.waive"),
                       context_.suggest};
  request.waived.insert(request.waived.end(), context_.waived.begin(), context_.waived.end());
  if (is_bridge) {
    BridgeChecker& checker = bridge_checkers_.try_emplace(&rules, rules.checks).first->second;
    SHUNTER_TRY(CheckReport report, checker.check(resolved.text("bridge.config"), request));
    take_report(resolved, std::move(report));
  } else {
    SHUNTER_CHECK(check_flags(resolved, rules, std::move(request)));
  }
  if (!is_known && !gpu.empty())
    resolved.check.notes.push_back(
        fmt::format("GPU '{}' is not known, so Hopper is assumed and no hardware advice is given.", gpu));
  return {};
}

Expected<void> CaseChecker::check_flags(Case& resolved, const CaseRules& rules, CheckRequest request) {
  SHUNTER_TRY(MegatronChecker * checker, checker_for(resolved, rules));
  const LateText::Values of_first_rank{{"rank", "0"}, {"local_rank", "0"}};
  for (const auto& word : megatron_flags(resolved)) request.flags.push_back(word.filled(of_first_rank).str());
  const bool checks_labels = std::erase(request.waived, "label-matches-preset") == 0;
  SHUNTER_TRY(CheckedFlags checked, checker->check(request));
  take_report(resolved, std::move(checked.report));
  if (auto problem = checks_labels && resolved.rejections.empty() ? mislabelling(resolved, checked.args) : std::nullopt)
    resolved.add_problem(std::move(*problem));
  return warn_of_inherited(resolved, *checker, request, inherited_[checker], caller_);
}

}  // namespace shunter
