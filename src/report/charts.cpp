#include "report/charts.hpp"

#include <algorithm>
#include <cmath>

#include "base/duration.hpp"
#include "report/escape.hpp"
#include "run/compare_arms.hpp"

namespace shunter {
namespace {

constexpr double chart_width = 480;
constexpr double right_edge = chart_width - 14;
constexpr double top_edge = 8;

/// Maps values to pixels. It starts empty and grows to hold what it is shown.
class Scale {
 public:
  Scale(double first_pixel, double last_pixel) : first_pixel_(first_pixel), last_pixel_(last_pixel) {}

  void hold(std::optional<double> value) {
    if (!value) return;
    low_ = std::min(low_, bounded(*value));
    high_ = std::max(high_, bounded(*value));
  }

  void pad() {
    if (low_ > high_) low_ = high_ = 0;
    const double size = std::max(std::abs(low_), std::abs(high_));
    const double room = size < 1e-200 ? 1 : high_ - low_ < 1e-4 * size ? 0.01 * size : 0.1 * (high_ - low_);
    low_ -= room;
    high_ += room;
  }

  double operator()(double value) const {
    return first_pixel_ + (last_pixel_ - first_pixel_) * (std::clamp(value, low_, high_) - low_) / (high_ - low_);
  }

  /// Round values, at least `least_step` apart.
  [[nodiscard]] std::vector<double> ticks(double least_step = 0) const {
    const double rough = std::max((high_ - low_) / 6, least_step);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    std::vector<double> values;
    for (int i = 0; i <= 6; ++i) {
      if (const double value = (std::ceil(low_ / step) + i) * step; value <= high_) values.push_back(value);
    }
    return values;
  }

 private:
  static double bounded(double value) { return std::clamp(value, -1e300, 1e300); }

  double first_pixel_;
  double last_pixel_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

std::string line(double x1, double y1, double x2, double y2, std::string_view style) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, x1, y1, x2, y2);
}

std::string area(double left, double top, double right, double bottom, std::string_view style) {
  return fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)", style, left, top,
                     std::max(right - left, 0.0), std::max(bottom - top, 0.0));
}

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, xml_text(text));
}

/// A failed run is a diamond, so that colour is not the only sign.
std::string mark(double x, double y, bool has_failed, std::string_view tip) {
  return fmt::format(
      has_failed
          ? fmt::runtime(R"(<path class="failed" d="M{:.1f} {:.1f}m0 -5l5 5l-5 5l-5 -5z"><title>{}</title></path>)")
          : fmt::runtime(R"(<circle class="dot" cx="{:.1f}" cy="{:.1f}" r="3"><title>{}</title></circle>)"),
      x, y, xml_text(tip));
}

std::string picture(double height, std::string_view title, std::string_view body) {
  return fmt::format(R"(<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)", chart_width,
                     height, xml_text(title), body);
}

/// A metric's value upwards, and anything to the right.
struct Plot {
  static constexpr double left_edge = 62;
  static constexpr double bottom_edge = 128;
  static constexpr double height = 148;
  static constexpr double baseline_of_labels = height - 5;

  Scale x{left_edge, right_edge};
  Scale y{bottom_edge, top_edge};
  std::string body;

  void hold_bounds(const Measurement& metric) {
    for (const auto& value : {metric.reference, metric.lowest_allowed, metric.highest_allowed}) y.hold(value);
  }

  void draw_band(double left, double right, const Measurement& metric) {
    if (!metric.lowest_allowed && !metric.highest_allowed) return;
    body += area(left, y(metric.highest_allowed.value_or(HUGE_VAL)), right,
                 y(metric.lowest_allowed.value_or(-HUGE_VAL)), "band");
    if (metric.reference) body += line(left, y(*metric.reference), right, y(*metric.reference), "reference");
  }

  void draw_grid() {
    for (const double tick : y.ticks()) {
      body += line(left_edge, y(tick), right_edge, y(tick), "grid");
      body += label(left_edge - 6, y(tick) + 4, "end", format_number(tick + 0.0));
    }
    body += line(left_edge, bottom_edge, right_edge, bottom_edge, "axis");
  }

  [[nodiscard]] std::string point(double along, double value) const {
    return fmt::format("{:.1f},{:.1f} ", x(along), y(value));
  }
};

}  // namespace

