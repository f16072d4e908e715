#include <set>

#include "report/digest.hpp"

namespace shunter {

Json bencher_json(const std::vector<RunRecord>& runs) {
  std::map<std::string, std::set<std::string>> sites;
  for (const auto& run : runs) sites[run.result.name].insert(run.site);
  Json benchmarks = Json::object();
  for (const auto& run : runs) {
    Json measures = Json::object();
    for (const auto& metric : run.result.metrics) {
      if (metric.value) measures.set(metric.name, Json::object({{"value", metric.value}}));
    }
    // A run that crashed measured only a part of the work.
    if (measures.keys().empty() || run.result.exit_code.value_or(0) != 0) continue;
    const std::string& name = run.result.name;
    benchmarks.set(sites[name].size() > 1 ? fmt::format("{} on {}", name, run.site) : name, std::move(measures));
  }
  return benchmarks;
}

}  // namespace shunter
