#include "megatron/check.hpp"

#include <algorithm>

#include "megatron/blame.hpp"

namespace shunter {
namespace {

/// Reports the words that Megatron's parser refuses. What they were meant to set is unknown from then on.
void report_faults(std::vector<FlagFault> faults, const Strings& silenced, CommandFacts& facts, CheckReport& report) {
  for (auto& fault : faults) {
    if (is_among(fault.problem.rule, silenced)) continue;
    const bool is_guess = fault.problem.rule == "flags.unknown";
    if (fault.meant != nullptr && !(is_guess && facts.given(*facts.settings().find_dest(fault.meant->dest))))
      facts.forget("args." + fault.meant->dest);
    report.problems.push_back(std::move(fault.problem));
  }
}

/// For settings that Megatron would read from a file: nothing can be said of them.
void forget_what_files_give(CommandFacts& facts) {
  const auto& settings = facts.settings().all();
  if (!facts.value_of_dest("yaml_cfg").is_null()) {
    for (const auto& setting : settings) {
      if (setting.name != "yaml_cfg")
        facts.forget(contains(setting.name, ".") ? std::string(setting.name) : fmt::format("args.{}", setting.name));
    }
  } else if (facts.value_of_dest("use_checkpoint_args").is_true()) {
    constexpr std::string_view from_checkpoint =
#include "data/megatron-checkpoint-args.txt.inc"
        ;
    for (const auto line : split(from_checkpoint, '\n')) {
      if (line.starts_with('#')) continue;
      for (const auto dest : words(line)) facts.forget(fmt::format("args.{}", dest));
    }
  }
}

void add_derived(const CheckRequest& request, const CommandFacts& facts, CheckReport& report) {
  for (const auto* dest : {"data_parallel_size", "global_batch_size"}) {
    if (Json value = facts.value_of_dest(dest); !value.is_null()) report.derived.set(dest, std::move(value));
  }
  if (const Json world = facts.value_of_dest("world_size"); !request.world_size && !world.is_null()) {
    report.notes.push_back(
        fmt::format("Assumed a world size of {}, the smallest that this layout allows.", world.integer()));
  }
  if (!request.waived.empty()) report.notes.push_back(fmt::format("Waived: {}.", join(request.waived, ", ")));
}

void add_advice(const Strings& silenced, CheckedFlags& checked) {
  CheckReport& report = checked.report;
  if (!checked.is_complete) return;
  if (auto estimate = estimate_memory(checked.args)) {
    report.memory = std::move(*estimate);
  } else if (!report.is_rejected()) {
    report.notes.push_back(fmt::format("There is no estimate of memory, because {}.", estimate.error().message));
  }
  if (report.gpu == nullptr) return;
  for (auto& [id, flags, message, fix] : hardware_warnings(checked.args, *report.gpu)) {
    if (!is_among(id, silenced))
      report.problems.push_back({id, true, std::move(flags), std::move(message), std::move(fix)});
  }
}

}  // namespace

RuleList megatron_rules() {
  RuleList model = list_of(built_in_rules("model"));
  // Megatron's validate_args runs these checks of the model's config itself, and goes on from what they derive.
  const auto rest = std::stable_partition(model.begin(), model.end(),
                                          [](const Rule* rule) { return rule->origin.starts_with("rules/model/0"); });
  RuleList rules(model.begin(), rest);
  const auto append = [&](std::string_view folder) {
    for (const auto& rule : built_in_rules(folder)) rules.push_back(&rule);
  };
  append("args");
  append("configs");
  rules.insert(rules.end(), rest, model.end());
  for (const auto* folder : {"optimizer", "ddp", "startup"}) append(folder);
  return rules;
}

const Rules& coded_checks() {
  static const Rules checks = [] {
    Rules rules;
    const auto add = [&](const char* id, const char* because, bool is_warning = false) {
      Rule& rule = rules.emplace_back(Rule{id, "built in", "", because});
      rule.is_warning = is_warning;
      rule.is_built_in = true;
    };
    add("flags.unknown", "Megatron stops at a flag that it does not know.");
    add("flags.removed", "Megatron stops at a flag that it no longer has.");
    add("flags.missing-value", "A flag lacks its value.");
    add("flags.unwanted-value", "A switch takes no value.");
    add("flags.stray-value", "A word belongs to no flag.");
    add("flags.bad-value", "A value is not of the type that its flag takes.");
    add("flags.bad-choice", "A value is not among its flag's choices.");
    add("flags.required", "A flag that the flag table requires is missing.");
    add("flags.help", "With --help, Megatron does not train.");
    add("will-not-fit", "The estimate of memory exceeds the GPU's.", true);
    add("may-not-fit", "The estimate of memory leaves the GPU too little to spare.", true);
    add("gpu-lacks-precision", "The GPU has no hardware for the precision or its recipe.", true);
    return rules;
  }();
  return checks;
}

Strings silenced_ids(const CheckRequest& request, const Rules& extra) {
  Strings ids = request.waived;
  for (const auto& rule : extra) ids.push_back(rule.id);
  return ids;
}

Expected<RuleList> without_waived(const RuleList& rules, const Strings& waived, const RuleList& others) {
  for (const auto& id : waived) {
    const auto is_it = [&](const Rule* rule) { return rule->id == id; };
    if (std::any_of(rules.begin(), rules.end(), is_it) || std::any_of(others.begin(), others.end(), is_it)) continue;
    Strings ids;
    for (const auto* list : {&rules, &others}) {
      for (const Rule* rule : *list) ids.push_back(rule->id);
    }
    return fail(fmt::format("there is no rule '{}' to waive", excerpt(id, 80)),
                suggest(id, ids, "'shunter rules' lists them"));
  }
  RuleList kept = rules;
  if (!waived.empty()) std::erase_if(kept, [&](const Rule* rule) { return is_among(rule->id, waived); });
  return kept;
}

MegatronChecker::MegatronChecker(Rules extra, std::shared_ptr<const FlagTable> table)
    : table_(std::move(table)),
      settings_(std::make_shared<const CommandSettings>(table_)),
      extra_(std::make_unique<const Rules>(std::move(extra))),
      rules_(megatron_rules()),
      evaluator_(std::make_unique<Evaluator>()) {
  merge_rules(rules_, list_of(*extra_));
  define_megatron_functions(*evaluator_);
}

Expected<void> MegatronChecker::validate_extra(Facts& facts) {
  if (are_extra_valid_) return {};
  for (const Rule* rule : rules_) {
    if (!rule->is_built_in) SHUNTER_CHECK(validate_rule(*rule, facts, *evaluator_));
  }
  are_extra_valid_ = true;
  return {};
}

Expected<CheckedFlags> MegatronChecker::check(const CheckRequest& request) {
  RuleList others = list_of(coded_checks());
  for (const auto& rule : *extra_) others.push_back(&rule);
  SHUNTER_TRY(const RuleList rules, without_waived(rules_, request.waived, others));
  SHUNTER_TRY(const GpuModel* gpu,
              request.gpu.empty() ? Expected<const GpuModel*>(nullptr) : find_gpu_model(request.gpu));
  if (request.suggest && (gpu == nullptr || !request.world_size))
    return fail("--suggest needs to know the GPU and the world size", "give --gpu and --world-size");

  SHUNTER_TRY(CheckedFlags checked, apply(request, rules, gpu));
  if (const auto& upstream = FlagTable::built_in()->version(); table_->version() != upstream)
    checked.report.notes.push_back(
        fmt::format("The flags are those of {}, the rules of {}.", table_->version(), upstream));
  add_advice(silenced_ids(request, *extra_), checked);
  if (request.suggest) add_suggestions(request, rules, checked);
  return checked;
}

void MegatronChecker::add_suggestions(const CheckRequest& request, const RuleList& rules, CheckedFlags& checked) {
  CheckReport& report = checked.report;
  Environment one_connection = request.env != nullptr ? *request.env : Environment();
  one_connection.set("CUDA_DEVICE_MAX_CONNECTIONS", "1");
  CheckRequest other = request;
  const auto passes = [&](const Strings& flags, bool with_one_connection) {
    other.flags = flags;
    other.env = with_one_connection ? &one_connection : request.env;
    const auto answer = apply(other, rules, report.gpu);
    // The warnings of these topics tell of a model that cannot be built, or cannot take a step.
    return answer && !answer->report.is_rejected() &&
           std::none_of(answer->report.problems.begin(), answer->report.problems.end(), [](const auto& problem) {
             return problem.rule.starts_with("step.") || problem.rule.starts_with("stages.");
           });
  };
  // A world size that the layout does not divide is the usual reason to ask, and leaves the setting unknown.
  const MegatronArgs args(
      [&](std::string_view dest) { return dest == "world_size" ? Json(request.world_size) : checked.args[dest]; });
  if (auto layouts = suggest_layouts(args, request.flags, *report.gpu, passes)) {
    report.suggestions = std::move(*layouts);
  } else {
    report.notes.push_back(fmt::format("No layouts can be suggested: {}.", layouts.error().message));
  }
}

Expected<CheckedFlags> MegatronChecker::apply(const CheckRequest& request, const RuleList& rules, const GpuModel* gpu) {
  ParsedFlags parsed = parse_flags(request.flags, *table_);
  const auto facts = std::make_shared<CommandFacts>(settings_, std::move(parsed.given));
  facts->surroundings = {request.env, request.outer, gpu != nullptr ? Json(gpu->name) : Json(), capability_of(gpu)};
  facts->set("args.world_size", request.world_size);
  SHUNTER_CHECK(validate_extra(*facts));

  CheckReport report{table_->version()};
  report.gpu = gpu;
  report_faults(std::move(parsed.faults), silenced_ids(request, *extra_), *facts, report);
  forget_what_files_give(*facts);
  SHUNTER_TRY(const RuleOutcome outcome, apply_rules(rules, *facts, *evaluator_));
  facts->surroundings = {};

  for (auto& problem : blame_flags(outcome, *facts)) report.problems.push_back(std::move(problem));
  report.corrections = corrections_of(outcome, *facts);
  add_doubts(outcome.doubts, report);
  add_derived(request, *facts, report);
  MegatronArgs args([facts](std::string_view dest) { return facts->value_of_dest(dest); });
  return CheckedFlags{std::move(report), std::move(args), facts->is_complete()};
}

}  // namespace shunter
