#include <algorithm>
#include <cmath>

#include "base/duration.hpp"
#include "job/schema.hpp"
#include "place/options.hpp"
#include "rules/toml_file.hpp"

namespace shunter {
namespace {

using Kind = Value::Kind;

tl::unexpected<Error> wrong_type(std::string_view key, std::string_view wanted, const Value& value, std::string hint) {
  const std::string found = value.is_scalar() ? fmt::format("{} ({})", value.kind_name(), excerpt(value.toml(), 60))
                                              : std::string(value.kind_name());
  return fail(fmt::format("{} must be {}, not {}", key, wanted, found), std::move(hint));
}

/// Text that spells a number or a flag, as that; other text as it is.
Value retyped(std::string_view text) {
  if (text == "true" || text == "false") return {Kind::boolean, std::string(text)};
  const auto parsed =
      text.find_first_not_of("0123456789+-.eE") == std::string_view::npos ? parse_toml_value(text) : std::nullopt;
  return parsed && parsed->is_numeric() ? Value{parsed->kind, std::string(text)} : Value::of_text(std::string(text));
}

Expected<Value> conform_texts(std::string_view key, Value value) {
  if (value.kind == Kind::text) {
    Value example{Kind::list};
    for (const auto word : key == "command" ? words(value.text) : std::vector<std::string_view>{value.text})
      example.items.push_back(Value::of_text(std::string(word)));
    return wrong_type(
        key, "a list", value,
        fmt::format("write {}{}", excerpt(example.toml(), 200), key == "command" ? "; no shell reads it" : ""));
  }
  if (value.kind != Kind::list) return wrong_type(key, "a list", value, R"(write it like ["a", "b"])");
  for (const auto& item : value.items) {
    if (item.kind != Kind::text)
      return wrong_type(fmt::format("each item of {}", key), "text", item, "put it in quotes");
  }
  return value;
}

Expected<Value> conform_choice(const KeySpec& spec, std::string_view key, const Value& value) {
  const auto listed = words(spec.choices);
  const Strings choices(listed.begin(), listed.end());
  const std::string text = lower(trim(value.text));
  if (value.kind == Kind::text && is_among(text, choices))
    return Value::of_text(text == "amd64" ? "x86_64" : text == "arm64" ? "aarch64" : text);
  return wrong_type(key, "one of " + join(choices, ", "), value,
                    suggest(text, choices, "choose one of them, in quotes"));
}

Expected<Value> conform_number(const KeySpec& spec, std::string_view key, Value value) {
  const bool whole = spec.type == KeyType::count || spec.type == KeyType::natural;
  const std::string unquote =
      value.kind == Kind::text && retyped(value.text).is_numeric() ? "leave out the quotes" : "";
  const double number = parse_double(value.text).value_or(NAN);
  if (whole) {
    const int least = spec.type == KeyType::count ? 1 : 0;
    if (value.kind == Kind::integer && number > INT32_MAX)
      return fail(fmt::format("{} = {} is more than the limit of {}", key, value.text, INT32_MAX),
                  "give a smaller number");
    if (value.kind == Kind::integer && number >= least)
      return Value{Kind::integer, std::to_string(static_cast<int>(number))};
    return wrong_type(key, fmt::format("a whole number from {} up", least), value,
                      unquote.empty() ? "write it like 2" : unquote);
  }
  if (!value.is_numeric() || !std::isfinite(number))
    return wrong_type(key, spec.type == KeyType::reference ? R"(a finite number or "history")" : "a finite number",
                      value, unquote.empty() ? "write it like 0.05 or 500" : unquote);
  if (spec.type == KeyType::fraction && number < 0) {
    return wrong_type(key, "0 or more", value, "give the size alone: 0.05 is 5%, and 'better' says in which direction");
  }
  return value;
}

Expected<Value> conform_duration(std::string_view key, const Value& value) {
  const auto seconds = parse_duration(value.text);
  if (!seconds || (*seconds == 0 && key != "launch.grace"))
    return wrong_type(key, "a positive length of time with its unit", value,
                      R"(write it like "90s", "10m", "1.5h", "1h30m" or "1-00:00:00", at most 10000 days)");
  return Value::of_text(value.text);
}

Expected<Value> conform_placement(std::string_view key, Value value) {
  const bool is_site_fact = key == "node.priority_cpus";
  const PlacementOption* option =
      find_placement_option(is_site_fact ? "priority-cpus" : replace_all(key.substr(key.find('.') + 1), "_", "-"));
  if (value.kind == Kind::boolean && option->name == "priority-cores")
    value = Value::of_text(value.text == "true" ? "on" : "off");
  if (value.kind == Kind::list) {
    Strings items;
    for (const auto& item : value.items) items.push_back(item.text);
    value = Value::of_text(join(items, option->name == "cpus" ? ":" : ","));
  }
  if (contains(value.text, "${")) return value;
  Placement scratch;
  if (auto set = option->set(scratch, trim(value.text)); !set)
    return fail(fmt::format("{}: {}", key, set.error().message), set.error().hint);
  return Value{option->name == "gpus-per-rank" ? Kind::integer : Kind::text, lower(trim(value.text))};
}

Expected<Value> conform_argument(std::string_view key, Value value) {
  if (const auto name = key.substr(key.rfind('.') + 1); name.starts_with('-'))
    return fail(fmt::format("'{}' begins with a dash", excerpt(name, 60)),
                "write the flag's name without the dashes in front");
  if (value.kind != Kind::table &&
      std::all_of(value.items.begin(), value.items.end(), [](const Value& item) { return item.is_scalar(); }))
    return value;
  return wrong_type(key, "text, a number, true, false or a flat list", value,
                    "true gives the bare flag; false leaves it out");
}

bool holds_nul(const Value& value) {
  return value.text.find('\0') != std::string::npos || std::any_of(value.items.begin(), value.items.end(), holds_nul);
}

}  // namespace

Expected<Value> conform(const KeySpec& spec, std::string_view key, Value value, bool from_text) {
  if (holds_nul(value))
    return fail(fmt::format("{} holds a NUL character", key), "no program can be given one; remove it");
  if (spec.type == KeyType::conditions && value.kind == Kind::text) return value;
  if (spec.type == KeyType::texts || spec.type == KeyType::conditions) return conform_texts(key, std::move(value));
  if (spec.type == KeyType::argument)
    return conform_argument(key, from_text && value.kind == Kind::text ? retyped(value.text) : value);
  if (spec.type == KeyType::variable) {
    const std::string_view name = key.substr(key.rfind('.') + 1);
    if (name.find_first_of("= \t\n") != std::string_view::npos)
      return fail(fmt::format("'{}' cannot be a variable's name", excerpt(name, 60)), "leave out blanks and '='");
  }
  if (value.kind == Kind::text && contains(value.text, "${")) return value;
  const Value typed = from_text && value.kind == Kind::text ? retyped(trim(value.text)) : value;
  switch (spec.type) {
    case KeyType::choice: return conform_choice(spec, key, value);
    case KeyType::placement:
    case KeyType::cpu_list: return conform_placement(key, std::move(value));
    case KeyType::reference:
      if (lower(trim(value.text)) == "history") return Value::of_text("history");
      [[fallthrough]];
    case KeyType::count:
    case KeyType::natural:
    case KeyType::number:
    case KeyType::fraction: return conform_number(spec, key, typed);
    case KeyType::flag:
      if (const Value flag = from_text ? retyped(lower(trim(value.text))) : value; flag.kind == Kind::boolean)
        return flag;
      return wrong_type(key, "true or false", value, "write it without quotes");
    case KeyType::duration: return conform_duration(key, value);
    case KeyType::scalar:
    case KeyType::variable:
      if (!value.is_scalar())
        return wrong_type(key, "text, a number, true or false", value, R"(join a list into one text, like "a:b")");
      return spec.type == KeyType::scalar && value.kind != Kind::date ? value : Value::of_text(value.text);
    default:
      if (value.kind != Kind::text) return wrong_type(key, "text", value, "put it in quotes");
      return key.starts_with("node.gpu") ? Value::of_text(lower(trim(value.text))) : value;
  }
}

Expected<Value> value_from_option(const KeySpec& spec, std::string_view key, std::string_view text) {
  Value value = Value::of_text(std::string(text));
  if (spec.type == KeyType::variable) return conform(spec, key, std::move(value), false);
  const bool takes_list = spec.type == KeyType::texts || spec.type == KeyType::placement ||
                          spec.type == KeyType::argument || spec.type == KeyType::conditions;
  if (text.starts_with('"') || text.starts_with('\'') || (takes_list && text.starts_with('['))) {
    const auto parsed = parse_toml_value(text);
    if (!parsed && text.starts_with('[') && spec.type != KeyType::argument)
      return fail(fmt::format("{} is not a list", excerpt(text, 60)),
                  fmt::format(R"(write it like --set '{}=["a", "b"]')", key));
    value = parsed.value_or(value);
  } else if (spec.type == KeyType::scalar || spec.type == KeyType::placement) {
    value = retyped(text);
  }
  if (spec.type == KeyType::texts && value.kind == Kind::text) value = Value{Kind::list, "", {value}};
  return conform(spec, key, std::move(value), true);
}

}  // namespace shunter
