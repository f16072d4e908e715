#include <algorithm>

#include "job/case_builder.hpp"
#include "job/schema.hpp"

namespace shunter {

/// One for a text, or one for each item of a list, apart from those with a problem.
std::vector<Pattern> CaseBuilder::patterns(const std::string& key, PatternCache& cache) {
  std::vector<Pattern> compiled;
  const auto* found = names_.resolve(key);
  for (std::size_t i = 0; found != nullptr && i < found->texts.size(); ++i) {
    if (!found->texts[i].is_literal()) continue;
    const Value& value = found->setting.value;
    const std::string source = found->texts[i].str();
    if (const auto known = cache.find(source); known != cache.end()) {
      compiled.push_back(known->second);
    } else if (auto pattern = Pattern::compile(source)) {
      compiled.push_back(cache[source] = std::move(*pattern));
    } else {
      errors_.emplace_back(std::move(pattern.error())).place =
          found->setting.origin_of(value.is_scalar() ? value : value.items[i]);
    }
  }
  return compiled;
}

void CaseBuilder::add_criteria(Case& resolved, PatternCache& cache) {
  for (const auto& name : layered_.settings.names_under("metrics.")) keep(resolved, "metrics." + name);
  resolved.criteria.expect = patterns("sanity.expect", cache);
  resolved.criteria.forbid = patterns("sanity.forbid", cache);
  for (const auto& name : metric_names(layered_.settings)) {
    if (errors_.size() <= most_errors) build_metric(resolved, name, cache);
  }
}

void CaseBuilder::build_metric(Case& resolved, const std::string& name, PatternCache& cache) {
  const std::string table = fmt::format("metrics.{}.", name);
  if (is_missing(table + "pattern")) {
    reject(table + layered_.settings.names_under(table).front(),
           {fmt::format("[metrics.{}] has no pattern", name),
            suggest(name, metric_names(layered_.settings),
                    R"(add one with the number in a group: pattern = 'loss: (\S+)')")});
  }
  const auto compiled = patterns(table + "pattern", cache);
  if (compiled.empty()) return;
  if (!compiled.front().has_group())
    reject(table + "pattern",
           {fmt::format("the pattern of {} has no group", name), R"(put brackets round the number: 'loss: (\S+)')"});
  const auto reductions = words(reduce_names);
  const auto reduce = std::find(reductions.begin(), reductions.end(), text(table + "reduce"));
  const std::string reference = choose_reference(resolved, name, table + "reference");
  const Metric metric{name,
                      compiled.front(),
                      text(table + "unit"),
                      parse_uint64(text(table + "skip")).value_or(0),
                      reduce == reductions.end() ? Reduce::median : static_cast<Reduce>(reduce - reductions.begin()),
                      text(table + "better") != "lower",
                      parse_double(reference),
                      parse_double(text(table + "tolerance")).value_or(0),
                      parse_double(text(table + "min")),
                      parse_double(text(table + "max")),
                      reference == "history",
                      parse_double(text(table + "scale")).value_or(1)};
  if (metric.scale == 0)
    reject(table + "scale", {fmt::format("the scale of {} is 0", name), "it multiplies each sample"});
  if (metric.min && metric.max && *metric.min > *metric.max)
    reject(table + "min", {fmt::format("the min of {} is above its max", name), "no value could pass; swap them"});
  if (metric.higher_is_better && metric.tolerance >= 1) {
    reject(table + "tolerance",
           {fmt::format("a tolerance of {} lets {} fall to nothing", text(table + "tolerance"), name),
            "it is a fraction: 0.05 is 5%"});
  } else if (metric.tolerance > 1) {
    resolved.warnings.push_back(fmt::format("{}: the tolerance of {} is {}%; it is a fraction, and 0.05 is 5%",
                                            resolved.settings.origin(table + "tolerance"), name,
                                            format_number(100 * metric.tolerance)));
  }
  resolved.criteria.metrics.push_back(metric);
}

/// The one value, or from a table the entry for this site, else this GPU, else "default".
std::string CaseBuilder::choose_reference(Case& resolved, const std::string& metric, const std::string& key) {
  const Strings entries = resolved.settings.names_under(key + ".");
  if (entries.empty()) return text(key);
  for (const auto& wanted : {text("site.name"), text("node.gpu"), std::string("default"), std::string("*")}) {
    for (const auto& entry : entries) {
      if (lower(entry) == lower(wanted)) return text(fmt::format("{}.{}", key, entry));
    }
  }
  resolved.warnings.push_back(fmt::format(
      "{} is compared with no reference: there is one for {}, but this is site '{}'{}", metric, join(entries, ", "),
      text("site.name"), text("node.gpu").empty() ? "" : fmt::format(" with GPU '{}'", text("node.gpu"))));
  return "";
}

}  // namespace shunter
