#include <algorithm>
#include <cstring>

#include "rules/lua_library.hpp"

namespace shunter {
namespace {

using Values = std::vector<Json>;

const Json& at(const Values& values, std::size_t index) {
  static const Json nil;
  return index < values.size() ? values[index] : nil;
}

bool is_truthy(const Json& value) {
  if (value.kind() == Json::Kind::boolean) return value.is_true();
  return value.is_numeric() ? value.number() != 0 : !value.text().empty() || !value.items().empty();
}

Expected<Json> has(const Values& values) {
  const Json& whole = at(values, 0);
  const Json& part = at(values, 1);
  if (whole.kind() == Json::Kind::text) {  // memmem takes linear time on any text
    return part.kind() == Json::Kind::text &&
           memmem(whole.text().data(), whole.text().size(), part.text().data(), part.text().size()) != nullptr;
  }
  return std::find(whole.items().begin(), whole.items().end(), part) != whole.items().end();
}

Expected<Json> one_of(const Values& values) {
  return !values.empty() && std::find(values.begin() + 1, values.end(), values.front()) != values.end();
}

Expected<std::pair<std::int64_t, std::int64_t>> number_and_unit(const Values& values) {
  constexpr std::int64_t largest = std::int64_t{1} << 40;
  const Json& number = at(values, 0);
  const Json& unit = at(values, 1);
  if (number.kind() != Json::Kind::integer || unit.kind() != Json::Kind::integer || unit.integer() < 1 ||
      unit.integer() > largest || number.integer() > largest) {
    return fail("the nearest values can be found only for positive whole numbers below 2^40");
  }
  return std::pair(std::max<std::int64_t>(number.integer(), 0), unit.integer());
}

Json either(std::int64_t below, std::int64_t above) {
  return below > 0 && above > 0 && below != above ? fmt::format("{} or {}", below, above)
                                                  : std::to_string(std::max(below, above));
}

Expected<Json> nearest_multiples(const Values& values) {
  SHUNTER_TRY(const auto given, number_and_unit(values));
  const auto [number, unit] = given;
  const std::int64_t below = number / unit * unit;
  return either(below, below == number && number > 0 ? below : below + unit);
}

Expected<Json> nearest_divisors(const Values& values) {
  SHUNTER_TRY(const auto given, number_and_unit(values));
  const auto [number, whole] = given;
  std::int64_t below = 0;
  std::int64_t above = 0;
  for (std::int64_t small = 1; small * small <= whole; ++small) {
    if (whole % small != 0) continue;
    for (const std::int64_t divisor : {small, whole / small}) {
      if (divisor <= number) below = std::max(below, divisor);
      if (divisor >= number && (above == 0 || divisor < above)) above = divisor;
    }
  }
  return either(below, above);
}

}  // namespace

void define_helpers(Evaluator& evaluator) {
  evaluator.define("has", has);
  evaluator.define("one_of", one_of);
  evaluator.define("truthy", [](const Values& values) { return Json(is_truthy(at(values, 0))); });
  evaluator.define("count_true",
                   [](const Values& values) { return Json(std::count_if(values.begin(), values.end(), is_truthy)); });
  evaluator.define("nearest_multiples", nearest_multiples);
  evaluator.define("nearest_divisors", nearest_divisors);
}

}  // namespace shunter
