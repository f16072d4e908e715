#include "job/case_facts.hpp"

#include "job/schema.hpp"

namespace shunter {

Fact CaseFacts::find(std::string_view key) {
  const bool is_set = settings_.find(key) != nullptr;
  if (is_set || has_derived_default(key)) {
    const Names::Resolved* resolved = names_.resolve(std::string(key));
    if (resolved == nullptr) return {is_set ? Fact::State::unknown : Fact::State::value};
    value_ = resolved->setting.value.json();
    return {Fact::State::value, &value_};
  }
  const std::string prefix = fmt::format("{}.", key);
  const auto below = settings_.all().lower_bound(prefix);
  if (below != settings_.all().end() && below->first.starts_with(prefix)) return {Fact::State::table};
  return NoJobFacts::find(key);
}

Fact NoJobFacts::find(std::string_view key) {
  if (is_table_key(key) && !key.ends_with(".reference")) return {Fact::State::table};
  return {find_key(key) ? Fact::State::value : Fact::State::undeclared};
}

Strings NoJobFacts::names_in(std::string_view table) {
  const std::string prefix = table.empty() ? "" : fmt::format("{}.", table);
  Strings names;
  for (const auto& spec : job_schema()) {
    if (spec.pattern.starts_with(prefix)) names.emplace_back(split(spec.pattern.substr(prefix.size()), '.').front());
  }
  return names;
}

}  // namespace shunter
