#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "report/escape.hpp"
#include "report/tune.hpp"

namespace shunter {
namespace {

constexpr double page_width = 860;
constexpr double left = 76;
constexpr double right = 660;
constexpr double title_height = 44;
constexpr double times_height = 220;
constexpr double gap = 22;
constexpr double gains_height = 120;
constexpr double axis_height = 50;
constexpr double legend_step = 18;
constexpr std::string_view ink = "#1f2933";

/// Maps a range of values to one of pixels.
struct Scale {
  double least;
  double most;
  double from;
  double to;

  double operator()(double value) const {
    return from + (std::clamp(value, least, most) - least) / (most - least) * (to - from);
  }
};

double log_size(std::uint64_t bytes) { return std::log2(static_cast<double>(std::max<std::uint64_t>(bytes, 1))); }

std::string_view colour_of(std::size_t index) {
  constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#8c6d31"};
  return index == 0 ? ink : colours[(index - 1) % colours.size()];
}

std::string time_label(double us) {
  return us >= 1e6   ? format_number(us / 1e6) + " s"
         : us >= 1e3 ? format_number(us / 1e3) + " ms"
                     : format_number(us) + " µs";
}

class Panel {
 public:
  Panel(const FittedShape& fitted, double top, std::string& svg) : fitted_(fitted), top_(top), svg_(svg) {
    double fastest = HUGE_VAL;
    double slowest = 0;
    for (const auto& [setting, curve] : fitted.curves) {
      for (const auto& [bytes, times] : curve) {
        if (!fitted.curves.at({}).contains(bytes)) continue;
        fastest = std::min(fastest, *std::min_element(times.us.begin(), times.us.end()));
        slowest = std::max(slowest, *std::max_element(times.us.begin(), times.us.end()));
      }
    }
    const double times_top = top + title_height;
    const double gains_top = times_top + times_height + gap;
    x_ = {log_size(fitted.sizes.front().bytes) - 0.6, log_size(fitted.sizes.back().bytes) + 0.6, left, right};
    times_ = {std::log10(fastest) - 0.21, std::log10(slowest) + 0.21, times_top + times_height, times_top};
    double best = 0;
    for (const auto& size : fitted.sizes) best = std::max(best, size.gain());
    const double limit = best > 0.48 ? 1 : best > 0.18 ? 0.5 : 0.2;
    gains_ = {-limit, limit, gains_top + gains_height, gains_top};
  }

  /// Returns where the next panel can start.
  double draw(const std::vector<TunerRule>& rules) {
    label(left, top_ + 24, fitted_.shape.text(), "start", R"( font-size="15" font-weight="bold")");
    std::size_t index = 0;
    for (const auto& [setting, curve] : fitted_.curves) shade_rules(rules, setting, colour_of(index++));
    draw_axes();
    index = 0;
    double y = times_.to + 8;
    for (const auto& [setting, curve] : fitted_.curves) {
      const std::string_view colour = colour_of(index++);
      draw_curve(setting, curve, colour);
      line(right + 14, y - 4, right + 34, y - 4, colour, 2.5);
      label(right + 40, y, setting.text(), "start");
      y += legend_step;
    }
    for (const char* note : {"lines: medians", "dots: single runs", "shaded: a rule"})
      label(right + 14, y += legend_step, note, "start");
    return std::max(y, gains_.from + axis_height);
  }

 private:
  void label(double x, double y, std::string_view text, std::string_view anchor, std::string_view more = "") {
    svg_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}"{}>{}</text>)"
                        "\n",
                        x, y, anchor, more, xml_text(text));
  }

