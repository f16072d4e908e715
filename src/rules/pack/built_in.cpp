#include "rules/pack/packed.hpp"
#include "rules/rule.hpp"

namespace shunter {
namespace {

Rule unpack(std::string_view line) {
  Rule rule;
  rule.is_built_in = true;
  for (const auto field : split(line, '\t')) {
    std::string text = contains(field, "\\") ? unescape_line(field.substr(1)) : std::string(field.substr(1));
    const auto blank = text.find(' ');
    switch (field.front()) {
      case 'i': rule.id = std::move(text); break;
      case 'o': rule.origin = std::move(text); break;
      case 'w': rule.when = std::move(text); break;
      case 'b': rule.because = std::move(text); break;
      case 'r': rule.require = std::move(text); break;
      case 'f': rule.fix = std::move(text); break;
      case '!': rule.is_warning = true; break;
      case '~': rule.is_routine = true; break;
      case 'B': rule.blame.push_back(std::move(text)); break;
      case 'S': rule.spoils.push_back(std::move(text)); break;
      case '=': rule.set.emplace_back(text.substr(0, blank), Json::parse(text.substr(blank)).value()); break;
      default: rule.derive.emplace_back(text.substr(0, blank), text.substr(blank + 1));
    }
  }
  return rule;
}

}  // namespace

const Rules& built_in_rules(std::string_view folder) {
  static std::map<std::string, Rules> unpacked;
  const auto [entry, is_new] = unpacked.try_emplace(std::string(folder));
  for (const auto& packed : is_new ? packed_rules() : std::vector<EmbeddedFile>{}) {
    if (packed.path != folder) continue;
    for (const auto line : split(trim(packed.text), '\n')) entry->second.push_back(unpack(line));
  }
  return entry->second;
}

}  // namespace shunter
