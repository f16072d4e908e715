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

Json to_json(const std::vector<Result>& results, bool passed) {
  Json cases = Json::array();
  for (const auto& result : results) cases.push(to_json(result));
  return Json::object(
      {{"format", result_format}, {"verdict", name_of(passed ? Verdict::pass : Verdict::fail)}, {"cases", cases}});
}

}  // namespace shunter
