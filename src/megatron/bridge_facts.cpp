#include "megatron/bridge_facts.hpp"

#include "megatron/gpus.hpp"

namespace shunter {
namespace {

using State = Fact::State;

std::string_view first_name(std::string_view key) { return key.substr(0, key.find('.')); }

bool has_settings(std::string_view section) { return section == "bridge" || is_bridge_section(section); }

std::string python_text(const Json& value) {
  if (value.kind() == Json::Kind::boolean) return value.is_true() ? "True" : "False";
  return value.kind() == Json::Kind::text ? value.text() : inline_yaml(value);
}

}  // namespace

std::string_view plain_bridge_key(std::string_view key) {
  return key.starts_with("assumed.") || key.starts_with("given.") ? key.substr(key.find('.') + 1) : key;
}

const BridgeEntry* BridgeFacts::entry(std::string_view key) const {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : &found->second;
}

const Json* BridgeFacts::known(std::string_view key) const {
  const BridgeEntry* found = entry(key);
  return found != nullptr && found->value ? &*found->value : nullptr;
}

Json BridgeFacts::known_or_default(std::string_view key) const {
  if (const Json* value = known(key)) return *value;
  const BridgeSetting* setting = find_bridge_setting(key);
  return setting != nullptr ? setting->default_value() : Json();
}

bool BridgeFacts::is_declared(std::string_view key) const {
  if (find_bridge_setting(key) != nullptr || entries.contains(key)) return true;
  const auto section = first_name(key);
  if (section == key || !is_bridge_section(section)) return false;
  const auto name = key.substr(section.size() + 1);
  return name == "_target_" || (is_open_bridge_section(section) && suggest(name, bridge_names_in(section)).empty());
}

Fact BridgeFacts::answer(Json value) {
  answer_ = std::move(value);
  return {State::value, &answer_};
}

Fact BridgeFacts::find_setting(std::string_view key, std::string_view view) {
  if (has_settings(key)) return {State::table};
  if (!is_declared(key)) return {};
  if (view == "given") return answer(known(key) != nullptr);
  if (const Json* value = known(key)) return {State::value, value};
  return view == "assumed" && entry(key) == nullptr ? answer(known_or_default(key)) : Fact{State::unknown};
}

/// Bridge sets a variable of env_vars only if the environment lacks it.
Fact BridgeFacts::find_variable(std::string_view name) {
  if (const auto value = request_.env != nullptr ? request_.env->get(name) : std::nullopt) return answer(*value);
  const BridgeEntry* found = entry(fmt::format("env_vars.{}", name));
  if (found == nullptr) return {State::value};
  return found->value ? answer(python_text(*found->value)) : Fact{State::unknown};
}

Fact BridgeFacts::find(std::string_view key) {
  const auto first = first_name(key);
  if (has_settings(first)) return find_setting(key, "");
  if (key == "assumed" || key == "given" || key == "env" || key == "node" || key == "gpu" || key == "args")
    return {State::table};
  if (first == "assumed" || first == "given") return find_setting(plain_bridge_key(key), first);
  // One rule file may serve for both kinds of Megatron.
  if (first == "args") return {State::unknown};
  if (first == "env") return find_variable(key.substr(first.size() + 1));
  if (key == "gpu.capability") return answer(capability_of(gpu_));
  if (key == "node.gpu" && gpu_ != nullptr) return answer(gpu_->name);
  if (request_.outer != nullptr) return request_.outer->find(key);
  if (key == "labels" || key == "vars") return {State::table};
  return {first == "labels" || first == "vars" || key == "node.gpu" ? State::value : State::undeclared};
}

Strings BridgeFacts::names_in(std::string_view table) {
  if (table == "assumed" || table == "given") return bridge_sections();
  if (has_settings(plain_bridge_key(table))) return bridge_names_in(plain_bridge_key(table));
  Strings names = request_.outer != nullptr ? request_.outer->names_in(table) : Strings();
  if (table == "node" || table == "gpu") names.emplace_back(table == "node" ? "gpu" : "capability");
  if (table.empty()) {
    names.insert(names.end(), bridge_sections().begin(), bridge_sections().end());
    names.insert(names.end(), {"assumed", "given", "bridge", "env", "node", "gpu", "labels", "vars"});
  }
  return names;
}

bool BridgeFacts::set(std::string_view key, Json value) {
  if (!is_declared(key)) return false;
  entries[std::string(key)].value = std::move(value);
  return true;
}

void BridgeFacts::forget(std::string_view key) {
  if (const auto found = entries.find(key); found != entries.end()) found->second.value.reset();
}

}  // namespace shunter
