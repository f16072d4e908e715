#include "megatron/parse_flags.hpp"

#include <algorithm>
#include <cmath>

#include "megatron/python_values.hpp"
#include "rules/evaluator.hpp"

namespace shunter {
namespace {

using Action = MegatronFlag::Action;
using Type = MegatronFlag::Type;
using Words = std::vector<std::string_view>;

constexpr std::string_view removed_flags =
#include "data/megatron-removed-flags.tsv.inc"
    ;

std::string quoted(std::string_view word) { return fmt::format("'{}'", excerpt(word, 60)); }

/// argparse knows no exponents here, so it takes -1e-3 for a flag.
bool is_negative_number(std::string_view word) {
  const auto point = word.find('.');
  if (point == std::string_view::npos) return all_digits(word.substr(1));
  return (point == 1 || all_digits(word.substr(1, point - 1))) && all_digits(word.substr(point + 1));
}

std::optional<Json> convert(std::string_view text, Type type) {
  if (type == Type::int_tuple) return python_int_tuple(text);
  if (type == Type::int_or_list) return python_int_or_list(text);
  if (type == Type::boolean) return Json(!text.empty());
  if (type == Type::text) return Json(text);
  Json number = type == Type::integer ? Json(python_int(text)) : Json(python_float(text));
  return number.is_null() ? std::nullopt : std::optional<Json>(std::in_place, std::move(number));
}

std::string_view wanted_by(Type type) {
  if (type == Type::integer) return "a whole number";
  if (type == Type::number) return "a number";
  return type == Type::int_tuple ? "whole numbers with commas between them" : "a whole number or a list expression";
}

/// The fix for what an editor or a web page left in a word, if it left anything.
std::string fix_for_slip(std::string_view word, std::string otherwise) {
  if (contains(word, "\r")) return "it has a carriage return: save the script with LF line ends";
  if (!word.empty() && trim(word).empty()) return "drop the blanks after the backslash that ends the line";
  if (contains(word, "\u00A0")) return "it has a no-break space: type an ordinary one";
  if (word.starts_with("\u2013") || word.starts_with("\u2014")) return "it starts with a long dash: type two hyphens";
  return otherwise;
}

std::string fix_for_value(std::string_view text, Type type) {
  constexpr double largest = 9e18;
  if (type == Type::int_or_list)
    return fmt::format("write it like 2 or '([0]*3+[1])*8', with no spaces and at most {} items", longest_python_list);
  if (type == Type::int_tuple) return "write it like 127,0";
  const auto number = python_float(text);
  if (!number) return type == Type::integer ? "write it in digits alone" : "write it like 0.0003 or 3e-4";
  if (!(std::abs(*number) < largest)) return "give a number that fits in 64 bits";
  return *number == std::floor(*number) ? fmt::format("write {}", static_cast<std::int64_t>(*number))
                                        : "leave out the fraction";
}

class Parser {
 public:
  Parser(const Strings& words, const FlagTable& table) : words_(words), table_(table) {
    if (table.allows_abbreviations()) sorted_spellings_ = table.spellings();
    std::sort(sorted_spellings_.begin(), sorted_spellings_.end());
  }

  ParsedFlags parse() && {
    if (const Words stray = take_values(MegatronFlag::unlimited); !stray.empty()) {
      refuse("flags.stray-value", stray.front(), fmt::format("{} stands before the first flag.", quoted(stray.front())),
             fix_for_slip(stray.front(), "give only Megatron's flags, without the launcher and the script"));
    }
    while (next_ < words_.size()) read_flag(words_[next_++]);
    for (const auto& flag : table_.flags()) {
      if (!flag.is_required || places_.contains(flag.dest)) continue;
      const std::string& name = flag.spellings.front();
      refuse("flags.required", name, fmt::format("{} is required.", name), "add it", &flag);
    }
    return std::move(parsed_);
  }

