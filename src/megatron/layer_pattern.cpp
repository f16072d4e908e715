#include "megatron/layer_pattern.hpp"

namespace shunter {
namespace {

/// The text with each `ITEM*N` and `(GROUP)*N` written out and its brackets gone; empty if that cannot be done.
std::string expand_repeats(std::string_view text) {
  constexpr std::size_t longest = std::size_t{4} * most_modelled_layers;
  std::string expanded;
  std::vector<std::size_t> groups;
  std::size_t operand = 0;
  for (std::size_t i = 0; i < text.size() && expanded.size() <= longest; ++i) {
    const char c = text[i];
    if (c == '(' || c == '[') {
      groups.push_back(expanded.size());
    } else if (c == ')' || c == ']') {
      if (groups.empty()) return {};
      operand = groups.back();
      groups.pop_back();
    } else if (c == '*') {
      const auto digits = text.substr(i + 1, text.find_first_not_of("0123456789", i + 1) - i - 1);
      const auto times = parse_uint64(digits);
      const std::string item = expanded.substr(operand);
      if (!times || *times > longest || *times * item.size() > longest) return {};
      expanded.resize(operand);
      for (std::size_t n = 0; n < *times; ++n) expanded += item;
      i += digits.size();
    } else if (c != ',' && c != '+') {
      operand = expanded.size();
      expanded += c;
    }
  }
  return groups.empty() && expanded.size() <= longest ? expanded : std::string();
}

}  // namespace

std::vector<bool> layer_switches(const Json& pattern) {
  std::vector<bool> switches;
  for (const auto& item : pattern.items()) switches.push_back(item.number() != 0);
  for (const char digit : expand_repeats(replace_all(pattern.text(), " ", ""))) switches.push_back(digit != '0');
  return switches;
}

Strings layout_stages(std::string_view layout) {
  const std::string expanded = expand_repeats(layout);
  const auto stages = split(expanded, '|');
  return {stages.begin(), stages.end()};
}

}  // namespace shunter
