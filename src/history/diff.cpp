#include "history/diff.hpp"

#include <array>
#include <tuple>

namespace shunter {
namespace {

constexpr std::array<std::string_view, 4> sections{"run", "versions", "settings", "placement"};

/// Everything about a run that may explain its result, in the order in which it is shown.
using FactKey = std::tuple<std::size_t, std::int64_t, std::string>;
using RecordedFacts = std::map<FactKey, Json>;

Json device_names(const Json& devices) {
  Strings names;
  for (const auto& device : devices.items())
    names.push_back(device[device["name"].text().empty() ? "pci" : "name"].text());
  return names.empty() ? Json() : Json(join(names, ","));
}

Expected<RecordedFacts> facts_of(const RunRecord& run) {
  SHUNTER_TRY(const Json document, read_result_document(run.dir()));
  RecordedFacts facts{{{0, 0, "case"}, run.result.name},
                      {{0, 1, "site"}, run.site},
                      {{0, 2, "nodes"}, join(run.nodes, ",")},
                      {{0, 3, "job file"}, document["job_file"]},
                      {{1, 0, "shunter"}, document["shunter"]}};
  for (const auto& name : document["versions"].keys()) facts[{1, 0, name}] = document["versions"][name];
  const Json& settings = document["settings"];
  for (std::size_t i = 0; i < settings.keys().size(); ++i)
    facts[{2, 0, settings.keys()[i]}] = settings.items()[i]["value"];
  const Json ranks = read_recorded_ranks(run.dir());
  for (const auto& rank : ranks.items()) {
    const std::int64_t number = rank["rank"].integer();
    const auto add = [&](std::string_view name, Json value) {
      facts[{3, number, fmt::format("rank {} {}", number, name)}] = std::move(value);
    };
    for (const auto* name : {"cpus", "mems", "mem_policy"}) add(name, rank[name]);
    for (const auto* name : {"gpus", "nics"}) add(name, device_names(rank[name]));
    for (const auto& name : rank["env"].keys()) add(name, rank["env"][name]);
  }
  return facts;
}

}  // namespace

Expected<RunDiff> diff_runs(const std::string& dir_a, const std::string& dir_b) {
  RunDiff diff;
  SHUNTER_TRY(diff.a, read_record(dir_a));
  SHUNTER_TRY(diff.b, read_record(dir_b));
  SHUNTER_TRY(RecordedFacts a, facts_of(diff.a));
  SHUNTER_TRY(RecordedFacts b, facts_of(diff.b));
  for (const auto& fact : b) a.try_emplace(fact.first);
  for (const auto& [key, value] : a) {
    if (value != b[key])
      diff.differences.push_back({std::string(sections.at(std::get<0>(key))), std::get<2>(key), value, b[key]});
  }
  return diff;
}

Json compared_metrics(const RunDiff& diff) {
  Json metrics = Json::object();
  for (const auto* run : {&diff.a, &diff.b}) {
    for (const auto& metric : run->result.metrics) {
      const auto in = [&](const RunRecord& record) {
        const Measurement* found = record.metric(metric.name);
        return found != nullptr ? *found : Measurement{};
      };
      const Measurement a = in(diff.a);
      const Measurement b = in(diff.b);
      const Json ratio = a.value && b.value && *a.value > 0 && a.unit == b.unit ? Json(*b.value / *a.value) : Json();
      metrics.set(metric.name, Json::object({{"a", a.value}, {"b", b.value}, {"unit", metric.unit}, {"ratio", ratio}}));
    }
  }
  return metrics;
}

Json to_json(const RunDiff& diff) {
  Json differences = Json::array();
  for (const auto& each : diff.differences)
    differences.push(Json::object({{"section", each.section}, {"key", each.key}, {"a", each.a}, {"b", each.b}}));
  return Json::object({{"format", result_format},
                       {"a", to_json(diff.a)},
                       {"b", to_json(diff.b)},
                       {"metrics", compared_metrics(diff)},
                       {"differences", differences}});
}

}  // namespace shunter
