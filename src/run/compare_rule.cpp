#include "run/compare_rule.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/duration.hpp"
#include "base/files.hpp"
#include "job/schema.hpp"
#include "rules/expression.hpp"
#include "rules/rule.hpp"

namespace shunter {
namespace {

constexpr std::size_t largest_file = 4 << 20;
constexpr std::string_view heading = "# Measured by `shunter compare --write-rule`. Measuring again replaces a rule.\n";

tl::unexpected<Errors> only(Error error) { return tl::make_unexpected(Errors{std::move(error)}); }

std::string lua_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_plain = static_cast<unsigned char>(c) >= ' ' && c != '\x7F' && c != '"' && c != '\\' && c != '\'';
    quoted += is_plain ? std::string(1, c) : fmt::format("\\{:03}", static_cast<int>(c));
  }
  return quoted + '"';
}

/// labels.family, but megatron.flags["micro-batch-size"].
std::string lua_name(std::string_view key) {
  std::string name;
  for (const auto part : split(key, '.')) {
    const bool is_bare = !part.empty() && !is_digit(part.front()) &&
                         std::all_of(part.begin(), part.end(), is_word_character) && !is_lua_keyword(part);
    name += is_bare ? fmt::format("{}{}", name.empty() ? "" : ".", part) : fmt::format("[{}]", lua_string(part));
  }
  return name;
}

std::string equality(const std::string& name, const Json& value) {
  if (value.kind() == Json::Kind::text) return fmt::format("{} == {}", name, lua_string(value.text()));
  if (value.kind() != Json::Kind::array)
    return fmt::format("{} == {}", name, value.is_null() ? "nil" : std::string(trim(value.line())));
  Strings parts{fmt::format("{0} ~= nil and #{0} == {1}", name, value.items().size())};
  for (const auto& item : value.items()) parts.push_back(equality(fmt::format("{}[{}]", name, parts.size()), item));
  return join(parts, " and ");
}

Json value_of(const Case& arm, const std::string& key) {
  const Setting* setting = arm.settings.find(key);
  if (setting == nullptr) return {};
  return key == "node.gpu" ? Json(lower(setting->value.text)) : setting->value.json();
}

std::string arm_figures(const Json& arm) {
  const std::string name = arm_name(arm["value"]);
  if (arm["failed"].integer() > 0 || arm["interval"].is_null()) return name + " failed";
  return fmt::format("{} ({} to {}) with {}", format_number(arm["median"].number()),
                     format_number(arm["interval"].items()[0].number()),
                     format_number(arm["interval"].items()[1].number()), name);
}

std::size_t line_of(const Rule& rule) {
  return parse_uint64(rule.origin.substr(rule.origin.rfind(':') + 1)).value_or(1);
}

}  // namespace

MeasuredScope scope_of(const Comparison& comparison, const Strings& matrix_keys) {
  const Case& first = comparison.arms.front();
  Strings keys{"node.gpu", "name"};
  for (const auto& entry : first.settings.all()) {
    const std::string& key = entry.first;
    if (key.starts_with("labels.") || is_among(key, matrix_keys)) keys.push_back(key);
  }
  Strings conditions;
  for (const auto& key : keys) {
    const Json value = value_of(first, key);
    const auto agrees = [&](const Case& arm) { return value_of(arm, key) == value; };
    if (key == comparison.varied.key || !std::all_of(comparison.arms.begin(), comparison.arms.end(), agrees)) continue;
    std::string condition = equality(lua_name(key), value);
    if (!is_among(condition, conditions)) conditions.push_back(std::move(condition));
  }
  const std::string when = conditions.empty() ? "true" : join(conditions, " and ");
  std::string id = fmt::format("measured-{}-{}", first.settings.text("name").substr(0, 40), comparison.varied.key);
  std::replace_if(
      id.begin(), id.end(), [](char c) { return !is_word_character(c); }, '-');
  return {fmt::format("{}-{}", id, stable_hash(stable_hash(when + comparison.varied.key)).substr(8)), when};
}

