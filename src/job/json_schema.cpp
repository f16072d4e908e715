#include "job/json_schema.hpp"

#include <algorithm>

#include "job/schema.hpp"
#include "place/options.hpp"
#include "rules/rule_keys.hpp"

namespace shunter {
namespace {

Json parsed(std::string_view text) { return Json::parse(text).value(); }
Json refer_to(std::string_view name) { return Json::object({{"$ref", fmt::format("#/definitions/{}", name)}}); }
Json of_type(Json type) { return Json::object({{"type", std::move(type)}}); }
Json list_of(Json item) { return Json::object({{"type", "array"}, {"items", std::move(item)}}); }
Json text_like(std::string_view pattern) { return Json::object({{"type", "string"}, {"pattern", pattern}}); }
Json at_least(const char* type, int least) { return Json::object({{"type", type}, {"minimum", least}}); }

Json any_of(const std::vector<Json>& forms) {
  Json listed = Json::array();
  for (const auto& form : forms) listed.push(form);
  return Json::object({{"anyOf", listed}});
}

/// The enum is what an editor offers, and the pattern lets any letter case pass.
std::vector<Json> choice_forms(const Strings& choices) {
  std::string pattern;
  for (const char c : join(choices, "|"))
    pattern += c >= 'a' && c <= 'z' ? fmt::format("[{}{}]", c, static_cast<char>(c - 'a' + 'A')) : std::string(1, c);
  return {Json::object({{"enum", choices}}), text_like(fmt::format(R"(^\s*({})\s*$)", pattern))};
}

/// Asks the option itself which of the words in its help it takes, and whether it takes numbers.
std::vector<Json> placement_forms(const PlacementOption& option) {
  const auto takes = [&](std::string_view value) {
    Placement scratch;
    return option.set(scratch, value).has_value();
  };
  Strings choices;
  const std::string help = replace_all(option.help, ",", " ");
  for (const auto word : words(help)) {
    if (!is_digit(word.front()) && takes(word)) choices.emplace_back(word);
  }
  std::vector<Json> forms = choices.empty() ? std::vector<Json>{} : choice_forms(choices);
  if (takes("1")) forms.insert(forms.end(), {at_least("integer", takes("0") ? 0 : 1), text_like(R"(^\s*[0-9])")});
  if (takes("0,1")) forms.push_back(list_of(of_type(Strings{"integer", "string"})));
  if (takes("on")) forms.push_back(of_type("boolean"));
  return forms;
}

Json value_schema(const KeySpec& spec) {
  const Json scalar = of_type(Strings{"string", "number", "boolean"});
  const auto or_name = [](std::vector<Json> forms) {
    forms.push_back(text_like(R"(\$\{)"));
    return any_of(forms);
  };
  const auto choices = words(spec.choices);
  switch (spec.type) {
    case KeyType::text: break;
    case KeyType::texts: return list_of(of_type("string"));
    case KeyType::conditions: return any_of({of_type("string"), list_of(of_type("string"))});
    case KeyType::scalar:
    case KeyType::variable: return of_type(scalar["type"]);
    case KeyType::argument: return any_of({scalar, list_of(scalar)});
    case KeyType::choice: return or_name(choice_forms({choices.begin(), choices.end()}));
    case KeyType::count: return or_name({at_least("integer", 1)});
    case KeyType::natural: return or_name({at_least("integer", 0)});
    case KeyType::number: return or_name({of_type("number")});
    case KeyType::fraction: return or_name({at_least("number", 0)});
    case KeyType::flag: return or_name({of_type("boolean")});
    case KeyType::reference: return or_name({of_type("number"), any_of(choice_forms({"history"}))});
    case KeyType::duration: return or_name({text_like(R"(^\s*(([0-9.]+\s*[A-Za-z]+\s*)+|[0-9]+([-:][0-9]+)+\s*)$)")});
    case KeyType::cpu_list: return or_name(placement_forms(*find_placement_option("priority-cpus")));
    case KeyType::placement:
      return or_name(placement_forms(
          *find_placement_option(replace_all(spec.pattern.substr(spec.pattern.find('.') + 1), "_", "-"))));
  }
  return of_type("string");
}

Json value_schema(RuleKey::Form form) {
  switch (form) {
    case RuleKey::Form::text: break;
    case RuleKey::Form::keys: return list_of(of_type("string"));
    case RuleKey::Form::flag: return of_type("boolean");
    case RuleKey::Form::table: return Json::object({{"type", "object"}, {"minProperties", 1}});
    case RuleKey::Form::severity: return any_of(choice_forms({"error", "warning"}));
  }
  return text_like(R"(\S)");
}

/// The keys of one kind of file, as a tree.
class KeyTree {
 public:
  explicit KeyTree(KeyHome home) {
    for (const auto& spec : job_schema()) {
      if (spec.home != home && spec.home != KeyHome::either) continue;
      specs_.emplace(spec.pattern, &spec);
      for (std::size_t end = 0; end != std::string_view::npos;) {
        end = spec.pattern.find('.', end + 1);
        const std::string path(spec.pattern.substr(0, end));
        if (!is_among(path, paths_)) paths_.push_back(path);
      }
    }
  }

