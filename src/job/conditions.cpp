#include "job/conditions.hpp"

#include <algorithm>

#include "rules/expression.hpp"
#include "rules/near_misses.hpp"

namespace shunter {
namespace {

/// Removes a setting or a table, apart from what options set, and brings a default back.
void unset(Settings& settings, const std::string& key) {
  Strings keys{key};
  for (const auto& name : settings.names_under(key + ".")) keys.push_back(fmt::format("{}.{}", key, name));
  for (const auto& each : keys) {
    const Setting* setting = settings.find(each);
    if (setting == nullptr || setting->layer == Layer::option) continue;
    settings.erase(each);
    if (const Setting* fixed = fixed_defaults().find(each)) settings.set(each, *fixed);
  }
}

}  // namespace

JobConditions::JobConditions(const Source& job, const ResolveContext& context, const SourceFolders& folders,
                             Evaluator& evaluator, Errors& errors)
    : job_(job), context_(context), folders_(folders), evaluator_(evaluator), errors_(errors) {
  for (const auto& exclusion : job.exclusions) {
    for (const auto& entry : exclusion.values) {
      const auto is_there = [&](const Axis& axis) {
        return axis.key == entry.first && std::any_of(axis.values.begin(), axis.values.end(), [&](const Setting& each) {
                 return each.value.json() == entry.second.json();
               });
      };
      if (std::any_of(job.matrix.begin(), job.matrix.end(), is_there)) continue;
      errors.push_back(
          {fmt::format("the matrix has no {} = {} to exclude", entry.first, excerpt(entry.second.toml(), 60)),
           "give a key and one of its values as they stand in [matrix]", exclusion.when.origin});
    }
  }
}

std::optional<bool> JobConditions::holds(const Condition& condition, CaseFacts& facts, Strings& warnings) {
  constexpr int most_broken = 10;  // each may have used up the limits of an expression
  if (broken_ == most_broken) return std::nullopt;
  reads_.clear();
  const auto valid =
      validated_.contains(condition.expression) ? Answer<void>() : evaluator_.validate(condition.expression, facts);
  if (valid) validated_.insert(condition.expression);
  const auto answer = valid.and_then([&] { return evaluator_.condition(condition.expression, facts, &reads_); });
  if (answer) {
    warn_of_near_misses(condition.expression, condition.origin, reads_, warnings);
    return *answer;
  }
  if (answer.error().kind != Fault::Kind::unknown) {
    ++broken_;
    errors_.push_back({fmt::format("the condition '{}' is broken: {}", excerpt(one_line(condition.expression), 80),
                                   answer.error().message),
                       answer.error().hint, condition.origin});
  } else {
    errors_.insert(errors_.end(), facts.errors().begin(), facts.errors().end());
  }
  return std::nullopt;
}

bool JobConditions::excludes(LayeredCase& layered) {
  const Settings& settings = layered.settings;
  CaseFacts facts(settings, context_, folders_);
  const auto has_value = [&](const auto& entry) {
    const Setting* setting = settings.find(entry.first);
    return setting != nullptr && setting->value.json() == entry.second.json();
  };
  return std::any_of(job_.exclusions.begin(), job_.exclusions.end(), [&](const Exclusion& exclusion) {
    return exclusion.values.empty() ? holds(exclusion.when, facts, layered.warnings).value_or(false)
                                    : std::all_of(exclusion.values.begin(), exclusion.values.end(), has_value);
  });
}

void JobConditions::apply_variants(LayeredCase& layered) {
  Settings& settings = layered.settings;
  for (const auto& variant : job_.variants) {
    if (CaseFacts facts(settings, context_, folders_); !holds(variant.when, facts, layered.warnings).value_or(false))
      continue;
    for (const auto& key : variant.unset) unset(settings, layered.unset.emplace_back(key));
    for (const auto& [key, setting] : variant.set) {
      const Setting* earlier = settings.find(key);
      if (earlier == nullptr || earlier->layer != Layer::option) {
        add_layer(settings, key, setting);
      } else {  // the option goes on top again
        Setting option = *earlier;
        add_layer(settings, key, setting);
        add_layer(settings, key, std::move(option));
      }
    }
  }
}

std::string JobConditions::unmet_requirement(LayeredCase& layered) {
  const Setting* require = layered.settings.find("require");
  if (require == nullptr) return "";
  CaseFacts facts(layered.settings, context_, folders_);
  for (const Value& item : require->value.each()) {
    if (trim(item.text).empty() || holds({item.text, require->origin_of(item)}, facts, layered.warnings).value_or(true))
      continue;
    return fmt::format("it requires {}{}{}", one_line(item.text), reads_.empty() ? "" : ", but here ",
                       show_reads(reads_));
  }
  return "";
}

}  // namespace shunter
