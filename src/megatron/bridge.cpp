#include "megatron/bridge.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "megatron/bridge_facts.hpp"
#include "megatron/gpus.hpp"

namespace shunter {
namespace {

constexpr std::string_view precision_override = "bridge.precision.override";

const Rule* find_rule(const RuleList& rules, std::string_view id) {
  const auto found = std::find_if(rules.begin(), rules.end(), [&](const Rule* rule) { return rule->id == id; });
  return found == rules.end() ? nullptr : *found;
}

/// Whether a shared rule's condition may take an absent setting at its default. `after` is the text that follows the
/// name. A check may assume only that a feature is off, since a recipe seldom leaves other defaults alone.
bool may_assume(const Rule& rule, const BridgeSetting& setting, std::string_view after) {
  if (rule.require.empty())
    return std::none_of(rule.derive.begin(), rule.derive.end(),
                        [&](auto& target) { return target.first == setting.key; });
  const bool is_compared_with_nil = after.starts_with(" == nil") || after.starts_with(" ~= nil");
  return setting.default_value() == (is_compared_with_nil ? Json() : Json(false));
}

/// Otherwise every switch that a partial file leaves out, deprecated ones too, would cast doubt on the values that it
/// does give.
Rule assuming_defaults(Rule rule) {
  std::string when;
  for (std::string_view rest = rule.when; !rest.empty();) {
    const auto name =
        rest.substr(0, std::max<std::size_t>(rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_."), 1));
    rest.remove_prefix(name.size());
    const BridgeSetting* setting = contains(name, ".") ? find_bridge_setting(name) : nullptr;
    when.append(setting != nullptr && may_assume(rule, *setting, rest) ? "assumed." : "").append(name);
  }
  rule.when = std::move(when);
  return rule;
}

/// Bridge copies each field of mixed_precision over the field of that name in three sections.
std::vector<RuleChange> apply_mixed_precision(const Rule& rule, BridgeFacts& facts) {
  std::vector<RuleChange> changes;
  for (const auto& field : bridge_settings_in("mixed_precision")) {
    const bool follows_gather = field.name() == "fp8_param" || field.name() == "fp4_param";
    const std::string source = fmt::format("{}{}", field.key, follows_gather ? "_gather" : "");
    if (facts.entry(source) == nullptr) continue;
    for (const auto* section : {"model", "optimizer", "ddp"}) {
      const std::string key = fmt::format("{}.{}", section, field.name());
      if (find_bridge_setting(key) == nullptr) continue;
      const Json* value = facts.known(source);
      const Json* before = facts.known(key);
      if (value == nullptr) {
        facts.entries[key].value.reset();
      } else if (before == nullptr || *before != *value) {
        changes.push_back({&rule, key, before != nullptr ? *before : Json(), *value, "", {{source, *value}}});
        facts.set(key, *value);
      }
    }
  }
  return changes;
}

/// Only where its folder is here: the path may be one inside a container, or on another machine.
void warn_of_missing_files(const BridgeFacts& facts, CheckReport& report) {
  for (const auto* key : {"checkpoint.pretrained_checkpoint", "dataset.per_dataset_sequences_path"}) {
    const std::string path = facts.known_or_default(key).text();
    if (!path.starts_with('/') || contains(path, "${") || path_exists(path)) continue;
    if (const std::string folder = parent_path(path); folder.size() < 2 || !is_directory(folder)) continue;
    report.problems.push_back({"bridge.missing-file",
                               true,
                               {key},
                               fmt::format("Bridge stops unless it finds {}, and this machine has no such file. "
                                           "Here: {} = {}.",
                                           key, key, excerpt(path, 200)),
                               "correct the path, unless the job will see other files"});
  }
}

void add_derived(const CheckRequest& request, const BridgeFacts& facts, CheckReport& report) {
  if (const Json* size = facts.known("bridge.likely_data_parallel_size")) {
    report.derived.set("data_parallel_size", *size);
    if (facts.known("bridge.data_parallel_size") == nullptr)
      report.notes.emplace_back("The data-parallel size takes each parallel size that the file lacks as 1.");
  }
  if (const Json size = facts.known_or_default("train.global_batch_size"); !size.is_null())
    report.derived.set("global_batch_size", size);
  if (!request.world_size) report.notes.emplace_back("Give --world-size to check the layout against it.");
  if (!request.waived.empty()) report.notes.push_back(fmt::format("Waived: {}.", join(request.waived, ", ")));
}

/// Where a key is, or would be, in the file.
Strings path_of(const std::string& key, const BridgeFacts& facts) {
  if (const BridgeEntry* entry = facts.entry(key); !entry->path.empty()) return entry->path;
  const auto dot = key.find('.');
  if (key.starts_with("model.") && facts.entry("model.transformer") != nullptr)
    return {"model", "transformer", key.substr(dot + 1)};
  return {key.substr(0, dot), key.substr(dot + 1)};
}

}  // namespace

RuleList bridge_rules() {
  static const Rules shared = [] {
    Rules rules;
    for (const auto* folder : {"ddp", "optimizer", "model"}) {
      for (const auto& rule : built_in_rules(folder)) rules.push_back(assuming_defaults(rule));
    }
    return rules;
  }();
  RuleList rules = list_of(built_in_rules("bridge"));
  // The files from 50 on are what Bridge checks after each section has checked itself. All rules divide by the sizes.
  const auto later = std::find_if(rules.begin(), rules.end(),
                                  [](const Rule* rule) { return rule->origin >= std::string_view("rules/bridge/5"); });
  const RuleList sections = list_of(shared);
  rules.insert(later, sections.begin(), sections.end());
  std::stable_partition(rules.begin(), rules.end(),
                        [](const Rule* rule) { return rule->origin.starts_with("rules/model/00"); });
  return rules;
}

const Rules& bridge_coded_checks() {
  static const Rules checks = [] {
    Rules rules;
    const auto add = [&](std::string_view id, const char* because, bool is_warning) -> Rule& {
      rules.push_back({.id = std::string(id), .origin = "built in", .because = because, .is_warning = is_warning});
      rules.back().is_built_in = true;
      return rules.back();
    };
    add("bridge.bad-value", "A value is of a kind that Bridge cannot work with.", false);
    add("bridge.precision.recipe", "mixed_precision names no recipe of Bridge's.", false);
    add("bridge.unknown-key", "Bridge has no section or setting of that name.", true);
    add("bridge.odd-value", "A value is unlikely to mean what was meant.", true);
    add("bridge.empty-section", "A section with no keys replaces the recipe's with None.", true);
    add("bridge.missing-file", "A file that Bridge opens at once is not on this machine.", true);
    add(precision_override, "mixed_precision overrides the settings of the same names in model, optimizer and ddp.",
        false)
        .is_routine = true;
    return rules;
  }();
  return checks;
}

/// A check, and the edits that would make its corrections.
struct BridgeChecker::Pass {
  CheckReport report;
  std::vector<YamlEdit> edits{};
};

BridgeChecker::BridgeChecker(Rules extra)
    : extra_(std::make_unique<const Rules>(std::move(extra))),
      rules_(bridge_rules()),
      evaluator_(std::make_unique<Evaluator>()) {
  merge_rules(rules_, list_of(*extra_));
  define_megatron_functions(*evaluator_);
  define_bridge_functions(*evaluator_);
}

Expected<BridgeChecker::Pass> BridgeChecker::run(std::string_view text, const std::string& path,
                                                 const CheckRequest& request) {
  const RuleList coded = list_of(bridge_coded_checks());
  RuleList others = coded;
  for (const auto* list : {&coded_checks(), extra_.get()}) {
    for (const auto& rule : *list) others.push_back(&rule);
  }
  SHUNTER_TRY(const RuleList rules, without_waived(rules_, request.waived, others));
  const Strings silenced = silenced_ids(request, *extra_);

  Pass pass{{"Megatron-Bridge 067f987df"}};
  CheckReport& report = pass.report;
  if (!request.gpu.empty()) {
    SHUNTER_TRY(report.gpu, find_gpu_model(request.gpu));
  }
  BridgeFacts facts(request, report.gpu);
  SHUNTER_TRY(const YamlNode root, parse_yaml(text, path));
  SHUNTER_CHECK(read_bridge_settings(root, path, facts, report));
  if (request.world_size) facts.set("bridge.world_size", *request.world_size);
  for (const Rule* rule : rules) {
    if (!rule->is_built_in) SHUNTER_CHECK(validate_rule(*rule, facts, *evaluator_));
  }
  warn_of_missing_files(facts, report);
  const auto drop_silenced = [&](std::size_t first) {
    const auto end = std::remove_if(report.problems.begin() + static_cast<std::ptrdiff_t>(first), report.problems.end(),
                                    [&](const CheckProblem& problem) { return is_among(problem.rule, silenced); });
    report.problems.erase(end, report.problems.end());
  };
  drop_silenced(0);

  std::vector<RuleChange> overrides;
  if (!is_among(precision_override, silenced))
    overrides = apply_mixed_precision(*find_rule(coded, precision_override), facts);
  SHUNTER_TRY(RuleOutcome outcome, apply_rules(rules, facts, *evaluator_));
  outcome.changes.insert(outcome.changes.begin(), overrides.begin(), overrides.end());
  add_bridge_findings(outcome, facts, report);
  add_doubts(outcome.doubts, report);
  add_derived(request, facts, report);
  const std::size_t before_advice = report.problems.size();
  add_bridge_memory(facts, report);
  drop_silenced(before_advice);

  for (const auto& correction : report.corrections)
    pass.edits.push_back({path_of(correction.dest, facts), written_bridge_value(correction.dest, correction.after)});
  return pass;
}

Expected<CheckReport> BridgeChecker::check(const std::string& path, const CheckRequest& request) {
  SHUNTER_TRY(const std::string text, read_text_file(path, largest_yaml_file));
  return check_yaml(text, path, request);
}

Expected<CheckReport> BridgeChecker::check_yaml(std::string_view text, const std::string& path,
                                                const CheckRequest& request) {
  SHUNTER_TRY(Pass pass, run(text, path, request));
  return std::move(pass.report);
}

Expected<FixedBridgeFile> BridgeChecker::fix_yaml(std::string_view text, const std::string& path,
                                                  const CheckRequest& request) {
  constexpr int most_rounds = 8;
  FixedBridgeFile fixed{std::string(text), {}};
  for (int round = 0; round < most_rounds; ++round) {
    SHUNTER_TRY(const Pass pass, run(fixed.text, path, request));
    if (pass.edits.empty()) {
      if (round == 0) fixed.notes.emplace_back("There was nothing to correct, so the new file is a copy.");
      if (pass.report.is_rejected()) fixed.notes.emplace_back("The new file has errors that only you can correct.");
      return fixed;
    }
    Strings settings;
    for (const auto& each : pass.report.corrections)
      settings.push_back(fmt::format("{} = {}", each.dest, show_value(each.after)));
    fixed.notes.push_back(fmt::format("{} {}.",
                                      round == 0 ? "Corrected:" : "With those in the file, Bridge would go on to set",
                                      join(settings, ", ")));
    // A recipe's name has no fields to edit, and a map in its place would lose those that it stood for.
    SHUNTER_TRY(const YamlNode root, parse_yaml(fixed.text, path));
    for (const auto& edit : pass.edits) {
      if (const YamlNode* section = root.find(edit.path[0]);
          section != nullptr && section->kind != YamlNode::Kind::map && !section->is_null()) {
        return fail(fmt::format("{} cannot be corrected, as {} is not a map", join(edit.path, "."), section->key),
                    "write the section out as a map of settings", fmt::format("{}:{}", path, section->line));
      }
    }
    SHUNTER_TRY(EditedYaml edited, edit_yaml(fixed.text, pass.edits, path));
    fixed.text = std::move(edited.text);
    if (!edited.keeps_layout) fixed.notes.emplace_back("The new file has its aliases written out, and no comments.");
  }
  return fail("the corrections never settle", "look for a rule of yours that changes a setting each time", path);
}

}  // namespace shunter