  /// Each table and key, under `prefix` and its path. As axes of a matrix, keys take lists of their values.
  void define(Json& definitions, const std::string& prefix, bool as_axes) const {
    for (const auto& path : paths_) {
      std::vector<Json> forms;
      if (const auto found = specs_.find(path); found != specs_.end()) {
        forms.push_back(as_axes ? list_of(refer_to(path)) : value_schema(*found->second));
        if (as_axes) forms.back().set("minItems", 1);
      }
      if (path.ends_with("**")) {
        forms.push_back(Json::object({{"type", "object"}, {"additionalProperties", refer_to(prefix + path)}}));
      } else if (is_table_key(path)) {
        forms.push_back(table(path + ".", prefix));
      }
      definitions.set(prefix + path, forms.size() == 1 ? forms.front() : any_of(forms));
    }
  }

  /// A quoted dotted key equals the nested one, so a table lists all that is below it, at any depth.
  [[nodiscard]] Json table(const std::string& above, const std::string& prefix, Json named = Json::object(),
                           Json matched = Json::object()) const {
    for (const auto& path : paths_) {
      if (!path.starts_with(above)) continue;
      if (const std::string key = path.substr(above.size()); contains(key, "*")) {
        matched.set(pattern_of(above, key), refer_to(prefix + path));
      } else {
        named.set(key, refer_to(prefix + path));
      }
    }
    Json schema = Json::object({{"type", "object"}, {"additionalProperties", false}});
    if (!named.keys().empty()) schema.set("properties", std::move(named));
    if (!matched.keys().empty()) schema.set("patternProperties", std::move(matched));
    return schema;
  }

 private:
  /// A "*" does not match a name that stands beside it, as "prepend" does in [env].
  [[nodiscard]] std::string pattern_of(std::string above, std::string_view key) const {
    Strings parts;
    for (const auto part : split(key, '.')) {
      std::string others;
      for (const auto& path : paths_) {
        if (path.starts_with(above) && path.find_first_of(".*", above.size()) == std::string::npos)
          others += fmt::format("(?!{}$)", path.substr(above.size()));
      }
      parts.push_back(part == "**" ? ".+" : part == "*" ? others + "[^.]+" : std::string(part));
      above += fmt::format("{}.", part);
    }
    return fmt::format("^{}$", join(parts, R"(\.)"));
  }

  Strings paths_;
  std::map<std::string, const KeySpec*> specs_;
};

Json document(std::string_view title, const Json& root) {
  Json schema = Json::object({{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", title}});
  schema.merge(root);
  return schema;
}

}  // namespace

Json job_file_schema() {
  const KeyTree keys(KeyHome::job);
  Json definitions = Json::object();
  keys.define(definitions, "", false);
  keys.define(definitions, "matrix.", true);
  definitions.set("settings", keys.table("", ""));
  const Json exclusions = list_of(any_of({of_type("string"), refer_to("settings")}));
  definitions.set("matrix", keys.table("", "matrix.", Json::object({{"exclude", exclusions}})));
  definitions.set("variant", parsed(R"({
    "type": "object", "additionalProperties": false, "required": ["when"],
    "properties": {"when": {"type": "string"}, "set": {"$ref": "#/definitions/settings"},
                   "unset": {"type": "array", "items": {"type": "string"}}},
    "patternProperties": {"^set\\.": {}}})"));
  Json root =
      keys.table("", "", Json::object({{"matrix", refer_to("matrix")}, {"variant", list_of(refer_to("variant"))}}),
                 Json::object({{R"(^matrix\.)", of_type(Strings{"array", "object"})}}));
  root.set("required", Strings{"name"});
  root.set("definitions", definitions);
  return document("A shunter job", root);
}

Json site_file_schema() {
  const KeyTree keys(KeyHome::site);
  Json definitions = Json::object();
  keys.define(definitions, "", false);
  definitions.set("settings", keys.table("", ""));
  const Json partitions = parsed(R"({
    "type": "object", "patternProperties": {"^[^.]+$": {"$ref": "#/definitions/settings"}}})");
  Json root = keys.table(
      "", "",
      Json::object({{"name", of_type("string")}, {"description", of_type("string")}, {"partitions", partitions}}),
      Json::object({{R"(^partitions\.[^.]+$)", refer_to("settings")}, {R"(^partitions\.[^.]+\.)", Json::object()}}));
  root.set("definitions", definitions);
  return document("A shunter site", root);
}

Json rule_file_schema() {
  Json rule = parsed(R"json({
    "type": "object", "additionalProperties": false, "required": ["id"],
    "patternProperties": {"^(set|derive)\\.": {}},
    "if": {"required": ["disable"], "properties": {"disable": {"const": true}}},
    "else": {
      "oneOf": [{"required": ["require"]}, {"not": {"propertyNames": {"not": {"pattern": "^(set|derive)"}}}}],
      "anyOf": [{"required": ["because"]},
                {"required": ["routine"], "properties": {"routine": {"const": true}, "require": false}}]}})json");
  Json properties = Json::object();
  for (const RuleKey& key : rule_keys) properties.set(key.name, value_schema(key.form));
  rule.set("properties", std::move(properties));
  return document("A shunter rule file", Json::object({{"type", "object"},
                                                       {"additionalProperties", false},
                                                       {"properties", Json::object({{"rule", list_of(rule)}})}}));
}

}  // namespace shunter
