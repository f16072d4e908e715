#include "rules/settings.hpp"

#include <algorithm>
#include <array>

namespace shunter {

Json Value::json() const {
  switch (kind) {
    case Kind::boolean: return text == "true";
    case Kind::integer: return parse_int64(text);
    case Kind::number: return parse_double(text);
    case Kind::table: return Json::object();
    case Kind::list: {
      Json list = Json::array();
      for (const auto& item : items) list.push(item.json());
      return list;
    }
    default: return text;
  }
}

std::string Value::toml() const {
  if (kind == Kind::text) return toml_string(text);
  if (kind == Kind::table) return "{}";
  if (kind != Kind::list) return text;
  Strings parts;
  for (const auto& item : items) parts.push_back(item.toml());
  return fmt::format("[{}]", join(parts, ", "));
}

std::string_view Value::kind_name() const {
  return std::array{"text", "true or false", "a whole number", "a number", "a list", "a table", "a date or time"}.at(
      static_cast<std::size_t>(kind));
}

std::string Setting::origin_of(const Value& item) const {
  if (item.line == 0 || layer == Layer::option) return origin;
  return fmt::format("{}:{}", origin.substr(0, origin.rfind(':')), item.line);
}

namespace {

void erase_below(Settings::Map& settings, const std::string& key) {
  const std::string below = key + ".";
  for (auto it = settings.lower_bound(below); it != settings.end() && it->first.starts_with(below);)
    it = settings.erase(it);
}

}  // namespace

void Settings::erase(const std::string& key) {
  erase_below(settings_, key);
  settings_.erase(key);
}

void Settings::set(const std::string& key, Setting setting) {
  erase_below(settings_, key);
  for (auto dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1))
    settings_.erase(key.substr(0, dot));
  if (const Setting* earlier = find(key)) {
    if (earlier->layer != Layer::defaults) setting.replaced = earlier->origin;
    setting.position = earlier->position;
  }
  settings_.insert_or_assign(key, std::move(setting));
}

const Setting* Settings::find(std::string_view key) const {
  const auto found = settings_.find(key);
  return found == settings_.end() ? nullptr : &found->second;
}

std::string Settings::text(std::string_view key) const {
  const Setting* setting = find(key);
  return setting != nullptr ? setting->value.text : "";
}

std::string Settings::origin(std::string_view key) const {
  const Setting* setting = find(key);
  return setting != nullptr ? setting->origin : "";
}

bool Settings::is_given(std::string_view key) const {
  const Setting* setting = find(key);
  return setting != nullptr && setting->layer != Layer::defaults;
}

Strings Settings::names_under(std::string_view prefix) const {
  std::vector<std::pair<int, std::string>> found;
  for (auto it = settings_.lower_bound(prefix); it != settings_.end() && it->first.starts_with(prefix); ++it) {
    found.emplace_back(it->second.position, it->first.substr(prefix.size()));
  }
  std::sort(found.begin(), found.end());
  Strings names;
  for (auto& [position, name] : found) names.push_back(std::move(name));
  return names;
}

std::string toml_string(std::string_view text) {
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7F'; };
  const std::string valid = valid_utf8(text);
  const bool needs_escapes = contains(valid, "\\") || contains(valid, "\"");
  if (needs_escapes && !contains(valid, "'") && std::none_of(valid.begin(), valid.end(), is_control))
    return fmt::format("'{}'", valid);
  std::string quoted = "\"";
  for (const char c : valid) {
    if (c == '\n') {
      quoted += "\\n";
    } else if (is_control(c)) {
      quoted += fmt::format("\\u{:04X}", static_cast<int>(c));
    } else {
      quoted.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
    }
  }
  return quoted + "\"";
}

std::string toml_key(std::string_view key) {
  constexpr std::string_view bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  Strings parts;
  for (const auto part : split(key, '.'))
    parts.push_back(!part.empty() && part.find_first_not_of(bare) == std::string_view::npos ? std::string(part)
                                                                                            : toml_string(part));
  return join(parts, ".");
}

}  // namespace shunter
