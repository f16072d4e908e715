#pragma once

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

  /// Notes that the pattern took only `text`, or nothing, from what looks like a longer number, `whole`.
  void doubt(std::string_view text, std::string_view whole, const std::string& log, std::size_t line);

  /// Adds the measurement to the result, and whatever is wrong with it. It uses the samples up.
  void judge(Result& result);

 private:
  double reduce();

  Metric metric_;
  std::size_t seen_ = 0;
  std::size_t kept_ = 0;
  std::size_t bad_ = 0;
  std::string first_bad_;
  std::string first_doubt_;
  std::optional<double> latest_;
  long double sum_ = 0;
  double min_ = 0;
  double max_ = 0;
  std::vector<double> values_;
};

}  // namespace shunter
