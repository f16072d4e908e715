#include <algorithm>

#include "base/table.hpp"
#include "cli/inputs.hpp"
#include "job/rule_book.hpp"
#include "job/sites.hpp"
#include "rules/expression.hpp"

namespace shunter {
namespace {

Json json_of(const Rule& rule) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json set = Json::object();
  for (const auto& [key, value] : rule.set) set.set(key, value);
  Json derive = Json::object();
  for (const auto& [key, expression] : rule.derive) derive.set(key, expression);
  return Json::object({{"id", rule.id},
                       {"origin", rule.origin},
                       {"when", or_null(rule.when)},
                       {"require", or_null(rule.require)},
                       {"severity", rule.is_warning ? "warning" : "error"},
                       {"set", set},
                       {"derive", derive},
                       {"because", rule.because},
                       {"fix", or_null(rule.fix)}});
}

std::string in_full(const Rule& rule) {
  std::string text = wrapped(fmt::format("{}  {}", excerpt(rule.id, 200), rule.origin), "", "  ");
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += wrapped(one_line(value), fmt::format("  {:9}", label), "           ");
  };
  add("when", rule.when);
  add(rule.is_warning ? "expects" : "requires", rule.require);
  for (const auto& [key, value] : rule.set) add("sets", fmt::format("{} = {}", key, trim(value.line())));
  for (const auto& [key, expression] : rule.derive) add("derives", fmt::format("{} = {}", key, expression));
  add("because", rule.because);
  add("fix", rule.fix);
  return text;
}

std::string in_brief(const RuleList& rules) {
  std::vector<Strings> rows;
  for (const Rule* rule : rules) {
    const bool sets = !rule->set.empty() || !rule->derive.empty();
    rows.push_back({sets ? "sets" : rule->is_warning ? "warns" : "requires", excerpt(rule->id, 200)});
  }
  return fmt::format("{}\n{}. 'shunter rules ID' explains one; any other text searches them.\n", format_table(rows),
                     counted(rules.size(), "rule"));
}

/// The rule with this id, else all that hold the text anywhere. Dashes and underscores are alike, so a flag finds its
/// rules.
Expected<RuleList> select(const RuleList& rules, const std::string& wanted) {
  const auto plain = [](std::string_view text) { return replace_all(lower(text), "_", "-"); };
  const std::string needle = plain(wanted.substr(std::min(wanted.find_first_not_of('-'), wanted.size())));
  RuleList found;
  Strings ids;
  for (const Rule* rule : rules) {
    if (rule->id == wanted) return RuleList{rule};
    const Json fields = json_of(*rule);
    const auto holds_it = [&](const Json& field) { return !field.is_null() && contains(plain(field.line()), needle); };
    if (std::any_of(fields.items().begin(), fields.items().end(), holds_it)) found.push_back(rule);
    ids.push_back(rule->id);
  }
  if (!found.empty()) return found;
  return fail(fmt::format("no rule matches '{}'", excerpt(wanted, 60)),
              suggest(wanted, ids, "'shunter rules' lists them"));
}

/// The rule files of the site, of the job's first case, and of --rules.
Checked<Strings> rule_files(const Arguments& arguments, const Environment& env) {
  const Source job = arguments.has("--job") ? read_job_file(arguments.text("--job")) : Source{};
  const Source site = load_site(site_option(arguments, env), env);
  Errors errors = site.errors;
  errors.insert(errors.end(), job.errors.begin(), job.errors.end());
  const Source no_options;
  const auto matrix = CaseMatrix::make(site, job, no_options);
  if (!matrix) errors.push_back(matrix.error());
  if (!errors.empty()) return tl::make_unexpected(errors);
  ResolveContext context{env};
  context.rule_files = arguments.all("--rules");
  const LayeredCase first = matrix->at(0);
  const SourceFolders folders = folders_of(site, job);
  CaseFacts facts(first.settings, context, folders);
  Strings files = RuleBook::files_of(facts, context);
  if (!facts.errors().empty()) return tl::make_unexpected(facts.errors());
  return files;
}

Expected<int> list_rules(const Arguments& arguments, const Environment& env) {
  const auto own = rule_files(arguments, env).and_then(read_rule_files);
  if (!own) return refuse(own.error());
  RuleList rules = all_built_in_rules();
  merge_rules(rules, list_of(*own));
  if (arguments.has("ID")) {
    SHUNTER_TRY(rules, select(rules, arguments.text("ID")));
  }
  Json listed = Json::array();
  Strings texts;
  for (const Rule* rule : rules) {
    listed.push(json_of(*rule));
    if (arguments.has("ID")) texts.push_back(in_full(*rule));
  }
  print(arguments.has("--json") ? Json::object({{"rules", listed}}).pretty()
        : texts.empty()         ? in_brief(rules)
                                : join(texts, "\n"));
  return exit_good;
}

}  // namespace

Subcommand rules_subcommand() {
  return {
      "rules",
      "List the policies and checks, or explain some",
      {{"ID", "", "a rule's id, or any text to search for"},
       {"--site", "SITE", "include this site's rules"},
       {"--job", "JOB", "include this job's rules"},
       rules_option(),
       json_option()},
      {"shunter rules b300-llama-pretrain", "shunter rules sequence-parallel", "shunter rules --site cluster --json"},
      list_rules};
}

}  // namespace shunter
