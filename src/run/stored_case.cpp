#include "run/stored_case.hpp"

#include <algorithm>

#include "bind/watch_plan.hpp"

namespace shunter {
namespace {

// Enums are stored by name, so that a run outlives an upgrade. Each list is in the order of its enum.
constexpr std::string_view kinds = "text boolean integer number list table date";
constexpr std::string_view layers = "defaults policy site job matrix variant option";

template <class Enum>
std::string_view name_in(std::string_view names, Enum value) {
  return words(names).at(static_cast<std::size_t>(value));
}

template <class Enum>
Enum value_in(std::string_view names, const Json& name) {
  const auto all = words(names);
  const auto found = std::find(all.begin(), all.end(), name.text());
  return static_cast<Enum>(found == all.end() ? 0 : found - all.begin());
}

std::optional<double> number_of(const Json& json) {
  return json.is_numeric() ? std::optional(json.number()) : std::nullopt;
}

Json value_json(const Value& value) {
  Json json = Json::object({{"kind", name_in(kinds, value.kind)}, {"text", value.text}});
  if (!value.key.empty()) json.set("key", value.key);
  Json items = Json::array();
  for (const auto& item : value.items) items.push(value_json(item));
  if (!value.items.empty()) json.set("items", std::move(items));
  return json;
}

Value value_of(const Json& json) {
  Value value{value_in<Value::Kind>(kinds, json["kind"]), json["text"].text(), {}, 0, json["key"].text()};
  for (const auto& item : json["items"].items()) value.items.push_back(value_of(item));
  return value;
}

Json patterns_json(const std::vector<Pattern>& patterns) {
  Json sources = Json::array();
  for (const auto& pattern : patterns) sources.push(pattern.source());
  return sources;
}

Expected<std::vector<Pattern>> patterns_of(const Json& sources) {
  std::vector<Pattern> patterns;
  for (const auto& source : sources.items()) {
    SHUNTER_TRY(Pattern pattern, Pattern::compile(source.text()));
    patterns.push_back(std::move(pattern));
  }
  return patterns;
}

Json criteria_json(const Criteria& criteria) {
  Json metrics = Json::array();
  for (const auto& metric : criteria.metrics) {
    metrics.push(Json::object({{"name", metric.name},
                               {"pattern", metric.pattern.source()},
                               {"unit", metric.unit},
                               {"skip", metric.skip},
                               {"reduce", name_in(reduce_names, metric.reduce)},
                               {"higher_is_better", metric.higher_is_better},
                               {"reference", metric.reference},
                               {"tolerance", metric.tolerance},
                               {"min", metric.min},
                               {"max", metric.max},
                               {"follows_history", metric.follows_history},
                               {"scale", metric.scale}}));
  }
  return Json::object(
      {{"expect", patterns_json(criteria.expect)}, {"forbid", patterns_json(criteria.forbid)}, {"metrics", metrics}});
}

Expected<Criteria> criteria_of(const Json& json) {
  for (const auto* list : {"expect", "forbid", "metrics"}) {
    if (json[list].kind() != Json::Kind::array) return fail("it does not say how the run is to be judged");
  }
  Criteria criteria;
  SHUNTER_TRY(criteria.expect, patterns_of(json["expect"]));
  SHUNTER_TRY(criteria.forbid, patterns_of(json["forbid"]));
  for (const auto& metric : json["metrics"].items()) {
    if (!is_one_of(metric["reduce"].text(), reduce_names)) return fail("it does not say how a metric is to be reduced");
    SHUNTER_TRY(Pattern pattern, Pattern::compile(metric["pattern"].text()));
    criteria.metrics.push_back({metric["name"].text(), std::move(pattern), metric["unit"].text(),
                                static_cast<std::size_t>(metric["skip"].integer()),
                                value_in<Reduce>(reduce_names, metric["reduce"]), metric["higher_is_better"].is_true(),
                                number_of(metric["reference"]), metric["tolerance"].number(), number_of(metric["min"]),
                                number_of(metric["max"]), metric["follows_history"].is_true(),
                                number_of(metric["scale"]).value_or(1)});
  }
  return criteria;
}

}  // namespace

Expected<void> store_case(const RunFolder& folder, const StoredCase& stored) {
  const Case& resolved = stored.resolved;
  Json settings = Json::object();
  for (const auto& [key, setting] : resolved.settings.all()) {
    settings.set(key, Json::object({{"value", value_json(setting.value)},
                                    {"layer", name_in(layers, setting.layer)},
                                    {"origin", setting.origin},
                                    {"because", setting.because},
                                    {"position", setting.position},
                                    {"replaced", setting.replaced}}));
  }
  Json signatures = Json::array();
  for (const auto& file : stored.signatures) signatures.push(Strings{file.name, file.text});
  Strings secrets;
  for (const auto& secret : resolved.secrets) secrets.push_back(secret.first);
  return write_file(folder.stored_case(), Json::object({{"format", result_format},
                                                        {"name", resolved.name},
                                                        {"job_file", absolute_path(resolved.job_file)},
                                                        {"created", stored.created},
                                                        {"nodes", resolved.nodes},
                                                        {"ranks_per_node", resolved.ranks_per_node},
                                                        {"time_limit", resolved.time_limit},
                                                        {"launcher", resolved.launcher},
                                                        {"warnings", resolved.warnings},
                                                        {"notices", resolved.notices},
                                                        {"notes", stored.notes},
                                                        {"image_path", stored.image_path},
                                                        {"secrets", secrets},
                                                        {"criteria", criteria_json(resolved.criteria)},
                                                        {"signatures", signatures},
                                                        {"settings", settings}})
                                              .line());
}

Expected<StoredCase> load_case(const RunFolder& folder) {
  SHUNTER_TRY(const Json json, read_json_file(folder.stored_case()));
  if (json["format"].integer() != result_format)
    return fail("it is not in a format that this shunter knows", "use the shunter that started the run",
                folder.stored_case());
  auto criteria = criteria_of(json["criteria"]);
  if (!criteria) return fail(criteria.error().message, "judge its log with 'shunter judge'", folder.stored_case());
  StoredCase stored{{}, {}, texts_of(json["notes"]), json["created"].integer(), json["image_path"].text()};
  Case& resolved = stored.resolved;
  resolved.name = json["name"].text();
  resolved.job_file = json["job_file"].text();
  resolved.nodes = static_cast<int>(json["nodes"].integer());
  resolved.ranks_per_node = static_cast<int>(json["ranks_per_node"].integer());
  resolved.time_limit = number_of(json["time_limit"]);
  resolved.launcher = json["launcher"].text();
  resolved.warnings = texts_of(json["warnings"]);
  resolved.notices = texts_of(json["notices"]);
  resolved.criteria = std::move(*criteria);
  for (const auto& name : json["secrets"].items()) resolved.secrets[name.text()] = "";
  stored.knows_secrets = resolved.secrets.empty();
  const Json& settings = json["settings"];
  for (std::size_t i = 0; i < settings.keys().size(); ++i) {
    const Json& setting = settings.items()[i];
    resolved.settings.set(
        settings.keys()[i],
        {value_of(setting["value"]), value_in<Layer>(layers, setting["layer"]), setting["origin"].text(),
         setting["because"].text(), static_cast<int>(setting["position"].integer()), setting["replaced"].text()});
  }
  for (const auto& file : json["signatures"].items()) {
    if (file.items().size() == 2) stored.signatures.push_back({file.items()[0].text(), file.items()[1].text()});
  }
  return stored;
}

}  // namespace shunter
