#include <cmath>

#include "megatron/bridge_facts.hpp"

// Between values as a file spells them and as rules know them.
namespace shunter {
namespace {

using Kind = Json::Kind;

std::string last_name(const std::string& dotted) { return dotted.substr(dotted.rfind('.') + 1); }

/// An enum is saved as a map with its name in it.
Json with_enum_names(const Json& value) {
  if (value["_name_"].kind() == Kind::text) return value["_name_"];
  if (value.kind() != Kind::array) return value;
  Json list = Json::array();
  for (const auto& item : value.items()) list.push(with_enum_names(item));
  return list;
}

/// A dtype or a function is saved as a map with its Python path in it, and may be overridden by a name.
Expected<Json> named_object(const Json& value, const Json& names, std::string_view what) {
  const bool is_saved = value["_target_"].kind() == Kind::text;
  const std::string name = is_saved ? value["_target_"].text() : show_value(value);
  if (const Json& usual = names[last_name(name)]; !usual.is_null()) return usual;
  if (is_saved) return last_name(name);
  return fail(fmt::format("is not {} that Bridge knows", what),
              suggest(name, names.keys(), "the names are " + join(names.keys(), ", ")));
}

/// As Python's `if` takes it.
bool counts_as_true(const Json& value) {
  return value.is_true() || (value.is_numeric() && value.number() != 0) || !value.text().empty() ||
         !value.items().empty();
}

const char* fix_for_number(const std::string& text) {
  if (plain_yaml_value(text).is_numeric()) return "write it without quotes";
  if (plain_yaml_value(replace_all(text, ",", "")).is_numeric())
    return "write it without commas; decimals follow a point";
  return lower(text) == "none" ? "YAML spells None as null" : "give it a number";
}

Expected<Json> number_of(const BridgeSetting& setting, const Json& value) {
  if (value.kind() == Kind::boolean) return value.integer();
  if (!value.is_numeric()) return fail("must be a number", fix_for_number(value.text()));
  if (setting.type == "number" || value.kind() == Kind::integer) return value;
  constexpr double largest = 9e18;
  const double number = value.number();
  if (std::abs(number) <= largest && number == std::floor(number)) return static_cast<std::int64_t>(number);
  // Bridge does not check types, and some of its "whole" numbers work as well with a fraction.
  const auto name = setting.name();
  if (!contains(name, "size") && !contains(name, "num_") && !name.ends_with("length")) return value;
  return fail("must be a whole number that fits in 64 bits", "give it a usable size");
}

}  // namespace

Expected<Json> typed_bridge_value(const BridgeSetting& setting, const Json& written) {
  if (written.is_null()) return setting.type == "switch" ? Json(false) : Json();
  if (setting.type.starts_with("switch")) return counts_as_true(written);
  if (setting.type == "whole" || setting.type == "number") return number_of(setting, written);
  if (setting.type == "dtype") return named_object(written, bridge_presets()["dtypes"], "a dtype");
  if (setting.type == "function") return named_object(written, bridge_presets()["activations"], "an activation");
  return with_enum_names(written);
}

Json written_bridge_value(std::string_view key, const Json& value) {
  const BridgeSetting* setting = find_bridge_setting(key);
  if (setting == nullptr || setting->type != "dtype") return value;
  const Json& dtypes = bridge_presets()["dtypes"];
  for (const auto& name : dtypes.keys()) {
    if (dtypes[name] == value) return Json::object({{"_target_", "torch." + name}, {"_call_", false}});
  }
  return value;
}

}  // namespace shunter
