#include "megatron/layer_pattern.hpp"

#include "megatron/python_values.hpp"

namespace shunter {
namespace {

/// Writes out each "(GROUP)*N", or each "x*N", in one pass from the left as Megatron does. Nothing if it grows too
/// long.
std::optional<std::string> unrolled(std::string_view text, bool groups) {
  std::string result;
  while (!text.empty() && result.size() <= longest_python_list) {
    const std::size_t close = groups && text.front() == '(' ? text.find(')') : 0;
    const bool is_unit = close != std::string_view::npos && (!groups || close > 1);
    const auto after = is_unit && text.substr(close + 1).starts_with('*') ? text.substr(close + 2) : "";
    const auto digits = after.substr(0, after.find_first_not_of("0123456789"));
    if (digits.empty()) {
      // Any other bracket that opens before `close` has no count either.
      const auto plain = text.substr(0, std::max<std::size_t>(close, 1));
      result += plain;
      text.remove_prefix(plain.size());
      continue;
    }
    const auto unit = groups ? text.substr(1, close - 1) : text.substr(0, 1);
    const auto times = parse_uint64(digits);
    if (!times || *times > longest_python_list || *times * unit.size() > longest_python_list) return std::nullopt;
    for (std::size_t i = 0; i < *times; ++i) result += unit;
    text = after.substr(digits.size());
  }
  return result.size() <= longest_python_list ? std::optional(std::move(result)) : std::nullopt;
}

char layer_letter(const Json& layer) {
  const std::string name = lower(trim(layer.text()));
  return name == "embedding" ? 'E' : name == "decoder" ? 't' : name == "mtp" ? 'm' : name == "loss" ? 'L' : '?';
}

}  // namespace

std::vector<bool> layer_switches(const Json& pattern) {
  const Json list = python_int_or_list(replace_all(pattern.text(), " ", "")).value_or(pattern);
  std::vector<bool> switches;
  for (const auto& item : list.items()) switches.push_back(item.number() != 0);
  return switches;
}

std::optional<std::string> layout_letters(const Json& layout) {
  if (layout.kind() != Json::Kind::array) {
    const auto without_groups = unrolled(replace_all(layout.text(), ",", ""), true);
    return without_groups ? unrolled(*without_groups, false) : std::nullopt;
  }
  Strings stages;
  for (const auto& stage : layout.items()) {
    std::string& letters = stages.emplace_back(stage.kind() == Json::Kind::array ? "" : "?");
    for (const auto& layer : stage.items()) letters += layer_letter(layer);
  }
  return join(stages, "|");
}

Strings layout_stages(const Json& layout) {
  const std::string letters = layout_letters(layout).value_or("");
  if (letters.find_first_not_of("EtmL|") != std::string::npos) return {};
  const auto stages = split(letters, '|');
  return {stages.begin(), stages.end()};
}

}  // namespace shunter
