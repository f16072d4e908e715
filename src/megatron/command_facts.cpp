#include "megatron/command_facts.hpp"

#include <algorithm>

namespace shunter {
namespace {

using State = Fact::State;

constexpr std::string_view derived_settings =
#include "data/megatron-settings.tsv.inc"
    ;

std::string_view section_of(std::string_view key) { return key.substr(0, key.find('.')); }
bool is_section(std::string_view name) {
  return name == "args" || name == "model" || name == "optimizer" || name == "ddp";
}

/// The rules count on a value wherever upstream has a default, so a fork's None gives way to one.
CommandSetting setting_of(const MegatronFlag& flag) {
  static const Json off(false);
  CommandSetting setting{flag.dest, &flag.default_value, &flag};
  const MegatronFlag* upstream = FlagTable::built_in()->find_dest(flag.dest);
  if (upstream == nullptr) return setting;
  if (flag.default_value.is_null() && !upstream->default_value.is_null())
    setting.first = flag.takes_value() ? &upstream->default_value : &off;
  setting.has_other_default = !(*setting.first == upstream->default_value);
  return setting;
}

}  // namespace

CommandSettings::CommandSettings(std::shared_ptr<const FlagTable> table) : table_(std::move(table)) {
  for (const auto& flag : table_->flags()) add(setting_of(flag));
  // A fork without a flag is taken to behave as upstream does without it.
  for (const auto& flag : FlagTable::built_in()->flags()) add({flag.dest, &flag.default_value, nullptr, true});
  for (const auto line : split(derived_settings, '\n')) {
    if (!line.empty() && line.front() != '#') add_derived(split(line, '\t'));
  }
}

void CommandSettings::add(CommandSetting setting) {
  if (by_name_.emplace(setting.name, settings_.size()).second) settings_.push_back(std::move(setting));
}

void CommandSettings::add_derived(const std::vector<std::string_view>& fields) {
  const auto name = fields[0].substr(fields[0].starts_with("args.") ? 5 : 0);
  if (const auto same = find_key(fields[1])) {
    by_name_.emplace(name, *same);
    return;
  }
  CommandSetting setting{name, &first_values_.emplace_back(Json::parse(fields[1]).value())};
  for (const auto source : words(fields.size() > 2 ? fields[2] : "")) setting.sources.push_back(*find_key(source));
  add(std::move(setting));
}

std::optional<std::size_t> CommandSettings::find_dest(std::string_view dest) const {
  const auto found = by_name_.find(dest);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::size_t> CommandSettings::find_key(std::string_view key) const {
  const auto section = section_of(key);
  if (section.size() == key.size() || !is_section(section)) return std::nullopt;
  const auto own = section == "args" ? std::nullopt : find_dest(key);
  return own ? own : find_dest(key.substr(section.size() + 1));
}

Strings CommandSettings::names_in(std::string_view section) const {
  Strings names;
  for (const auto& entry : by_name_) {
    const std::string_view name = entry.first;
    if (!contains(name, ".") || section_of(name) == section) names.emplace_back(name.substr(name.find('.') + 1));
  }
  std::sort(names.begin(), names.end());
  return names;
}

CommandFacts::CommandFacts(std::shared_ptr<const CommandSettings> settings, std::vector<GivenFlag> given)
    : settings_(std::move(settings)), given_(std::move(given)), given_by_setting_(settings_->all().size()) {
  values_.reserve(settings_->all().size());
  for (const auto& setting : settings_->all()) values_.push_back(setting.first);
  for (const auto& each : given_) {
    const std::size_t setting = *settings_->find_dest(each.flag->dest);
    given_by_setting_[setting] = &each;
    values_[setting] = &each.value;
  }
}

Fact CommandFacts::find(std::string_view key) {
  if (const auto setting = settings_->find_key(key))
    return {values_[*setting] == nullptr ? State::unknown : State::value, values_[*setting]};
  if (is_section(section_of(key))) return {is_section(key) ? State::table : State::undeclared};
  return find_outside(key);
}

Fact CommandFacts::find_outside(std::string_view key) {
  if (key == "env" || key == "node" || key == "gpu") return {State::table};
  if (key == "gpu.capability") return {State::value, &surroundings.capability};
  if (key == "node.gpu" && (!surroundings.gpu.is_null() || surroundings.outer == nullptr))
    return {State::value, &surroundings.gpu};
  if (key.starts_with("env.")) {
    variable_ = surroundings.env == nullptr ? Json() : Json(surroundings.env->get(key.substr(4)));
    return {State::value, &variable_};
  }
  if (surroundings.outer != nullptr) return surroundings.outer->find(key);
  const auto section = section_of(key);
  if (section != "labels" && section != "vars") return {};
  return {section == key ? State::table : State::value};
}

Strings CommandFacts::names_in(std::string_view table) {
  if (is_section(table)) return settings_->names_in(table);
  Strings names = surroundings.outer == nullptr ? Strings() : surroundings.outer->names_in(table);
  if (table.empty())
    names.insert(names.end(), {"args", "model", "optimizer", "ddp", "env", "node", "gpu", "labels", "vars"});
  if (table == "node") names.emplace_back("gpu");
  if (table == "gpu") names.emplace_back("capability");
  return names;
}

bool CommandFacts::set(std::string_view key, Json value) {
  const auto setting = settings_->find_key(key);
  if (setting) values_[*setting] = &changed_values_.emplace_back(std::move(value));
  return setting.has_value();
}

void CommandFacts::forget(std::string_view key) {
  if (const auto setting = settings_->find_key(key)) values_[*setting] = nullptr;
}

Json CommandFacts::value_of_dest(std::string_view dest) const {
  const auto setting = settings_->find_dest(dest);
  return setting && values_[*setting] != nullptr ? *values_[*setting] : Json();
}

bool CommandFacts::is_complete() const { return std::find(values_.begin(), values_.end(), nullptr) == values_.end(); }

const Json& CommandFacts::parsed(std::size_t setting) const {
  return given(setting) != nullptr ? given(setting)->value : *settings_->all()[setting].first;
}

}  // namespace shunter
