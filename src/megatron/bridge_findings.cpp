#include <algorithm>
#include <set>

#include "megatron/bridge_facts.hpp"

namespace shunter {
namespace {

using Changes = std::vector<const RuleChange*>;

/// The settings of the file that lie behind what a rule read.
class KeysToBlame {
 public:
  KeysToBlame(const RuleOutcome& outcome, const BridgeFacts& facts) : outcome_(outcome), facts_(facts) {}

  void add(const Read& read) {
    const std::string key(plain_bridge_key(read.key));
    const BridgeEntry* entry = facts_.entry(key);
    const auto gave_it = [&](const RuleChange& change) { return change.key == key && change.after == read.value; };
    const bool is_absent = key != read.key && (entry == nullptr || entry->line == 0) &&
                           std::none_of(outcome_.changes.begin(), outcome_.changes.end(), gave_it);
    if (is_absent && !key.starts_with("bridge.") && !is_among(key, assumed_)) assumed_.push_back(key);
    if (is_absent || read.key.starts_with("given.") || !seen_.insert(key).second) return;
    const bool is_as_written = entry != nullptr && entry->line > 0 && entry->given.value_or(read.value) == read.value;
    const std::string shown = excerpt(show_value(read.value), 100);
    if (key == "bridge.world_size") {
      keys_.emplace_back("--world-size");
      values_.push_back("world size " + shown);
    } else if (key.starts_with("env.")) {
      keys_.push_back(key.substr(4));
      values_.push_back(fmt::format("{} = {}", key.substr(4), shown));
    } else if (!key.starts_with("bridge.")) {
      (entry != nullptr && entry->line > 0 ? keys_ : other_keys_).push_back(key);
      values_.push_back(
          fmt::format("{} = {}{}", key, shown, is_as_written ? fmt::format(" (line {})", entry->line) : ""));
    }
    if (is_as_written) return;
    for (const auto& change : outcome_.changes) {
      if (!gave_it(change)) continue;
      for (const auto& source : change.reads) add(source);
    }
  }

  CheckProblem problem(const RuleFailure& failure) && {
    keys_.insert(keys_.end(), other_keys_.begin(), other_keys_.end());
    for (const auto& key : failure.rule->blame) {
      if (seen_.insert(key).second) keys_.push_back(key);
    }
    std::string message = failure.because;
    if (!values_.empty())
      message += fmt::format("{} Here: {}.", message.ends_with('.') ? "" : ".", join(values_, ", "));
    if (!assumed_.empty() && !failure.rule->is_warning)
      message += fmt::format(" This holds unless the recipe sets {}.", join(assumed_, " or "));
    return {failure.rule->id, failure.rule->is_warning, std::move(keys_), std::move(message), failure.fix};
  }

 private:
  const RuleOutcome& outcome_;
  const BridgeFacts& facts_;
  std::set<std::string> seen_;
  Strings keys_;
  Strings other_keys_;
  Strings values_;
  Strings assumed_;  ///< absent, and taken at their defaults
};

bool is_bridges_own(const Rule& rule) { return rule.id.starts_with("bridge."); }

/// A routine rule of Bridge's own that says why is a correction where it overrides the file.
bool corrects(const RuleChange& change, const BridgeEntry& entry) {
  const Rule& rule = *change.rule;
  if (!rule.is_routine) return true;
  return is_bridges_own(rule) && !rule.because.empty() && entry.given && !entry.given->is_null();
}

void add_correction(const Changes& changes, const BridgeEntry& entry, CheckReport& report) {
  const auto found =
      std::find_if(changes.rbegin(), changes.rend(), [&](const RuleChange* each) { return corrects(*each, entry); });
  if (found == changes.rend()) return;
  const RuleChange& change = **found;
  const Json& after = changes.back()->after;
  const std::string because = change.because.empty() ? change.rule->because : change.because;
  const bool is_from_precision = changes.size() > 1 && changes.front()->rule->id == "bridge.precision.override";
  if (entry.given == after) {
    std::string note =
        fmt::format("mixed_precision's {} has no effect. {}", change.key.substr(change.key.find('.') + 1), because);
    if (is_from_precision && !is_among(note, report.notes)) report.notes.push_back(std::move(note));
    return;
  }
  const BridgeSetting* setting = find_bridge_setting(change.key);
  const bool only_restates_default = entry.path.empty() && change.rule->is_built_in && !is_bridges_own(*change.rule) &&
                                     setting != nullptr && setting->default_value() == after;
  if (only_restates_default) return;
  const bool is_given = entry.line > 0 || is_from_precision;
  report.corrections.push_back(
      {change.key, entry.given.value_or(change.before), after, because, is_given, "", change.rule->id});
}

}  // namespace

void add_bridge_findings(const RuleOutcome& outcome, const BridgeFacts& facts, CheckReport& report) {
  for (const auto& failure : outcome.failures) {
    KeysToBlame blame(outcome, facts);
    for (const auto& read : failure.required) blame.add(read);
    for (const auto& read : failure.guards) blame.add(read);
    report.problems.push_back(std::move(blame).problem(failure));
  }

  std::map<std::string_view, Changes> by_key;
  for (const auto& change : outcome.changes) by_key[change.key].push_back(&change);
  for (const auto& change : outcome.changes) {
    const Changes& changes = by_key[change.key];
    if (&change == changes.back() && !change.key.starts_with("bridge."))
      add_correction(changes, *facts.entry(change.key), report);
  }

  const auto skipped = std::count_if(outcome.undecided.begin(), outcome.undecided.end(),
                                     [](const Rule* rule) { return !rule->require.empty() && !rule->is_warning; });
  if (skipped > 0) {
    report.notes.push_back(fmt::format("Skipped {} on settings that are absent{}.",
                                       counted(static_cast<std::size_t>(skipped), "check"),
                                       report.is_rejected() ? " or wrong" : ""));
  }
}

}  // namespace shunter
