#include "judge/result.hpp"

namespace shunter {

std::string_view name_of(Verdict verdict) {
  return verdict == Verdict::pass ? "pass" : verdict == Verdict::fail ? "fail" : "skip";
}

Json to_json(const Result& result) {
  Json metrics = Json::object();
  for (const auto& metric : result.metrics) {
    metrics.set(metric.name, Json::object({{"value", metric.value},
                                           {"unit", metric.unit},
                                           {"samples", metric.samples},
                                           {"reference", metric.reference},
                                           {"min", metric.lowest_allowed},
                                           {"max", metric.highest_allowed}}));
  }
  return Json::object({{"name", result.name},
                       {"verdict", name_of(result.verdict)},
                       {"reasons", result.reasons},
                       {"exit_code", result.exit_code},
                       {"dir", result.dir},
                       {"metrics", metrics},
                       {"notes", result.notes},
                       {"cause", result.cause}});
}

Result result_from_json(const Json& json) {
  const auto number = [](const Json& value) {
    return value.is_numeric() ? std::optional(value.number()) : std::nullopt;
  };
  const std::string& verdict = json["verdict"].text();
  Result result{json["name"].text(), verdict == "pass"   ? Verdict::pass
                                     : verdict == "skip" ? Verdict::skip
                                                         : Verdict::fail};
  for (const auto& reason : json["reasons"].items()) result.reasons.push_back(reason.text());
  for (const auto& note : json["notes"].items()) result.notes.push_back(note.text());
  if (json["exit_code"].is_numeric()) result.exit_code = static_cast<int>(json["exit_code"].integer());
  if (!json["dir"].is_null()) result.dir = json["dir"].text();
  for (const auto& name : json["metrics"].keys()) {
    const Json& metric = json["metrics"][name];
    result.metrics.push_back({name, number(metric["value"]), metric["unit"].text(),
                              static_cast<std::size_t>(metric["samples"].integer()), number(metric["reference"]),
                              number(metric["min"]), number(metric["max"])});
  }
  result.cause = json["cause"];
  return result;
}

Json to_json(const std::vector<Result>& results, bool passed) {
  Json cases = Json::array();
  for (const auto& result : results) cases.push(to_json(result));
  return Json::object(
      {{"format", result_format}, {"verdict", name_of(passed ? Verdict::pass : Verdict::fail)}, {"cases", cases}});
}

}  // namespace shunter