  void line(double x1, double y1, double x2, double y2, std::string_view colour = "#d9dee3", double width = 1) {
    svg_ += fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}" stroke-width="{}"/>)"
                        "\n",
                        x1, y1, x2, y2, colour, width);
  }

  void shade_rules(const std::vector<TunerRule>& rules, const CurveSetting& setting, std::string_view colour) {
    for (const auto& rule : rules) {
      if (CurveShape{rule.collective, rule.nodes, rule.ranks, rule.pipe_ops, rule.reg_buff} != fitted_.shape ||
          CurveSetting{pair_bit(rule.algorithm, rule.protocol), rule.channels} != setting)
        continue;
      const double start = x_(log_size(rule.min_bytes));
      const double width = x_(log_size(rule.max_bytes)) - start;
      const double widening = std::max(6 - width, 0.0);
      svg_ += fmt::format(
          R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}" opacity="0.14"><title>{}</title></rect>)"
          "\n",
          start - widening / 2, times_.to, width + widening, gains_.from - times_.to, colour, rule_text(rule));
    }
  }

  void draw_axes() {
    constexpr double most_size_labels = 9;
    const int step = static_cast<int>(std::ceil((x_.most - x_.least) / most_size_labels));
    for (int power = static_cast<int>(std::ceil(x_.least)); power <= std::min(x_.most, 63.0); power += step) {
      for (const Scale* y : {&times_, &gains_}) line(x_(power), y->from, x_(power), y->to);
      label(x_(power), gains_.from + 16, size_text(std::uint64_t{1} << power), "middle");
    }
    label((left + right) / 2, gains_.from + 34, "message size", "middle");
    for (int power = static_cast<int>(std::floor(times_.least)); power <= times_.most; ++power) {
      for (const double digit : {1, 2, 5}) {
        const double at = power + std::log10(digit);
        if (at < times_.least || at > times_.most || (digit > 1 && times_.most - times_.least > 3)) continue;
        line(left, times_(at), right, times_(at));
        label(left - 6, times_(at) + 4, time_label(digit * std::pow(10, power)), "end");
      }
    }
    for (const double part : {-1.0, -0.5, 0.0, 0.5, 1.0}) {
      const double gain = part * gains_.most;
      line(left, gains_(gain), right, gains_(gain));
      label(left - 6, gains_(gain) + 4, fmt::format("{}{:.0f}%", part == -1 ? "≤ " : "", 100 * gain), "end");
    }
    for (const auto& [y, name] : {std::pair{&times_, "time"}, {&gains_, "time saved"}}) {
      const double middle = (y->from + y->to) / 2;
      label(16, middle, name, "middle", fmt::format(R"svg( transform="rotate(-90 16 {:.1f})")svg", middle));
    }
  }

  void dot(double x, double y, std::string_view colour) {
    svg_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2" fill="{}" opacity="0.55"/>)"
                        "\n",
                        x, y, colour);
  }

  void draw_curve(const CurveSetting& setting, const Curve& curve, std::string_view colour) {
    std::string times;
    std::string gains;
    for (const auto& size : fitted_.sizes) {
      const auto found = curve.find(size.bytes);
      if (found == curve.end()) continue;
      const double x = x_(log_size(size.bytes));
      for (const double us : found->second.us) {
        dot(x, times_(std::log10(us)), colour);
        dot(x, gains_(1 - us / size.default_us), colour);
      }
      const double middle = median(found->second.us);
      times += fmt::format("{:.1f},{:.1f} ", x, times_(std::log10(middle)));
      gains += fmt::format("{:.1f},{:.1f} ", x, gains_(1 - middle / size.default_us));
    }
    for (const std::string* points : {&times, &gains}) {
      svg_ +=
          fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="{}"><title>{}</title></polyline>)"
                      "\n",
                      *points, colour, setting.is_default() ? 2.2 : 1.5, setting.text());
    }
  }

  const FittedShape& fitted_;
  double top_;
  std::string& svg_;
  Scale x_{};
  Scale times_{};
  Scale gains_{};
};

}  // namespace

std::string fit_svg(const TunerFit& fit) {
  std::string body;
  double height = 0;
  for (const auto& fitted : fit.shapes) height = Panel(fitted, height, body).draw(fit.rules);
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12" fill="{2}">)"
      "\n<title>Time of each collective by message size</title>\n"
      R"(<rect width="100%" height="100%" fill="#ffffff"/>)"
      "\n{3}</svg>\n",
      page_width, height, ink, body);
}

}  // namespace shunter
