#include "judge/series.hpp"

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"

namespace shunter {
namespace {

std::string with_unit(double value, const Metric& metric) {
  return format_number(value) + (metric.unit.empty() ? "" : " ") + metric.unit;
}

/// The worst value that the reference allows.
double reference_bound(const Metric& metric) {
  const double margin = std::abs(*metric.reference) * metric.tolerance;
  return metric.higher_is_better ? *metric.reference - margin : *metric.reference + margin;
}

void check_bounds(const Metric& metric, double value, Strings& reasons) {
  // Bounds are inclusive, also where 5% of the reference has no exact binary form.
  const auto below = [](double a, double b) { return a < b - 1e-12 * std::abs(b); };
  const std::string fact = fmt::format("{} is {}", metric.name, with_unit(value, metric));
  if (metric.reference) {
    const double bound = reference_bound(metric);
    if (metric.higher_is_better ? below(value, bound) : below(bound, value)) {
      reasons.push_back(fmt::format("{}, worse than the reference {} allows (at {} {}, with a tolerance of {}%)", fact,
                                    format_number(*metric.reference), metric.higher_is_better ? "least" : "most",
                                    format_number(bound), format_number(100 * metric.tolerance)));
    }
  }
  if (metric.min && below(value, *metric.min))
    reasons.push_back(fmt::format("{}, below the minimum of {}", fact, format_number(*metric.min)));
  if (metric.max && below(*metric.max, value))
    reasons.push_back(fmt::format("{}, above the maximum of {}", fact, format_number(*metric.max)));
}

std::string_view fault_of(std::string_view sample) {
  if (parse_double(sample)) return "is not a finite number";
  const bool has_inner_comma = !sample.ends_with(',') && parse_double(replace_all(sample, ",", ""));
  return has_inner_comma ? "has a decimal comma or grouped digits; run the program with LC_NUMERIC=C"
                         : "is not a number";
}

}  // namespace

void Series::add(std::string_view text, const std::string& log, std::size_t line) {
  auto value = parse_double(trim(text));
  if (value) *value *= metric_.scale;
  const bool is_warm_up = seen_++ < metric_.skip;
  if (!value || !std::isfinite(*value)) {
    if (bad_++ == 0)
      first_bad_ = fmt::format("is '{}' at {}:{}, which {}", excerpt(text, 40), log, line, fault_of(trim(text)));
    return;
  }
  latest_ = value;
  if (is_warm_up) return;
  min_ = kept_ == 0 ? *value : std::min(min_, *value);
  max_ = kept_ == 0 ? *value : std::max(max_, *value);
  sum_ += *value;
  ++kept_;
  if (metric_.reduce == Reduce::median) values_.push_back(*value);
}

void Series::doubt(std::string_view text, std::string_view whole, const std::string& log, std::size_t line) {
  if (!first_doubt_.empty()) return;
  first_doubt_ =
      fmt::format(R"({} is {} at {}:{}, which has {}; if that is one number, capture it with (\S+))", metric_.name,
                  text.empty() ? "not read" : "read as " + excerpt(text, 40), log, line, excerpt(whole, 40));
}

double Series::reduce() {
  switch (metric_.reduce) {
    case Reduce::mean: return static_cast<double>(sum_ / static_cast<long double>(kept_));
    case Reduce::min: return min_;
    case Reduce::max: return max_;
    case Reduce::last: return latest_.value_or(0);
    case Reduce::sum: return static_cast<double>(sum_);
    case Reduce::median: break;
  }
  return median(std::move(values_));
}

void Series::judge(Result& result) {
  Strings& reasons = result.reasons;
  Measurement measured{metric_.name,      {},          metric_.unit, seen_ - std::min(seen_, metric_.skip),
                       metric_.reference, metric_.min, metric_.max};
  if (metric_.reference) {
    const double bound = reference_bound(metric_);
    if (metric_.higher_is_better) {
      measured.lowest_allowed = std::max(bound, metric_.min.value_or(bound));
    } else {
      measured.highest_allowed = std::min(bound, metric_.max.value_or(bound));
    }
  }
  if (bad_ > 0) {
    reasons.push_back(fmt::format("{} {} ({} of {})", metric_.name, first_bad_, bad_, counted(seen_, "sample")));
  } else if (seen_ == 0) {
    reasons.push_back(fmt::format("{} is missing: no line matches '{}'", metric_.name, metric_.pattern.source()));
  } else if (kept_ == 0) {
    reasons.push_back(fmt::format("{} is missing: it has {}, and skip = {} leaves none", metric_.name,
                                  counted(seen_, "sample"), metric_.skip));
  } else if (const double value = reduce(); !std::isfinite(value)) {
    reasons.push_back(fmt::format("the sum of {} is not finite", metric_.name));
  } else {
    measured.value = value;
    check_bounds(metric_, value, reasons);
  }
  if (!first_doubt_.empty()) result.notes.push_back(first_doubt_);
  result.metrics.push_back(std::move(measured));
}

}  // namespace shunter