std::string samples_chart(const SampleCurve& curve, const Measurement& metric) {
  const auto& buckets = curve.buckets;
  const std::size_t count = (buckets.size() - 1) * curve.width + buckets.back().count;
  Plot plot;
  plot.x.hold(0.5);
  plot.x.hold(static_cast<double>(count) + 0.5);
  plot.hold_bounds(metric);
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    // A warm-up can be many times slower, and would flatten the rest.
    if (i * curve.width < curve.warm_up && buckets.size() * curve.width > curve.warm_up + curve.width) continue;
    plot.y.hold(buckets[i].low);
    plot.y.hold(buckets[i].high);
  }
  plot.y.pad();
  plot.draw_band(Plot::left_edge, right_edge, metric);
  if (curve.warm_up > 0) {
    plot.body +=
        area(Plot::left_edge, top_edge, plot.x(static_cast<double>(curve.warm_up) + 0.5), Plot::bottom_edge, "warm-up");
  }
  plot.draw_grid();
  for (const double tick : plot.x.ticks(1))
    plot.body += label(plot.x(tick), Plot::baseline_of_labels, "middle", format_number(tick));
  std::string means;
  std::string highs;
  std::string lows;
  std::string marks;
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    const double sample = static_cast<double>(i * curve.width) + static_cast<double>(buckets[i].count + 1) / 2;
    means += plot.point(sample, buckets[i].mean);
    highs += plot.point(sample, buckets[i].high);
    lows.insert(0, plot.point(sample, buckets[i].low));
    if (constexpr std::size_t few = 40; count <= few && i >= curve.warm_up)
      marks += mark(plot.x(sample), plot.y(buckets[i].mean), false, format_number(buckets[i].mean));
  }
  if (curve.width > 1) plot.body += fmt::format(R"(<polygon class="spread" points="{}{}"/>)", highs, lows);
  plot.body += fmt::format(R"(<polyline class="curve" points="{}"/>{})", means, marks);
  return picture(Plot::height, metric.name + " per step", plot.body);
}

std::string history_chart(const MetricTrend& trend) {
  const auto& points = trend.points;
  Plot plot;
  plot.x.hold(-0.5);
  plot.x.hold(static_cast<double>(points.size()) - 0.5);
  for (const auto& point : points) {
    plot.y.hold(point.value);
    plot.hold_bounds(point.judged);
  }
  plot.y.pad();
  std::string curve;
  std::string marks;
  for (double run = 0; const auto& point : points) {
    plot.draw_band(plot.x(run - 0.5), plot.x(run + 0.5), point.judged);
    curve += plot.point(run, point.value);
    marks += mark(plot.x(run), plot.y(point.value), point.verdict == Verdict::fail,
                  fmt::format("{}: {} {}", point.run, format_number(point.value), trend.unit));
    run += 1;
  }
  plot.draw_grid();
  if (trend.shift) {
    const double x = plot.x(static_cast<double>(trend.shift->first) - 0.5);
    plot.body += line(x, top_edge, x, Plot::bottom_edge, "shift") + label(x + 4, top_edge + 10, "start", "shift");
  }
  const auto when = [](const MetricTrend::Point& point) { return format_local_time("%Y-%m-%d %H:%M", point.started); };
  plot.body += label(Plot::left_edge, Plot::baseline_of_labels, "start", when(points.front()));
  if (points.size() > 1) plot.body += label(right_edge, Plot::baseline_of_labels, "end", when(points.back()));
  plot.body += fmt::format(R"(<polyline class="curve" points="{}"/>{})", curve, marks);
  return picture(Plot::height, trend.name + " over history", plot.body);
}

std::string comparison_chart(const Json& comparison) {
  constexpr double left_edge = 104;
  constexpr double row_height = 34;
  const auto& arms = comparison["arms"].items();
  const double bottom_edge = top_edge + row_height * static_cast<double>(arms.size());
  Scale x(left_edge, right_edge - 10);
  for (const auto& arm : arms) {
    for (const auto& value : arm["values"].items()) {
      if (value.is_numeric()) x.hold(value.number());
    }
  }
  x.pad();
  std::string body;
  for (const double tick : x.ticks()) {
    body += line(x(tick), top_edge, x(tick), bottom_edge, "grid");
    body += label(x(tick), bottom_edge + 14, "middle", format_number(tick + 0.0));
  }
  for (double y = top_edge + row_height / 2; const auto& arm : arms) {
    body += label(left_edge - 8, y + 4, "end", excerpt(arm_name(arm["value"]), 12));
    if (const auto& bounds = arm["interval"].items(); bounds.size() == 2) {
      body += area(x(bounds[0].number()), y - 9, x(bounds[1].number()), y + 9,
                   arm["value"] == comparison["winner"] ? "band" : "spread");
      body += line(x(arm["median"].number()), y - 12, x(arm["median"].number()), y + 12, "median");
    }
    for (const auto& value : arm["values"].items()) {
      if (value.is_numeric()) body += mark(x(value.number()), y, false, format_number(value.number()));
    }
    y += row_height;
  }
  return picture(bottom_edge + 20, comparison["metric"].text() + " by arm", body);
}

}  // namespace shunter
