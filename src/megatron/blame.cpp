#include "megatron/blame.hpp"

#include <algorithm>
#include <set>

namespace shunter {
namespace {

constexpr std::size_t longest_value = 60;

void add_once(Strings& texts, std::string text) {
  if (!is_among(text, texts)) texts.push_back(std::move(text));
}

/// A value as it stands on a command line.
std::string typed(const Json& value) {
  Strings items;
  for (const auto& item : value.items()) items.push_back(show_value(item));
  return excerpt(value.kind() == Json::Kind::array ? join(items, " ") : show_value(value), longest_value);
}

std::string typed(const GivenFlag& given) {
  return given.flag->takes_value() ? fmt::format("{} {}", given.spelling, typed(given.value)) : given.spelling;
}

/// The setting whose flag stands for this one: itself, or the one of its sources that the user gave, or the first.
std::size_t stand_in(std::size_t setting, const CommandFacts& facts) {
  const auto& sources = facts.settings().all()[setting].sources;
  const auto given = std::find_if(sources.begin(), sources.end(), [&](auto each) { return facts.given(each); });
  return given != sources.end() ? *given : sources.empty() ? setting : sources.front();
}

/// A mention of a setting, with the verb before it, as a flag.
std::string as_flag(std::string_view verb, std::size_t setting, const CommandFacts& facts) {
  setting = stand_in(setting, facts);
  const CommandSetting& known = facts.settings().all()[setting];
  if (known.flag == nullptr) return fmt::format("{}{}", verb, known.name);
  const std::string& name = facts.given(setting) ? facts.given(setting)->spelling : known.flag->spellings.front();
  if (verb.empty()) return name;
  const bool is_negative = known.flag->action == MegatronFlag::Action::store_false;
  return fmt::format("{} {}", (verb == "turn on ") != is_negative ? "add" : "drop", name);
}

/// The rules of the core configs serve YAML files too, so they say "turn off model.add_bias_linear".
std::string in_flags(std::string_view text, const CommandFacts& facts) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789_.";
  std::string result;
  while (!text.empty()) {
    auto word = text.substr(0, std::max<std::size_t>(text.find_first_not_of(letters), 1));
    while (word.size() > 1 && word.back() == '.') word.remove_suffix(1);
    text.remove_prefix(word.size());
    const auto setting = facts.settings().find_key(word);
    if (!setting) {
      result += word;
      continue;
    }
    std::string_view verb;
    for (const std::string_view each : {"turn on ", "turn off ", "unset "}) {
      if (result.ends_with(each)) verb = each;
    }
    result.resize(result.size() - verb.size());
    result += as_flag(verb, *setting, facts);
  }
  return result;
}

/// Gathers the flags and values behind one failure.
class Blame {
 public:
  /// The `when` of a built-in rule reads many flags that the user has never heard of; `is_brief` leaves those out.
  Blame(const RuleOutcome& outcome, const CommandFacts& facts, bool is_brief)
      : outcome_(outcome), facts_(facts), is_brief_(is_brief) {}

  /// `is_required` for what the failing condition read: a flag that is missing there may be the one to add.
  void add(const Read& read, bool is_required) {
    const auto setting = facts_.settings().find_key(read.key);
    if (!setting) return add_outside(read);
    const CommandSetting& known = facts_.settings().all()[*setting];
    if (is_world_size(*setting)) return follow(*setting);
    if (known.flag != nullptr && read.value == facts_.parsed(*setting)) {
      if (facts_.given(*setting) == nullptr) add_default(*known.flag, read.value, is_required);
    } else {
      add_derived(*setting, read.value, is_required);
    }
    follow(*setting);
  }

  /// Names the flag of a setting, whether it was given or not.
  void name(const std::string& key) {
    const auto setting = facts_.settings().find_key(key);
    if (!setting) return;
    follow(*setting);
    const MegatronFlag* flag = facts_.settings().all()[stand_in(*setting, facts_)].flag;
    if (flag != nullptr && facts_.given(*setting) == nullptr) add_once(absent_, flag->spellings.front());
  }

  [[nodiscard]] Strings flags() const {
    Strings all = given_;
    for (const auto& flag : absent_) add_once(all, flag);
    return all.empty() ? defaults_ : all;
  }

  [[nodiscard]] const Strings& values() const { return values_; }

 private:
  [[nodiscard]] bool is_world_size(std::size_t setting) const {
    return facts_.settings().all()[setting].name == "world_size";
  }

  void add_outside(const Read& read) {
    const std::string value = excerpt(show_value(read.value), longest_value);
    if (!read.key.starts_with("env.")) return add_once(values_, fmt::format("{} = {}", read.key, value));
    const std::string name = read.key.substr(4);
    add_once(read.value.is_null() ? absent_ : given_, name);
    add_once(values_, fmt::format("{}{}{}", name, read.value.is_null() ? " " : "=", value));
  }

  void add_default(const MegatronFlag& flag, const Json& value, bool is_required) {
    const std::string& name = flag.spellings.front();
    const bool has_value = flag.takes_value() && !typed(value).empty() && !value.is_null();
    if (is_required || !is_brief_)
      add_once(values_, has_value ? fmt::format("{} {} (default)", name, typed(value)) : "no " + name);
    add_once(is_required && !value.is_numeric() ? absent_ : defaults_, name);
  }

