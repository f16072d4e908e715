#pragma once

#include <deque>

#include "judge/criteria.hpp"
#include "judge/result.hpp"

namespace shunter {

/// The samples of one metric. Only a median needs them all kept.
class Series {
 public:
  explicit Series(Metric metric) : metric_(std::move(metric)) {}

  [[nodiscard]] const Metric& metric() const { return metric_; }
  [[nodiscard]] std::optional<double> latest() const { return latest_; }

  /// `log` and `line` say where the text was found.
  void add(std::string_view text, const std::string& log, std::size_t line);

  /// Adds to `reasons` whatever is wrong with the metric.
  Measurement judge(Strings& reasons);

 private:
  double reduce();

  Metric metric_;
  std::size_t seen_ = 0;
  std::size_t kept_ = 0;
  std::size_t bad_ = 0;
  std::string first_bad_;
  std::optional<double> latest_;
  long double sum_ = 0;
  double min_ = 0;
  double max_ = 0;
  std::deque<double> values_;
};

}  // namespace shunter
