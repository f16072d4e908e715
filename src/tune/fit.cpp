#include "tune/fit.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/statistics.hpp"

namespace shunter {
namespace {

/// A measurement stands for sizes up to this factor away, when there is none nearer.
constexpr double reach = 2;

/// A rule goes beyond the measured sizes only to take in a recorded one as close as this.
constexpr double close_factor = 1.125;

struct Entrant {
  CurveSetting setting;
  double us;
  SizeVerdict verdict;
};

double distance(std::uint64_t a, std::uint64_t b) {
  return static_cast<double>(std::max(a, b)) / static_cast<double>(std::max<std::uint64_t>(std::min(a, b), 1));
}

std::vector<ComparedSize> common_sizes(const Curve& baseline, const Curve& candidate) {
  std::vector<ComparedSize> sizes;
  for (const auto& [bytes, times] : candidate) {
    if (const auto found = baseline.find(bytes); found != baseline.end())
      sizes.push_back({bytes, &found->second, &times});
  }
  return sizes;
}

/// The shapes that have a default and something to compare with it.
std::vector<FittedShape> comparable_shapes(const SweepCurves& curves, Strings& warnings) {
  std::vector<FittedShape> shapes;
  for (const auto& [shape, settings] : curves.shapes()) {
    FittedShape fitted{shape, settings};
    const auto general = curves.shapes().find({shape.collective, shape.nodes, shape.ranks});
    if (general != curves.shapes().end() && general->second.contains({}))
      fitted.curves.try_emplace({}, general->second.at({}));
    if (!fitted.curves.contains({})) {
      warnings.push_back(shape.text() + ": no default was measured, so it gets no rule");
      continue;
    }
    const Curve& baseline = fitted.curves.at({});
    std::erase_if(fitted.curves, [&](const auto& entry) {
      if (!common_sizes(baseline, entry.second).empty()) return false;
      warnings.push_back(
          fmt::format("{}: {} shares no size with the default", fitted.shape.text(), entry.first.text()));
      return true;
    });
    if (fitted.curves.size() > 1) {
      shapes.push_back(std::move(fitted));
    } else {
      warnings.push_back(shape.text() + ": there is nothing to compare with the default");
    }
  }
  return shapes;
}

/// The fastest winner, but the choice of the size before if that is as fast within the noise.
void choose(FittedSize& size, std::vector<Entrant> entrants, const FittedSize* before, double min_gain) {
  if (entrants.empty()) {
    size.why_not = "only the default";
    return;
  }
  const auto can_be_rule = [](const Entrant& each) { return each.verdict.wins && each.setting.is_definite(); };
  std::stable_sort(entrants.begin(), entrants.end(), [](const auto& a, const auto& b) { return a.us < b.us; });
  const auto fastest = std::find_if(entrants.begin(), entrants.end(), can_be_rule);
  size.has_rule = fastest != entrants.end();
  const Entrant* chosen = size.has_rule ? &*fastest : &entrants.front();
  for (const auto& each : entrants) {
    if (!can_be_rule(each) || before == nullptr || !before->has_rule || each.setting != before->best) continue;
    if (std::log(each.us / fastest->us) < std::min(3 * fastest->verdict.standard_error, min_gain)) chosen = &each;
  }
  size.best = chosen->setting;
  size.best_us = chosen->us;
  if (size.has_rule) return;
  size.why_not = size.gain() <= 0         ? "no faster"
                 : size.gain() < min_gain ? "too small"
                 : chosen->verdict.wins   ? "pair unknown"
                                          : "within noise";
}

void decide_sizes(FittedShape& fitted, std::size_t comparisons, double min_gain, Strings& warnings) {
  const Curve& baseline = fitted.curves.at({});
  std::map<std::uint64_t, std::vector<Entrant>> entrants;
  bool has_lone_run = false;
  for (const auto& [setting, curve] : fitted.curves) {
    if (setting.is_default()) continue;
    const auto sizes = common_sizes(baseline, curve);
    const auto verdicts = find_wins(sizes, comparisons, min_gain);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      entrants[sizes[i].bytes].push_back({setting, median(sizes[i].candidate->us), verdicts[i]});
      has_lone_run = has_lone_run || sizes[i].candidate->us.size() == 1 || sizes[i].baseline->us.size() == 1;
    }
  }
  std::set<std::string> indefinite;
  for (const auto& [bytes, times] : baseline) {
    FittedSize size{bytes, median(times.us)};
    choose(size, entrants[bytes], fitted.sizes.empty() ? nullptr : &fitted.sizes.back(), min_gain);
    if (size.why_not == "pair unknown") indefinite.insert(size.best->text());
    fitted.sizes.push_back(std::move(size));
  }
  const std::string name = fitted.shape.text();
  if (has_lone_run)
    warnings.push_back(name +
                       ": with a single run only large gains at several sizes count; repeat each sweep five times");
  for (const auto& setting : indefinite) {
    warnings.push_back(
        fmt::format("{}: {} wins, but a rule needs both names; measure again with NCCL_ALGO and NCCL_PROTO both set",
                    name, setting));
  }
}

bool applies_to(const CurveShape& shape, const RecordedRequest& request) {
  const TunerRule conditions{
      .nodes = shape.nodes, .ranks = shape.ranks, .pipe_ops = shape.pipe_ops, .reg_buff = shape.reg_buff};
  return request.collective == nccl::collective_names[shape.collective] &&
         conditions.fits_shape(request.nodes, request.ranks) &&
         conditions.fits_call(request.pipe_ops, request.reg_buff > 0 ? 1 : 0);
}

/// The last size that goes with `smaller`: half way to `larger` on a logarithmic scale.
std::uint64_t midpoint(std::uint64_t smaller, std::uint64_t larger) {
  const auto middle = std::sqrt(static_cast<long double>(smaller) * static_cast<long double>(larger));
  return std::clamp(static_cast<std::uint64_t>(middle), smaller, larger - 1);
}

void add_rules(const FittedShape& fitted, const std::vector<RecordedRequest>& requests, std::vector<TunerRule>& rules) {
  const auto& sizes = fitted.sizes;
  const CurveShape& shape = fitted.shape;
  for (std::size_t first = 0, last = 0; first < sizes.size(); first = ++last) {
    if (!sizes[first].has_rule) continue;
    const auto has_next = [&](std::size_t i) {
      return i + 1 < sizes.size() && are_neighbours(sizes[i].bytes, sizes[i + 1].bytes);
    };
    while (has_next(last) && sizes[last + 1].has_rule && sizes[last + 1].best == sizes[first].best) ++last;
    const bool is_open_below = first == 0 || !has_next(first - 1);
    std::uint64_t least = is_open_below ? sizes[first].bytes : midpoint(sizes[first - 1].bytes, sizes[first].bytes) + 1;
    std::uint64_t most = has_next(last) ? midpoint(sizes[last].bytes, sizes[last + 1].bytes) : sizes[last].bytes;
    for (const auto& request : requests) {
      if (!applies_to(shape, request)) continue;
      if (is_open_below && distance(request.bytes, sizes[first].bytes) <= close_factor)
        least = std::min(least, request.bytes);
      if (!has_next(last) && distance(request.bytes, sizes[last].bytes) <= close_factor)
        most = std::max(most, request.bytes);
    }
    const int cell = std::countr_zero(sizes[first].best->pairs);
    rules.push_back({least, most, shape.collective, cell / nccl::protocols, cell % nccl::protocols,
                     sizes[first].best->channels, shape.nodes, shape.ranks, shape.pipe_ops, shape.reg_buff});
  }
}

FittedSize& nearest_size(std::vector<FittedSize>& sizes, std::uint64_t bytes) {
  const auto above =
      std::partition_point(sizes.begin(), sizes.end() - 1, [&](const FittedSize& size) { return size.bytes < bytes; });
  return above != sizes.begin() && distance(above[-1].bytes, bytes) <= distance(above->bytes, bytes) ? above[-1]
                                                                                                     : *above;
}

/// Each recorded call counts with the times of the nearest measured size.
void weigh(TunerFit& fit, const std::vector<RecordedRequest>& requests) {
  double traffic = 0;
  double measured = 0;
  double time = 0;
  double saved = 0;
  for (const auto& request : requests) {
    traffic += request.traffic();
    const auto fitted = std::find_if(fit.shapes.begin(), fit.shapes.end(),
                                     [&](const auto& each) { return applies_to(each.shape, request); });
    if (fitted == fit.shapes.end()) continue;
    FittedSize& size = nearest_size(fitted->sizes, request.bytes);
    if (distance(size.bytes, request.bytes) > reach) continue;
    const bool is_covered = std::any_of(fit.rules.begin(), fit.rules.end(), [&](const TunerRule& rule) {
      return rule.fits_size(request.bytes) &&
             CurveShape{rule.collective, rule.nodes, rule.ranks, rule.pipe_ops, rule.reg_buff} == fitted->shape;
    });
    const double own_time = static_cast<double>(request.calls) * size.default_us;
    size.calls += request.calls;
    measured += request.traffic();
    time += own_time;
    if (is_covered && size.has_rule) saved += own_time * size.gain();
  }
  if (time > 0) fit.weighted_gain = saved / time;
  if (traffic > 0) fit.measured_traffic = measured / traffic;
  if (time == 0 && !requests.empty())
    fit.warnings.emplace_back("none of the recorded requests has a size and shape that was measured");
}

}  // namespace

TunerFit fit_table(const SweepCurves& curves, double min_gain, const std::vector<RecordedRequest>& requests) {
  TunerFit fit;
  fit.min_gain = min_gain;
  fit.warnings = curves.warnings();
  fit.shapes = comparable_shapes(curves, fit.warnings);
  std::size_t comparisons = 0;
  for (const auto& fitted : fit.shapes) {
    for (const auto& [setting, curve] : fitted.curves) comparisons += setting.is_default() ? 0 : curve.size();
  }
  for (auto& fitted : fit.shapes) {
    decide_sizes(fitted, comparisons, min_gain, fit.warnings);
    add_rules(fitted, requests, fit.rules);
  }
  weigh(fit, requests);
  return fit;
}

std::string table_text(const TunerFit& fit) {
  std::string text = fmt::format(
      "# Written by shunter tune fit. Each rule saved at least {}% of the default's time, beyond the noise.\n"
      "# collective,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks\n",
      format_number(100 * fit.min_gain));
  if (fit.rules.empty()) text += "# No known pair of algorithm and protocol beat the default.\n";
  for (const auto& rule : fit.rules) text.append(rule_text(rule)).append("\n");
  return text;
}

}  // namespace shunter
