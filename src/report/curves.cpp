#include "report/curves.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "bind/watch_plan.hpp"
#include "history/run_folder.hpp"
#include "judge/log_line.hpp"
#include "judge/pattern.hpp"

namespace shunter {
namespace {

void merge(SampleCurve::Bucket& into, const SampleCurve::Bucket& next) {
  into.count += next.count;
  const double weight = static_cast<double>(next.count) / static_cast<double>(into.count);
  into.mean = into.mean * (1 - weight) + next.mean * weight;
  into.low = std::min(into.low, next.low);
  into.high = std::max(into.high, next.high);
}

struct Wanted {
  Pattern pattern;
  double scale;
  SampleCurve* curve;
};

void scan(std::string_view line, const std::vector<Wanted>& wanted) {
  std::string plain;
  if (contains(line, "\x1b")) line = plain = without_colour(line);
  for (const auto& [pattern, scale, curve] : wanted) {
    if (!pattern.may_match(line)) continue;
    const std::string text = valid_utf8(without_prefixes(line));
    for (std::size_t from = 0; from <= text.size();) {
      const auto match = pattern.find(text, from);
      if (!match) break;
      if (const double value = scale * parse_double(trim(match->value)).value_or(NAN); std::isfinite(value))
        curve->add(value);
      from = std::max(match->end, match->begin + 1);
    }
  }
}

}  // namespace

void SampleCurve::add(double value) {
  constexpr std::size_t most_buckets = 400;
  if (buckets.size() == most_buckets && buckets.back().count == width) {
    for (std::size_t i = 0; i < most_buckets / 2; ++i) {
      buckets[i] = buckets[2 * i];
      merge(buckets[i], buckets[2 * i + 1]);
    }
    buckets.resize(most_buckets / 2);
    width *= 2;
  }
  const Bucket one{value, value, value, 1};
  if (buckets.empty() || buckets.back().count == width) {
    buckets.push_back(one);
  } else {
    merge(buckets.back(), one);
  }
}

std::map<std::string, SampleCurve> read_curves(const RunRecord& run) {
  constexpr std::size_t chunk = 1 << 20;
  std::map<std::string, SampleCurve> curves;
  const auto document = read_result_document(run.dir());
  const auto log = open_to_read(RunFolder(run.dir()).log());
  if (!document || !log) return curves;
  std::vector<Wanted> wanted;
  for (const auto& metric : run.result.metrics) {
    const auto setting = [&](std::string_view name) {
      return (*document)["settings"][fmt::format("metrics.{}.{}", metric.name, name)]["value"];
    };
    const auto pattern = Pattern::compile(replace_all(setting("pattern").text(), "$${", "${"));
    if (!pattern || !pattern->has_group()) continue;
    wanted.push_back({*pattern, setting("scale").is_numeric() ? setting("scale").number() : 1, &curves[metric.name]});
    curves[metric.name].warm_up = static_cast<std::size_t>(std::max<std::int64_t>(setting("skip").integer(), 0));
  }
  std::string pending;
  for (bool has_ended = wanted.empty(); !has_ended;) {
    has_ended = read_some(log->get(), pending, chunk) <= 0;
    std::replace(pending.begin(), pending.end(), '\r', '\n');
    const std::size_t whole = has_ended || pending.size() > 16 * chunk ? pending.size() : pending.rfind('\n') + 1;
    for (const auto line : split(std::string_view(pending).substr(0, whole), '\n')) scan(line, wanted);
    pending.erase(0, whole);
  }
  return curves;
}

Strings last_log_lines(const RunRecord& run) {
  constexpr long window = 1 << 14;
  constexpr std::size_t most = 12;
  const Json outcome = read_json_file(RunFolder(run.dir()).outcome()).value_or(Json());
  if (const Json& is_free = outcome["log_free_of_secrets"]; !is_free.is_null() && !is_free.is_true()) return {};
  const auto log = open_to_read(RunFolder(run.dir()).log());
  if (!log) return {};
  lseek(log->get(), -window, SEEK_END);  // a shorter log is read from its start
  std::string text;
  read_some(log->get(), text, window);
  Strings lines;
  for (const auto line : split(text, '\n')) {
    if (!trim(line).empty()) lines.push_back(excerpt(without_colour(trim(line)), 300));
  }
  lines.erase(lines.begin(), lines.end() - static_cast<long>(std::min(lines.size(), most)));
  return lines;
}

}  // namespace shunter
