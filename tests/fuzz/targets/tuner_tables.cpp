#include <algorithm>
#include <memory>

#include "fuzz.hpp"
#include "plugin/lookup.hpp"
#include "tune/lint.hpp"

namespace shunter {
namespace {

const TunerRule* first_match(const std::vector<TunerRule>& rules, int collective, std::uint64_t bytes) {
  const auto found = std::find_if(rules.begin(), rules.end(), [&](const TunerRule& rule) {
    return rule.collective == collective && rule.fits_shape(2, 16) && rule.fits_size(bytes);
  });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace

void fuzz(std::string_view text) {
  const auto table = parse_tuner_table(std::string(text), "table");
  if (!table) return;
  lint_table(table->rules, Environment({"NCCL_PROTO=^LL128"}));
  const auto lookup = std::make_unique<RuleLookup>();
  require(lookup->build(table->rules, 2, 16), "the lookup is built");
  for (const auto& rule : table->rules) {
    const auto again = parse_tuner_table(rule_text(rule), "rule");
    require(again && rule_text(again->rules.at(0)) == rule_text(rule), "a rule reads back");
    for (const std::uint64_t bytes : {rule.min_bytes - 1, rule.min_bytes, rule.max_bytes, rule.max_bytes + 1}) {
      const TunerRule* found = lookup->find(rule.collective, bytes, [](const TunerRule&) { return true; });
      require(found == first_match(table->rules, rule.collective, bytes), "the lookup gives the first match");
    }
  }
}

}  // namespace shunter
