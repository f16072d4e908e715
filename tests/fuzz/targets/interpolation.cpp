#include "fuzz.hpp"
#include "job/interpolate.hpp"

namespace shunter {
namespace {

Expected<std::optional<LateText>> look_up(const std::string& name, bool /*has_default*/) {
  if (name == "rank") return std::optional(LateText::decode("${rank}"));
  if (name == "empty") return std::optional(LateText());
  if (name == "tricky") return std::optional(LateText("${rank}$$}"));
  return std::optional<LateText>();
}

}  // namespace

void fuzz(std::string_view text) {
  const auto escaped = interpolate(replace_all(text, "${", "$${"), look_up);
  require(escaped && escaped->is_literal() && escaped->str() == text, "escaped text stays as it is");

  const auto result = interpolate(text, look_up);
  if (!result) return;
  for (const auto& hole : result->holes()) require(hole == "rank", "a value is never read as syntax");
  const LateText::Values values{{"rank", "7"}};
  require(LateText::decode(result->encoded()).filled(values).str() == result->filled(values).str(),
          "a rank gets the same text from the run folder");
}

}  // namespace shunter