  void add_derived(std::size_t setting, const Json& value, bool is_required) {
    const CommandSetting& known = facts_.settings().all()[setting];
    const bool is_plain = known.flag == nullptr && value == *known.first;
    if (is_plain && (value.is_numeric() || (is_brief_ && !is_required))) return;
    const GivenFlag* source = facts_.given(stand_in(setting, facts_));
    if (source == nullptr || !(source->value == value)) {
      add_once(values_, fmt::format("{} = {}", known.name.substr(known.name.find('.') + 1),
                                    excerpt(show_value(value), longest_value)));
    }
    const MegatronFlag* flag = facts_.settings().all()[stand_in(setting, facts_)].flag;
    if (flag != nullptr && source == nullptr)
      add_once(is_required && !value.is_numeric() ? absent_ : defaults_, flag->spellings.front());
  }

  /// Adds the flags that the user gave for a setting, and for those that its value came from.
  void follow(std::size_t setting) {
    if (!followed_.insert(setting).second) return;
    const CommandSetting& known = facts_.settings().all()[setting];
    if (is_world_size(setting)) {
      add_once(given_, "WORLD_SIZE");
      if (facts_.value(setting) != nullptr) add_once(values_, "world size " + typed(*facts_.value(setting)));
      return;
    }
    if (const GivenFlag* given = facts_.given(setting)) {
      add_once(given_, given->spelling);
      add_once(values_, typed(*given));
    }
    for (const std::size_t source : known.sources) follow(source);
    if (!known.sources.empty()) return;
    for (const auto& change : outcome_.changes) {
      if (facts_.settings().find_key(change.key) != setting) continue;
      for (const auto& read : change.reads) {
        if (const auto source = facts_.settings().find_key(read.key)) follow(*source);
      }
    }
  }

  const RuleOutcome& outcome_;
  const CommandFacts& facts_;
  bool is_brief_;
  std::set<std::size_t> followed_;
  Strings given_;
  Strings absent_;
  Strings defaults_;
  Strings values_;
};

/// Whether a fork cannot have this built-in check: the rule asks only for flags that the fork lacks, or applies only
/// because of the fork's own defaults.
bool is_foreign_to_fork(const RuleFailure& failure, const CommandFacts& facts) {
  const auto defaults_with = [&](const Reads& reads, bool CommandSetting::*mark) {
    std::ptrdiff_t marked = 0;
    for (const auto& read : reads) {
      const auto setting = facts.settings().find_key(read.key);
      if (!setting || facts.given(*setting) != nullptr || !(read.value == facts.parsed(*setting)))
        return std::ptrdiff_t{0};
      marked += facts.settings().all()[*setting].*mark ? 1 : 0;
    }
    return marked;
  };
  const auto lacking = defaults_with(failure.required, &CommandSetting::is_lacking);
  return failure.rule->is_built_in && ((lacking > 0 && lacking == std::ssize(failure.required)) ||
                                       defaults_with(failure.guards, &CommandSetting::has_other_default) > 0);
}

}  // namespace

std::vector<CheckProblem> blame_flags(const RuleOutcome& outcome, const CommandFacts& facts) {
  std::vector<CheckProblem> problems;
  for (const auto& failure : outcome.failures) {
    if (is_foreign_to_fork(failure, facts)) continue;
    Blame blame(outcome, facts, failure.rule->is_built_in);
    for (const auto& read : failure.required) blame.add(read, true);
    for (const auto& read : failure.guards) blame.add(read, false);
    for (const auto& key : failure.rule->blame) blame.name(key);
    std::string message = in_flags(failure.because, facts);
    if (!blame.values().empty())
      message += fmt::format("{} Here: {}.", message.ends_with('.') ? "" : ".", join(blame.values(), ", "));
    // The nearest values that work cannot be found for every size.
    const bool has_gap = failure.rule->is_built_in && contains(failure.fix, " ?");
    problems.push_back({failure.rule->id, failure.rule->is_warning, blame.flags(), std::move(message),
                        has_gap ? "look for a size that is far out of range" : in_flags(failure.fix, facts)});
  }
  return problems;
}

std::vector<CheckCorrection> corrections_of(const RuleOutcome& outcome, const CommandFacts& facts) {
  std::vector<CheckCorrection> corrections;
  for (const auto& change : outcome.changes) {
    if (change.rule->is_routine) continue;
    const std::size_t setting = *facts.settings().find_key(change.key);
    const CommandSetting& known = facts.settings().all()[setting];
    std::erase_if(corrections, [&](const CheckCorrection& earlier) { return earlier.dest == known.name; });
    const Json& after = facts.value(setting) != nullptr ? *facts.value(setting) : change.after;
    if (known.flag == nullptr || after == facts.parsed(setting)) continue;
    const GivenFlag* given = facts.given(setting);
    corrections.push_back({std::string(known.name), facts.parsed(setting), after, in_flags(change.because, facts),
                           given != nullptr, given != nullptr ? typed(*given) : "", change.rule->id,
                           after.is_null() || after.kind() == Json::Kind::array});
  }
  return corrections;
}

}  // namespace shunter
