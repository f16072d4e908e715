#include "report/explain.hpp"

#include <algorithm>

#include "base/table.hpp"
#include "report/console.hpp"

namespace shunter {
namespace {

constexpr std::string_view indent = "      ";
constexpr std::size_t value_column = 30;
constexpr std::size_t origin_column = 52;

std::string padded(std::string text, std::size_t column) {
  return text.append(std::max(column, width_of(text) + 2) - width_of(text), ' ');
}

std::string origin_text(const Setting& setting) {
  std::string origin = short_path(setting.origin) + (setting.layer == Layer::matrix ? ", matrix" : "");
  if (!setting.replaced.empty()) origin += ", over " + short_path(setting.replaced);
  if (setting.origin == "default" && setting.because != plain_default) origin += ": " + setting.because;
  return origin;
}

/// Key, value and origin stand in their columns where they can, move left where they must, and then take more lines.
std::string setting_text(const std::string& key, const Setting& setting) {
  const std::string value = setting.value.toml();
  const std::string origin = origin_text(setting);
  const std::string label = padded("  " + excerpt(key, 200), value_column);
  const std::size_t column = std::min(origin_column, screen_width - std::min(width_of(origin), screen_width));
  if (const std::string line = padded(label + value, column) + origin; width_of(line) <= screen_width)
    return line + "\n";
  const std::string rest(value_column, ' ');
  // A line break would hide how many blanks a pattern has.
  return (contains(value, "  ") ? label + value + "\n" : wrapped(value, label, rest)) +
         wrapped(origin, std::string(std::max(column, indent.size()), ' '), indent);
}

}  // namespace

std::string explanation_text(const Case& resolved) {
  std::string text = excerpt(resolved.name, 200) + "\n";
  if (!resolved.skipped.empty()) text += wrapped(resolved.skipped, "  skipped: ", "    ");
  for (const auto& rejection : resolved.rejections) text += wrapped(rejection, "  rejected: ", "    ");
  for (const auto& notice : resolved.notices) text += wrapped(notice, "  note: ", "    ");
  for (const auto& [key, setting] : resolved.settings.all()) {
    text += setting_text(key, setting);
    if (setting.layer == Layer::policy || setting.layer == Layer::variant || contains(setting.because, "; over rule "))
      text += wrapped(setting.because, indent, indent);
  }
  return text;
}

}  // namespace shunter