 private:
  [[nodiscard]] bool is_value(std::string_view word) const {
    if (word.size() < 2 || word.front() != '-') return true;
    if (table_.find(word.substr(0, word.find('='))) != nullptr) return false;
    return is_negative_number(word) || contains(word, " ");
  }

  Words take_values(int most) {
    Words values;
    while (std::ssize(values) < most && next_ < words_.size() && is_value(words_[next_]))
      values.emplace_back(words_[next_++]);
    return values;
  }

  void refuse(std::string rule, std::string_view name, std::string message, std::string fix,
              const MegatronFlag* meant = nullptr) {
    parsed_.faults.push_back(
        {{std::move(rule), false, {excerpt(name, 200)}, std::move(message), std::move(fix)}, meant});
  }

  /// What the flag's DEST holds so far.
  GivenFlag& given_for(const MegatronFlag& flag) {
    const auto [place, is_new] = places_.try_emplace(flag.dest, parsed_.given.size());
    if (is_new) parsed_.given.push_back({&flag, {}, flag.default_value});
    return parsed_.given[place->second];
  }

  /// The one spelling that begins with `name`, where the table allows that; else `name`.
  [[nodiscard]] std::string completed(std::string_view name) const {
    if (table_.find(name) != nullptr) return std::string(name);
    const auto first = std::lower_bound(sorted_spellings_.begin(), sorted_spellings_.end(), name);
    const auto matches = [&](auto each) { return each != sorted_spellings_.end() && each->starts_with(name); };
    return matches(first) && !matches(first + 1) ? *first : std::string(name);
  }

  void read_flag(std::string_view word) {
    const auto equals = word.find('=');
    const std::string name = completed(word.substr(0, equals));
    const MegatronFlag* flag = table_.find(name);
    if (flag == nullptr) {
      take_values(MegatronFlag::unlimited);
      return refuse_unknown(name);
    }
    const Words values = equals == std::string_view::npos ? take_values(flag->most) : Words{word.substr(equals + 1)};
    const Words stray = take_values(MegatronFlag::unlimited);
    if (!flag->takes_value() && (!values.empty() || !stray.empty())) {
      const auto value = values.empty() ? stray.front() : values.front();
      return refuse("flags.unwanted-value", name, fmt::format("{} takes no value, but has {}.", name, quoted(value)),
                    fix_for_slip(value, "give the flag alone, or leave it out"), flag);
    }
    if (!stray.empty()) {
      refuse("flags.stray-value", name, fmt::format("{} is one value too many for {}.", quoted(stray.front()), name),
             fix_for_slip(stray.front(), flag->is_list && equals != std::string_view::npos
                                             ? "write a space for the equals sign"
                                             : "drop it, or put quotes round a value with spaces"));
    }
    if (std::ssize(values) < flag->fewest) return refuse_missing(*flag, name);
    if (flag->action == Action::help)
      return refuse("flags.help", name, fmt::format("{} makes Megatron print its help and stop.", name), "drop it");
    if (auto value = value_of(*flag, name, values)) store(*flag, name, std::move(*value));
  }

  void store(const MegatronFlag& flag, const std::string& name, Json value) {
    GivenFlag& given = given_for(flag);
    given.flag = &flag;
    given.spelling = name;
    if (flag.action != Action::append && flag.action != Action::extend) {
      given.value = flag.action == Action::count ? Json(given.value.integer() + 1) : std::move(value);
      return;
    }
    if (given.value.kind() != Json::Kind::array) given.value = Json::array();
    if (flag.action == Action::append || !flag.is_list) return given.value.push(std::move(value));
    for (const auto& item : value.items()) given.value.push(item);
  }

  void refuse_missing(const MegatronFlag& flag, const std::string& name) {
    std::string fix = "write it after the flag; is a shell variable empty?";
    if (next_ < words_.size() && python_float(words_[next_]))
      fix = fmt::format("argparse takes {1} for a flag: write {0}={1}", name, excerpt(words_[next_++], 60));
    const std::string count = flag.fewest == 1 ? "a value" : fmt::format("{} values", flag.fewest);
    refuse("flags.missing-value", name, fmt::format("{} needs {}.", name, count), fix, &flag);
  }

