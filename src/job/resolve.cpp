#include <algorithm>

#include "base/files.hpp"
#include "job/case_builder.hpp"
#include "job/case_checker.hpp"
#include "job/conditions.hpp"
#include "job/policies.hpp"
#include "job/portability.hpp"
#include "job/workloads.hpp"

namespace shunter {
namespace {

/// `secrets = ["X"]` passes X on, as `X = "${X}"` under [env] would.
void pass_declared_secrets(Settings& settings) {
  const Setting* declared = settings.find("secrets");
  if (declared == nullptr) return;
  for (const auto& item : declared->value.items) {
    if (const std::string key = "env." + item.text; settings.find(key) == nullptr)
      settings.set(key, {Value::of_text(fmt::format("${{{}}}", item.text)), declared->layer, declared->origin_of(item),
                         "listed under secrets", declared->position});
  }
}

/// A job may give `mfu` a reference, and still run on a site whose GPU is not known.
void drop_mfu(Case& resolved, Settings& settings) {
  if (!is_megatron_job(settings) || settings.is_given("metrics.mfu.pattern") ||
      settings.names_under("metrics.mfu.").empty())
    return;
  resolved.warnings.emplace_back(
      "mfu is not judged: it needs Megatron's throughput and a node.gpu whose peak is known");
  settings.erase("metrics.mfu");
  resolved.settings.erase("metrics.mfu");
}

/// Takes each point of a job's matrix through exclusions, variants, requirements, policies, names and checks.
class Resolver {
 public:
  Resolver(const Source& site, const Source& job, const CaseMatrix& matrix, const ResolveContext& context,
           Errors& errors)
      : job_(job),
        matrix_(matrix),
        context_(context),
        errors_(errors),
        has_partitions_(!site.partitions.empty()),
        folders_(folders_of(site, job)),
        conditions_(job, context, folders_, evaluator_, errors),
        checker_(context) {}

  /// After a fault that every later case would meet too, and pay for again: an endless rule, or too much to hold.
  [[nodiscard]] bool has_given_up() const { return has_given_up_ || conditions_.has_broken_one(); }

  /// Nothing for a point that the matrix excludes, or that is too large.
  std::optional<Case> resolve(std::size_t number) {
    LayeredCase layered = matrix_.at(number);
    if (!fits(layered.settings) || !select(layered, number)) return std::nullopt;
    pass_declared_secrets(layered.settings);
    add_defaults(layered);
    if (std::string unmet = context_.judge_only ? "" : conditions_.unmet_requirement(layered); !unmet.empty()) {
      Errors irrelevant;  // a site that lacks the hardware may well lack the names too
      Case skipped = CaseBuilder(layered, job_, context_, folders_, irrelevant).build(true);
      skipped.skipped = std::move(unmet);
      return skipped;
    }
    const CaseRules& rules = rules_for(layered);
    PolicyOutcome policies = decide_policies(rules, layered.settings);
    layered.settings = std::move(policies.settings);
    layered.warnings.insert(layered.warnings.end(), policies.warnings.begin(), policies.warnings.end());

    const std::size_t errors_before = errors_.size();
    CaseBuilder builder(layered, job_, context_, folders_, errors_);
    Case resolved = builder.build(false);
    resolved.notices = std::move(policies.notices);
    if (errors_.size() == errors_before && !context_.judge_only) {
      add_unless_waived(resolved, std::move(policies.problems), rules);
      lint_job(resolved, layered.settings);
      check(resolved, rules, layered.settings);
    }
    CaseFacts facts(layered.settings, context_, folders_);
    if (!add_mfu_metric(layered.settings, facts)) drop_mfu(resolved, layered.settings);
    add_metric_defaults(layered.settings);
    builder.add_criteria(resolved, patterns_);
    return resolved;
  }

  bool fits(const Settings& settings) {
    auto checked = matrix_.check_bulk(settings);
    if (!checked) give_up(std::move(checked.error()));
    return checked.has_value();
  }

 private:
  void give_up(Error error) {
    errors_.push_back(std::move(error));
    has_given_up_ = true;
  }

  std::string partition_of(const Settings& settings) {
    CaseFacts facts(settings, context_, folders_);
    const auto* partition = facts.names().resolve("slurm.partition");
    return partition != nullptr ? partition->setting.value.text : settings.text("slurm.partition");
  }

  /// Applies the variants, and says whether the point is kept. A partition that a name or a variant chooses gets its
  /// settings beneath the job's, and the exclusions see them.
  bool select(LayeredCase& layered, std::size_t number) {
    const std::string written = layered.settings.text("slurm.partition");
    const std::string first = has_partitions_ ? partition_of(layered.settings) : written;
    if (first != written) layered = matrix_.at(number, first);
    const bool may_move = has_partitions_ && variants_may_choose_partition(written);
    if (!may_move && conditions_.excludes(layered)) return false;
    conditions_.apply_variants(layered);
    if (!may_move) return true;

    const std::string chosen = partition_of(layered.settings);
    const std::string origin = layered.settings.origin("slurm.partition");
    layered = matrix_.at(number, chosen);
    if (conditions_.excludes(layered)) return false;
    conditions_.apply_variants(layered);
    if (chosen != first && (chosen.empty() || partition_of(layered.settings) != chosen)) {
      errors_.push_back({"the variants do not settle on one of the site's partitions",
                         "set slurm.partition under a condition that the partition does not change",
                         origin.empty() ? job_.path : origin});
    }
    return true;
  }

