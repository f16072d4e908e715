#include "job/case.hpp"

#include <algorithm>
#include <set>

#include "job/interpolate.hpp"

namespace shunter {

void Case::add_problem(CheckProblem problem) {
  const std::string fix = problem.fix.empty() ? "" : (problem.message.ends_with('.') ? " Fix: " : "; ") + problem.fix;
  (problem.is_warning ? warnings : rejections).push_back(fmt::format("{}{} [{}]", problem.message, fix, problem.rule));
  check.problems.push_back(std::move(problem));
}

std::vector<LateText> Case::late_texts(std::string_view key) const {
  const Setting* setting = settings.find(key);
  if (setting == nullptr) return {};
  const auto keep_hole = [](const std::string& hole, bool) {
    LateText late;
    late.add_hole(hole);
    return std::optional(late);
  };
  const Value& value = setting->value;
  std::vector<LateText> items;
  for (const Value& item : value.each())
    items.push_back(interpolate(item.text, keep_hole).value_or(LateText(item.text)));
  return items;
}

Strings Case::texts(std::string_view key) const {
  Strings items;
  for (const auto& late : late_texts(key)) items.push_back(late.str());
  return items;
}

Environment Case::environment(Environment caller) const {
  EnvChanges changes;
  for (const auto& [variable, value] : env) {
    if (value.is_literal()) changes[variable] = value.str();
  }
  for (const auto& [variable, value] : secrets) changes[variable] = value;
  caller.apply(changes);
  return caller;
}

Errors tidy_errors(const Errors& errors) {
  std::set<std::pair<std::string, std::string>> seen;
  std::map<std::string, std::size_t> file_order;
  std::vector<std::tuple<std::size_t, int, std::size_t>> order;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const std::string& place = errors[i].place;
    if (!seen.emplace(place, errors[i].message).second) continue;
    const auto colon = place.rfind(':');
    const std::size_t file = file_order.emplace(place.substr(0, colon), file_order.size()).first->second;
    order.emplace_back(file, parse_int(place.substr(colon + 1)).value_or(0), i);
  }
  std::sort(order.begin(), order.end());
  Errors tidy;
  for (const auto& [file, line, position] : order) tidy.push_back(errors[position]);
  return tidy;
}

std::string resolved_toml(const Case& resolved) {
  std::string text = fmt::format("# The settings of {}, and where each came from.\n", excerpt(resolved.name, 500));
  for (const auto& [key, setting] : resolved.settings.all()) {
    text += fmt::format("{} = {}  # {}\n", toml_key(key), setting.value.toml(), excerpt(setting.origin, 500));
  }
  return text;
}

Json settings_json(const Case& resolved) {
  Json settings = Json::object();
  for (const auto& [key, setting] : resolved.settings.all()) {
    settings.add(
        key, Json::object({{"value", setting.value.json()},
                           {"origin", setting.origin},
                           {"because", setting.replaced.empty() ? setting.because
                                                                : setting.because + ", over " + setting.replaced}}));
  }
  return settings;
}

}  // namespace shunter
