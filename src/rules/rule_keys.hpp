#pragma once

#include <array>

#include "rules/rule.hpp"

namespace shunter {

/// A key of a [[rule]] table, for the reader and the JSON Schema. One of a plain form names the member that holds it.
struct RuleKey {
  enum class Form { text, keys, flag, table, severity };

  std::string_view name;
  Form form;
  std::string Rule::*text = nullptr;
  Strings Rule::*keys = nullptr;
  bool Rule::*flag = nullptr;
};

inline constexpr std::array<RuleKey, 12> rule_keys{{
    {.name = "id", .form = RuleKey::Form::text, .text = &Rule::id},
    {.name = "when", .form = RuleKey::Form::text, .text = &Rule::when},
    {.name = "require", .form = RuleKey::Form::text, .text = &Rule::require},
    {.name = "set", .form = RuleKey::Form::table},
    {.name = "derive", .form = RuleKey::Form::table},
    {.name = "because", .form = RuleKey::Form::text, .text = &Rule::because},
    {.name = "fix", .form = RuleKey::Form::text, .text = &Rule::fix},
    {.name = "severity", .form = RuleKey::Form::severity},
    {.name = "blame", .form = RuleKey::Form::keys, .keys = &Rule::blame},
    {.name = "spoils", .form = RuleKey::Form::keys, .keys = &Rule::spoils},
    {.name = "routine", .form = RuleKey::Form::flag, .flag = &Rule::is_routine},
    {.name = "disable", .form = RuleKey::Form::flag, .flag = &Rule::disable},
}};

}  // namespace shunter
