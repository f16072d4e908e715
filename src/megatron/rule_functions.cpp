#include <algorithm>
#include <numeric>

#include "megatron/check.hpp"
#include "megatron/layer_pattern.hpp"
#include "megatron/python_values.hpp"

namespace shunter {
namespace {

using Values = std::vector<Json>;

const Json& argument(const Values& values, std::size_t index) {
  static const Json nil;
  return index < values.size() ? values[index] : nil;
}

/// items(x): a list as it is, nil as none, text split at its commas, and anything else as the only item.
Json items(const Json& value) {
  if (value.kind() == Json::Kind::array) return value;
  Json list = Json::array();
  for (const auto piece : split(value.text(), ',')) {
    if (!trim(piece).empty()) list.push(trim(piece));
  }
  if (!value.is_null() && value.kind() != Json::Kind::text) list.push(value);
  return list;
}

/// among(x, a, b...) and besides(x, a, b...): the items of x that are, or are not, among the others.
Json filtered(const Values& values, bool among) {
  Json kept = Json::array();
  const Json all = items(argument(values, 0));
  for (const auto& item : all.items()) {
    if ((std::find(values.begin() + 1, values.end(), item) != values.end()) == among) kept.push(item);
  }
  return kept;
}

/// including(x, a, b...): the items of x, and then those of the others that it lacks.
Expected<Json> including(const Values& values) {
  Json all = items(argument(values, 0));
  for (std::size_t i = 1; i < values.size(); ++i) {
    if (std::find(all.items().begin(), all.items().end(), values[i]) == all.items().end()) all.push(values[i]);
  }
  return all;
}

Expected<Json> product(const Values& values) {
  std::int64_t result = 1;
  for (const auto& item : argument(values, 0).items()) {
    if (__builtin_mul_overflow(result, item.integer(), &result)) return fail("the product does not fit in 64 bits");
  }
  return result;
}

Expected<Json> lcm(const Values& values) {
  std::int64_t result = 1;
  for (const auto& value : values) {
    if (value.integer() < 1) return fail("a size is not positive");
    if (__builtin_mul_overflow(result / std::gcd(result, value.integer()), value.integer(), &result))
      return fail("the product does not fit in 64 bits");
  }
  return result;
}

/// occurrences(text, letters): how many of the text's characters are among the letters.
Expected<Json> occurrences(const Values& values) {
  const std::string& text = argument(values, 0).text();
  const std::string& letters = argument(values, 1).text();
  return std::count_if(text.begin(), text.end(), [&](char c) { return letters.find(c) != std::string::npos; });
}

/// pieces(text, separator), empty ones too.
Expected<Json> pieces(const Values& values) {
  const auto all = split(argument(values, 0).text(), argument(values, 1).text().c_str()[0]);
  return all.empty() ? Strings{""} : Strings(all.begin(), all.end());
}

/// layout(x): a pipeline layout with a letter for each layer and | between stages.
Expected<Json> layout(const Values& values) {
  if (auto letters = layout_letters(argument(values, 0))) return std::move(*letters);
  return fail(fmt::format("the layout has more than {} layers", longest_python_list));
}

/// stages_with(layout, letter): the numbers, from 0, of the stages that hold such a layer.
Expected<Json> stages_with(const Values& values) {
  Json found = Json::array();
  int number = 0;
  for (const auto stage : split(argument(values, 0).text(), '|')) {
    if (contains(stage, argument(values, 1).text())) found.push(number);
    ++number;
  }
  return found;
}

Expected<Json> whole_numbers(const Values& values) {
  const auto all = split(argument(values, 0).text(), ',');
  return std::all_of(all.begin(), all.end(), [](auto piece) { return python_int(piece).has_value(); });
}

/// "250B" as a number.
std::optional<std::int64_t> scaled_count(std::string_view text) {
  const auto power = text.empty() ? std::string_view::npos : std::string_view("kmbt").find(lower(text).back());
  auto number = python_float(text.substr(0, text.size() - (power == std::string_view::npos ? 0 : 1)));
  for (std::size_t i = 0; number && i < power + 1; ++i) *number *= 1000;
  return number && *number > -9e18 && *number < 9e18 ? std::optional(static_cast<std::int64_t>(*number)) : std::nullopt;
}

/// batch_schedule(text, seq_length): the batch sizes of "0:768 250B:1536" in order, or nil if Megatron refuses it.
Expected<Json> batch_schedule(const Values& values) {
  const std::int64_t length = std::max<std::int64_t>(argument(values, 1).integer(), 1);
  const std::string text = replace_all(argument(values, 0).text(), ",", " ");
  std::vector<std::pair<std::int64_t, std::int64_t>> steps;
  for (const auto entry : words(text)) {
    const auto colon = entry.find(':');
    if (colon == std::string_view::npos) return Json();
    const auto tokens = scaled_count(entry.substr(0, colon));
    const auto size = scaled_count(entry.substr(colon + 1));
    if (!tokens || !size || *tokens < 0 || *size < 1) return Json();
    steps.emplace_back(*tokens / length, *size);
  }
  std::sort(steps.begin(), steps.end());
  const auto same_start = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (steps.empty() || steps[0].first != 0 || std::adjacent_find(steps.begin(), steps.end(), same_start) != steps.end())
    return Json();
  Json sizes = Json::array();
  for (const auto& step : steps) sizes.push(step.second);
  return sizes;
}

Expected<Json> all_multiples(const Values& values) {
  const auto& numbers = argument(values, 0).items();
  const std::int64_t unit = argument(values, 1).integer();
  return unit > 0 &&
         std::all_of(numbers.begin(), numbers.end(), [&](const Json& n) { return n.integer() % unit == 0; });
}

/// heterogeneous(json, name): a member of a heterogeneous model's config. "heads_in_group" is the distinct values of
/// its blocks, and "rope_factor" that of its rope_scaling.
Expected<Json> heterogeneous(const Values& values) {
  const Json config = Json::parse(argument(values, 0).text()).value_or(Json());
  const std::string& name = argument(values, 1).text();
  if (name == "rope_factor") return config["rope_scaling"]["factor"];
  if (name != "heads_in_group") return config[name];
  Values heads{Json::array()};
  for (const auto& block : config["block_configs"].items()) {
    if (const Json& count = block["attention"]["n_heads_in_group"]; !count.is_null()) heads.push_back(count);
  }
  return including(heads);
}

}  // namespace

void define_megatron_functions(Evaluator& evaluator) {
  evaluator.define("items", [](const Values& values) { return items(argument(values, 0)); });
  evaluator.define("among", [](const Values& values) { return filtered(values, true); });
  evaluator.define("besides", [](const Values& values) { return filtered(values, false); });
  evaluator.define("including", including);
  evaluator.define("product", product);
  evaluator.define("lcm", lcm);
  evaluator.define("all_multiples", all_multiples);
  evaluator.define("occurrences", occurrences);
  evaluator.define("pieces", pieces);
  evaluator.define("whole_numbers", whole_numbers);
  evaluator.define("layout", layout);
  evaluator.define("stages_with", stages_with);
  evaluator.define("batch_schedule", batch_schedule);
  evaluator.define("heterogeneous", heterogeneous);
}

}  // namespace shunter