std::string measured_rule(const Comparison& comparison, const MeasuredScope& scope, const Json& conclusion) {
  Strings figures;
  for (const auto& arm : conclusion["arms"].items()) figures.push_back(arm_figures(arm));
  const std::string& unit = conclusion["unit"].text();
  std::string because = fmt::format("Measured on {} at site {}, in {} of each arm. {} Medians{}: {}.",
                                    format_local_time("%Y-%m-%d", comparison.started), conclusion["site"].text(),
                                    counted(comparison.repeats, "run"), conclusion["summary"].text(),
                                    unit.empty() ? "" : " in " + unit, join(figures, ", "));
  while (contains(because, "{{")) because = replace_all(because, "{{", "{ {");  // it would begin an expression
  const auto& values = comparison.varied.values;
  const auto winner = std::find_if(values.begin(), values.end(),
                                   [&](const Value& value) { return value.json() == conclusion["winner"]; });
  Value value = *winner;
  // A later run may start in another folder.
  if (is_path_key(comparison.varied.key)) anchor_paths(value, absolute_path("."));
  return fmt::format("[[rule]]\nid = {}\nwhen = {}\nset = {{ {} = {} }}\nbecause = {}\n", toml_string(scope.id),
                     toml_string(scope.when), toml_string(comparison.varied.key), value.toml(), toml_string(because));
}

Checked<std::string> with_rule(std::string_view text, const std::string& path, const std::string& id,
                               const std::string& rule) {
  SHUNTER_TRY(const Rules rules, parse_rules(text, path));
  const auto old = std::find_if(rules.begin(), rules.end(), [&](const Rule& each) { return each.id == id; });
  const auto lines = split(text, '\n');
  std::string changed;
  if (old == rules.end()) {
    changed =
        fmt::format("{}{}{}", text.substr(0, text.find_last_not_of('\n') + 1), trim(text).empty() ? "" : "\n\n", rule);
  } else {
    const std::size_t begin = line_of(*old) - 1;
    std::size_t end = old + 1 == rules.end() ? lines.size() : line_of(old[1]) - 1;
    // Comments before the next rule belong to that one.
    while (end > begin + 1 && (trim(lines[end - 1]).empty() || trim(lines[end - 1]).starts_with('#'))) --end;
    const auto offset = [&](std::size_t line) {
      return line < lines.size() ? static_cast<std::size_t>(lines[line].data() - text.data()) : text.size();
    };
    changed = fmt::format("{}{}{}", text.substr(0, offset(begin)), rule, text.substr(offset(end)));
  }
  const auto again = parse_rules(changed, path);
  if (again && again->size() == rules.size() + (old == rules.end() ? 1 : 0)) return changed;
  return only({"a rule cannot be added to this file", "begin each of its rules with a line [[rule]]", path});
}

Checked<void> check_rule_file(const std::string& path) {
  const bool exists = path_exists(path);
  if (exists) {
    const auto text = read_text_file(path, largest_file);
    if (!text) return only(text.error());
    SHUNTER_CHECK(with_rule(*text, path, "a trial", "[[rule]]\nid = 'a trial'\ndisable = true\n"));
  }
  const std::string folder = parent_path(absolute_path(path)) + "/.";
  if ((exists && access(path.c_str(), W_OK) != 0) || access(folder.c_str(), W_OK) != 0)
    return only(fail_errno(fmt::format("cannot write {}", path)).value());
  return {};
}

bool has_rule(const std::string& path, const std::string& id) {
  const Rules rules = read_rules(path).value_or(Rules{});
  return std::any_of(rules.begin(), rules.end(), [&](const Rule& rule) { return rule.id == id; });
}

Checked<void> put_rule(const std::string& path, const std::string& id, const std::string& rule) {
  const std::string target = absolute_path(path);  // so that a link's target is replaced whole
  // Comparisons that end at the same moment take turns, where the file system has locks.
  const auto folder = open_to_read(parent_path(target));
  if (folder) flock(folder->get(), LOCK_EX);
  const auto text = path_exists(target) ? read_text_file(target, largest_file) : std::string(heading);
  if (!text) return only(text.error());
  SHUNTER_TRY(const std::string changed, with_rule(*text, path, id, rule));
  if (const auto written = write_file_durably(target, changed); !written) return only(written.error());
  return {};
}

}  // namespace shunter