  [[nodiscard]] bool variants_may_choose_partition(std::string_view written) const {
    const auto bears_on_it = [&](std::string_view key) {
      return key == "slurm.partition" || key == "slurm" || contains(written, "${");
    };
    return std::any_of(job_.variants.begin(), job_.variants.end(), [&](const Variant& variant) {
      return std::any_of(variant.unset.begin(), variant.unset.end(), bears_on_it) ||
             std::any_of(variant.set.begin(), variant.set.end(), [&](auto& entry) { return bears_on_it(entry.first); });
    });
  }

  void add_defaults(LayeredCase& layered) {
    Settings& settings = layered.settings;
    CaseFacts facts(settings, context_, folders_);
    const auto* model = facts.names().resolve("megatron.model");
    auto added = add_workload_defaults(settings, model != nullptr ? model->setting.value.text : "");
    if (!added) errors_.emplace_back(std::move(added.error())).place = settings.origin("megatron.model");
    for (const auto& key : layered.unset) {
      if (key.starts_with("megatron.flags.") && !settings.is_given(key)) settings.erase(key);
    }
  }

  const CaseRules& rules_for(LayeredCase& layered) {
    CaseFacts facts(layered.settings, context_, folders_);
    Strings files = RuleBook::files_of(facts, context_);
    // Logs may be judged far from the site whose rules they ran under.
    std::erase_if(files, [&](const std::string& path) {
      if (!context_.judge_only || path_exists(path) || is_among(path, context_.rule_files)) return false;
      layered.warnings.push_back(fmt::format("{}: there is no {} here, so the logs are judged without its rules",
                                             layered.settings.origin("rules"), path));
      return true;
    });
    const CaseRules& rules = book_.rules_for(files, errors_);
    if (!validated_.insert(&rules).second) return rules;
    for (const Rule* rule : rules.policies) {
      if (auto valid = rule->is_built_in ? Expected<void>() : validate_policy(*rule, facts, evaluator_); !valid)
        give_up(std::move(valid.error()));
    }
    return rules;
  }

  PolicyOutcome decide_policies(const CaseRules& rules, const Settings& settings) {
    CaseFacts facts(settings, context_, folders_);
    auto outcome = apply_policies(rules.policies, settings, facts, evaluator_);
    if (outcome) return std::move(*outcome);
    give_up(std::move(outcome.error()));
    return {settings};
  }

  void add_unless_waived(Case& resolved, std::vector<CheckProblem> problems, const CaseRules& rules) {
    const Strings waived = resolved.texts("waive");
    Strings ids = lint_ids();
    for (const Rule* rule : rules.policies) {
      if (!rule->require.empty()) ids.push_back(rule->id);
    }
    for (const auto& id : waived) {
      if (is_among(id, ids)) continue;
      errors_.push_back({fmt::format("there is no check {} of a job to waive", excerpt(id, 80)),
                         suggest(id, ids, "a check of Megatron is waived under [megatron]"),
                         resolved.settings.origin("waive")});
    }
    for (auto& problem : problems) {
      if (!is_among(problem.rule, waived)) resolved.add_problem(std::move(problem));
    }
  }

  void check(Case& resolved, const CaseRules& rules, const Settings& settings) {
    CaseFacts facts(settings, context_, folders_);
    if (auto checked = checker_.check(resolved, rules, facts); !checked) {
      if (checked.error().place.empty()) checked.error().place = job_.path;
      give_up(std::move(checked.error()));
    }
  }

  const Source& job_;
  const CaseMatrix& matrix_;
  const ResolveContext& context_;
  Errors& errors_;
  bool has_partitions_;
  SourceFolders folders_;
  Evaluator evaluator_;
  JobConditions conditions_;
  RuleBook book_;
  std::set<const CaseRules*> validated_;
  CaseChecker checker_;
  PatternCache patterns_;
  bool has_given_up_ = false;
};

}  // namespace

Resolution resolve_job(const Source& site, const Source& job, const Source& options, const ResolveContext& context) {
  Resolution resolution;
  Errors& errors = resolution.errors;
  for (const Source* source : {&site, &job, &options})
    errors.insert(errors.end(), source->errors.begin(), source->errors.end());
  if (!job.is_readable || !site.is_readable) return resolution;
  const auto matrix = CaseMatrix::make(site, job, options);
  if (!matrix) {
    errors.push_back(matrix.error());
    return resolution;
  }
  Resolver resolver(site, job, *matrix, context, errors);
  for (std::size_t number = 0; number < matrix->size() && !resolver.has_given_up(); ++number) {
    auto each = resolver.resolve(number);
    if (each && resolver.fits(each->settings)) resolution.cases.push_back(std::move(*each));
    errors = tidy_errors(errors);
    if (errors.size() > most_errors) break;
  }
  cut_to_most_errors(errors);
  if (resolution.cases.empty() && errors.empty())
    errors.push_back({"every case of the matrix is excluded", "change matrix.exclude, or the values given with --set",
                      job.exclusions.front().when.origin});
  return resolution;
}

}  // namespace shunter
