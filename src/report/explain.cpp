#include "report/explain.hpp"

#include "base/table.hpp"

namespace shunter {

std::string explanation_text(const Case& resolved) {
  constexpr std::size_t widest_value = 36;
  constexpr std::string_view indent = "      ";
  std::vector<Strings> rows;
  Strings below;
  for (const auto& [key, setting] : resolved.settings.all()) {
    std::string origin = setting.origin + (setting.layer == Layer::matrix ? ", matrix" : "");
    if (!setting.replaced.empty()) origin += ", over " + setting.replaced;
    if (setting.origin == "default" && setting.because != plain_default) origin += ": " + setting.because;
    // A long value gets a line of its own, so that it does not push all origins off the screen.
    const std::string value = setting.value.toml();
    const bool is_wide = value.size() > widest_value;
    rows.push_back({excerpt(key, 200), is_wide ? "" : value, origin});
    below.push_back(is_wide ? fmt::format("{}{}\n", indent, value) : "");
    if (setting.layer == Layer::policy || setting.layer == Layer::variant || contains(setting.because, "; over rule "))
      below.back() += wrap(setting.because, indent, indent);
  }
  const std::string table = format_table(rows, "  ");
  const auto lines = split(table, '\n');
  std::string text = excerpt(resolved.name, 200) + "\n";
  if (!resolved.skipped.empty()) text += wrap(resolved.skipped, "  skipped: ", "    ");
  for (const auto& rejection : resolved.rejections) text += wrap(rejection, "  rejected: ", "    ");
  for (std::size_t i = 0; i < rows.size(); ++i) text.append(lines[i]).append("\n").append(below[i]);
  return text;
}

}  // namespace shunter