  std::optional<Json> value_of(const MegatronFlag& flag, const std::string& name, const Words& texts) {
    if (flag.action == Action::store_true || flag.action == Action::store_false)
      return Json(flag.action == Action::store_true);
    if (flag.action == Action::boolean_optional) return Json(!name.starts_with("--no-"));
    Json values = Json::array();
    for (const auto text : texts) {
      auto value = checked_value(flag, name, text);
      if (!value) return std::nullopt;
      values.push(std::move(*value));
    }
    if (flag.is_list) return values;
    return texts.empty() ? flag.constant : values.items().front();
  }

  std::optional<Json> checked_value(const MegatronFlag& flag, const std::string& name, std::string_view text) {
    auto value = convert(text, flag.type);
    if (!value) {
      refuse("flags.bad-value", name, fmt::format("{} takes {}, not {}.", name, wanted_by(flag.type), quoted(text)),
             fix_for_slip(text, fix_for_value(text, flag.type)), &flag);
    } else if (!flag.choices.empty() && std::count(flag.choices.begin(), flag.choices.end(), *value) == 0) {
      Strings choices;
      for (const auto& choice : flag.choices) choices.push_back(show_value(choice));
      refuse("flags.bad-choice", name,
             fmt::format("{} cannot be {}. The choices are {}.", name, quoted(text), join(choices, ", ")),
             fix_for_slip(text, suggest(text, choices, "use one of the choices")), &flag);
      return std::nullopt;
    }
    return value;
  }

  void refuse_unknown(const std::string& name) {
    const std::string fork_hint = "if your Megatron has it, give its flag table with --flags";
    for (const auto line : split(removed_flags, '\n')) {
      if (!line.starts_with(name)) continue;
      const auto fields = split(line, '\t');
      if (fields.size() < 3 || fields[0] != name) continue;
      return refuse("flags.removed", name,
                    fmt::format("{} was removed from Megatron-LM in {} (commit {}).", name, fields[1], fields[2]),
                    fields.size() > 3 ? std::string(fields[3]) : "drop it; " + fork_hint);
    }
    const std::string hint = near_miss(name);
    const auto quote = hint.find('\'');
    refuse("flags.unknown", name, fmt::format("{} has no flag {}.", table_.version(), excerpt(name, 80)),
           fix_for_slip(name, hint.empty() ? "drop it; " + fork_hint : hint),
           hint.empty() ? nullptr : table_.find(hint.substr(quote + 1, hint.rfind('\'') - quote - 1)));
  }

  [[nodiscard]] std::string near_miss(const std::string& name) const {
    constexpr std::size_t most_worth_a_search = 20;
    if (parsed_.faults.size() >= most_worth_a_search || name.size() < 4) return {};
    const std::string dashed = replace_all(name, "_", "-");
    if (table_.find(dashed) != nullptr) return fmt::format("did you mean '{}'?", dashed);
    // A setting's own name often differs from its flag: --layernorm-zero-centered-gamma for --apply-layernorm-1p.
    const MegatronFlag* same = table_.find_dest(replace_all(name.substr(2), "-", "_"));
    if (same == nullptr) return suggest(dashed, table_.spellings());
    if (same->action != Action::store_false) return fmt::format("did you mean '{}'?", same->spellings.front());
    return fmt::format("drop it; that is the default, which {} turns off", same->spellings.front());
  }

  const Strings& words_;
  const FlagTable& table_;
  Strings sorted_spellings_;                                  ///< only where they may be abbreviated
  std::unordered_map<std::string_view, std::size_t> places_;  ///< of each DEST among those given
  std::size_t next_ = 0;
  ParsedFlags parsed_;
};

}  // namespace

ParsedFlags parse_flags(const Strings& words, const FlagTable& table) { return Parser(words, table).parse(); }

}  // namespace shunter
