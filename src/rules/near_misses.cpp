#include "rules/near_misses.hpp"

#include <algorithm>

#include "rules/expression.hpp"

namespace shunter {
namespace {

std::optional<std::string_view> in_other_letter_case(const std::string& value, const std::string& expression) {
  if (contains(expression, "lower") || contains(expression, "upper")) return std::nullopt;
  const auto texts = texts_in_expression(expression);
  if (std::find(texts.begin(), texts.end(), value) != texts.end()) return std::nullopt;
  const auto near = std::find_if(texts.begin(), texts.end(), [&](std::string_view text) {
    return text.size() == value.size() && lower(text) == lower(value);
  });
  return near == texts.end() ? std::nullopt : std::optional(*near);
}

}  // namespace

void warn_of_near_misses(const std::string& expression, const std::string& origin, const Reads& reads,
                         Strings& warnings) {
  for (const auto& read : reads) {
    if (read.value.kind() != Json::Kind::text) continue;
    const std::string& value = read.value.text();
    if (const auto near = in_other_letter_case(value, expression)) {
      warnings.push_back(fmt::format("{}: {} is '{}', which is not the condition's '{}'; write both in one letter case",
                                     origin, read.key, excerpt(value, 60), excerpt(*near, 60)));
    }
    if (const std::string_view bare = bare_value_compared_with(read.key, expression); !bare.empty()) {
      warnings.push_back(fmt::format(R"({0}: {1} is the text '{2}', which never equals {3}; compare it with "{3}")",
                                     origin, read.key, excerpt(value, 60), bare));
    }
  }
}

}  // namespace shunter
