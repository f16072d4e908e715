#include <algorithm>
#include <cmath>
#include <limits>

#include "megatron/yaml_tree.hpp"

namespace shunter {
namespace {

bool is_made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

/// YAML 1.1 knows its words in three spellings: "yes", "Yes" and "YES".
bool is_word(std::string_view text, std::initializer_list<std::string_view> choices) {
  const std::string small = lower(text);
  if (std::find(choices.begin(), choices.end(), small) == choices.end()) return false;
  return text.substr(1) == std::string_view(small).substr(1) ||
         std::none_of(text.begin(), text.end(), [](char c) { return c >= 'a'; });
}

/// One too large for 64 bits becomes inexact.
std::optional<Json> whole_number(std::string_view digits, int base) {
  const std::string_view letters = "0123456789abcdef";
  const std::string small = lower(digits);
  if (!is_made_of(small, letters.substr(0, static_cast<std::size_t>(base)))) return std::nullopt;
  if (const auto exact = parse_int64(small, base)) return Json(*exact);
  double inexact = 0;
  for (const char digit : small) inexact = inexact * base + static_cast<double>(letters.find(digit));
  return Json(inexact);
}

/// "1:30" is 90.
std::optional<Json> sexagesimal(std::string_view text) {
  const auto parts = split(text, ':');
  constexpr std::size_t most_parts = 6;
  const auto first = parse_int(parts[0]);
  if (!first || text[0] == '0' || parts.size() > most_parts) return std::nullopt;
  std::int64_t total = *first;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const int part = all_digits(parts[i]) && parts[i].size() <= 2 ? parse_int(parts[i]).value_or(60) : 60;
    if (part >= 60) return std::nullopt;
    total = total * 60 + part;
  }
  return Json(total);
}

std::optional<Json> unsigned_number(std::string_view text) {
  if (text.starts_with('.') && is_word(text.substr(1), {"inf"})) return Json(std::numeric_limits<double>::infinity());
  if (text.empty() || !(is_digit(text[0]) || text[0] == '.')) return std::nullopt;
  const std::string bare = replace_all(text, "_", "");
  if (bare.starts_with("0x")) return whole_number(bare.substr(2), 16);
  if (bare.starts_with("0b")) return whole_number(bare.substr(2), 2);
  if (all_digits(bare)) return whole_number(bare, bare[0] == '0' ? 8 : 10);
  if (contains(bare, ":")) return sexagesimal(bare);
  const auto number = is_made_of(bare, "0123456789.eE+-") ? parse_double(bare) : std::nullopt;
  return number ? std::optional(Json(*number)) : std::nullopt;
}

std::string yaml_number(double number) {
  if (std::isnan(number)) return ".nan";
  if (std::isinf(number)) return number < 0 ? "-.inf" : ".inf";
  // Without a point, PyYAML would take it for text or a whole number.
  std::string text = fmt::format("{}", number);
  if (!contains(text, ".")) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

std::string yaml_text(const Json& value) {
  const std::string& text = value.text();
  const bool is_plain = is_made_of(lower(text), "abcdefghijklmnopqrstuvwxyz0123456789_./-") && !is_digit(text[0]) &&
                        text[0] != '-' && text[0] != '.' && plain_yaml_value(text) == value;
  return is_plain ? text : std::string(trim(value.line()));
}

}  // namespace

Json plain_yaml_value(std::string_view text) {
  if (text.empty() || text == "~" || is_word(text, {"null"})) return {};
  if (is_word(text, {"true", "yes", "on"})) return true;
  if (is_word(text, {"false", "no", "off"})) return false;
  if (text == ".nan" || text == ".NaN" || text == ".NAN") return std::numeric_limits<double>::quiet_NaN();
  const bool is_negative = text[0] == '-';
  const auto number = unsigned_number(text.substr(is_negative || text[0] == '+' ? 1 : 0));
  if (!number) return text;
  if (!is_negative) return *number;
  return number->kind() == Json::Kind::integer ? Json(-number->integer()) : Json(-number->number());
}

std::string inline_yaml(const Json& value) {
  if (value.kind() == Json::Kind::number) return yaml_number(value.number());
  if (value.kind() == Json::Kind::text) return yaml_text(value);
  const bool is_map = value.kind() == Json::Kind::object;
  if (!is_map && value.kind() != Json::Kind::array) return std::string(trim(value.line()));
  Strings items;
  for (const auto& item : value.items()) {
    items.push_back(is_map ? fmt::format("{}: {}", yaml_text(value.keys()[items.size()]), inline_yaml(item))
                           : inline_yaml(item));
  }
  return is_map ? fmt::format("{{{}}}", join(items, ", ")) : fmt::format("[{}]", join(items, ", "));
}

std::size_t end_of_quoted_yaml(std::string_view text, std::size_t start) {
  const char quote = text[start];
  for (std::size_t i = start + 1; i < text.size(); ++i) {
    if (quote == '"' ? text[i] == '\\' : text.substr(i, 2) == "''") {
      ++i;
    } else if (text[i] == quote) {
      return i + 1;
    }
  }
  return std::string_view::npos;
}

}  // namespace shunter
