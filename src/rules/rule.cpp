#include "rules/rule.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "rules/expression.hpp"
#include "rules/rule_keys.hpp"
#include "rules/toml_file.hpp"

namespace shunter {
namespace {

using Kind = Value::Kind;

constexpr std::size_t most_rules = 25'000;

Expected<std::string> text_of(const Value& member) {
  if (member.kind == Kind::text && !trim(member.text).empty()) return std::string(trim(member.text));
  return fail(fmt::format("{} must be text that is not empty", member.key), "put it in quotes");
}

Expected<Strings> texts_of(const Value& member) {
  Strings texts;
  for (const auto& item : member.items) {
    if (item.kind == Kind::text) texts.push_back(item.text);
  }
  if (member.kind == Kind::list && texts.size() == member.items.size()) return texts;
  return fail(fmt::format("{} must be a list of keys", member.key), R"(write it like ["args.num_layers"])");
}

Expected<bool> flag_of(const Value& member) {
  if (member.kind == Kind::boolean) return member.text == "true";
  return fail(fmt::format("{} must be true or false", member.key), "write it without quotes");
}

template <class T>
Expected<void> assign(T& field, Expected<T> value) {
  SHUNTER_TRY(field, std::move(value));
  return {};
}

Expected<bool> is_warning(const Value& severity) {
  const std::string word = lower(trim(severity.text));
  if (word == "warning" || word == "error") return word == "warning";
  return fail(R"(severity must be "error" or "warning")", "write one of them, in quotes");
}

Expected<void> read_member(Rule& rule, const Value& member) {
  const std::string& key = member.key;
  if (key.starts_with("set.")) {
    rule.set.emplace_back(key.substr(4), member.json());
    return {};
  }
  if (key.starts_with("derive.")) return assign(rule.derive.emplace_back(key.substr(7), "").second, text_of(member));
  for (const RuleKey& known : rule_keys) {
    if (known.name != key) continue;
    switch (known.form) {
      case RuleKey::Form::text: return assign(rule.*known.text, text_of(member));
      case RuleKey::Form::keys: return assign(rule.*known.keys, texts_of(member));
      case RuleKey::Form::flag: return assign(rule.*known.flag, flag_of(member));
      case RuleKey::Form::severity: return assign(rule.is_warning, is_warning(member));
      case RuleKey::Form::table:
        return fail(fmt::format("{} must be a table with a key in it", key),
                    R"(write it like set = { "bind.mem" = "bind" })");
    }
  }
  Strings names;
  for (const RuleKey& known : rule_keys) names.emplace_back(known.name);
  return fail(fmt::format("unknown key '{}' in [[rule]]", excerpt(key, 60)),
              suggest(key, names, "the keys are " + join(names, ", ")));
}

Expected<void> check_whole(const Rule& rule) {
  if (rule.id.empty()) return fail("the rule has no id", R"(add one: id = "my-rule")");
  if (rule.disable) return {};
  const std::string id = excerpt(rule.id, 80);
  const bool sets = !rule.set.empty() || !rule.derive.empty();
  if (sets && !rule.require.empty())
    return fail(fmt::format("rule {} has both require and set", id), "make two rules of it");
  if (!sets && rule.require.empty())
    return fail(fmt::format("rule {} does nothing", id), "give it require or set, or disable = true");
  if (rule.because.empty() && !(rule.is_routine && sets))
    return fail(fmt::format("rule {} does not say why", id), R"(add because = "...")");
  return {};
}

}  // namespace

Checked<Rules> parse_rules(std::string_view text, const std::string& path) {
  const auto entries = parse_toml(text, path);
  if (!entries) return tl::make_unexpected(Errors{entries.error()});
  const auto place = [&](int line) { return fmt::format("{}:{}", path, line); };
  Rules rules;
  Errors errors;
  std::set<std::string> ids;
  for (const auto& entry : *entries) {
    if (entry.key != "rule" || entry.value.kind != Kind::list) {
      return tl::make_unexpected(Errors{{fmt::format("'{}' does not belong in a rule file", excerpt(entry.key, 60)),
                                         "begin each rule with [[rule]]", place(entry.line)}});
    }
    if (entry.value.items.size() > most_rules) {
      return tl::make_unexpected(Errors{{fmt::format("the file has more than the limit of {} rules", most_rules),
                                         "let one rule cover several cases, with one_of() or derive",
                                         place(entry.value.items[most_rules].line)}});
    }
    for (const auto& table : entry.value.items) {
      Rule& rule = rules.emplace_back(Rule{"", place(table.line)});
      const std::size_t errors_before = errors.size();
      for (const auto& member : table.items) {
        if (auto read = read_member(rule, member); !read)
          errors.emplace_back(std::move(read.error())).place = place(member.line);
      }
      if (errors.size() > errors_before) continue;
      if (auto whole = check_whole(rule); !whole) {
        errors.emplace_back(std::move(whole.error())).place = rule.origin;
      } else if (!ids.insert(rule.id).second) {
        errors.push_back(
            {fmt::format("the file has two rules with the id {}", excerpt(rule.id, 80)), "rename one", rule.origin});
      }
    }
  }
  if (!errors.empty()) return tl::make_unexpected(std::move(errors));
  return rules;
}

Checked<Rules> read_rules(const std::string& path) {
  constexpr std::size_t largest_file = 4 << 20;
  const auto text = read_text_file(path, largest_file);
  if (!text) return tl::make_unexpected(Errors{text.error()});
  return parse_rules(*text, path);
}

bool is_about_megatron(const Rule& rule) {
  static const auto tables = words(
      "args assumed given model optimizer ddp checkpoint comm_overlap dataset dist env_vars ft inprocess_restart "
      "logger mixed_precision nvrx_straggler peft profiling rerun_state_machine rng scheduler straggler "
      "tensor_inspect tokenizer train validation");
  const std::string text = fmt::format("{}\n;{}", rule.when, rule.require);
  Strings names = names_in_expression(text);
  if (has_function(text))
    std::erase_if(names, [](const std::string& name) { return name != "args" && !contains(name, "."); });  // locals
  for (const auto& entry : rule.set) names.push_back(entry.first);
  for (const auto& entry : rule.derive) names.push_back(entry.first);
  return std::any_of(names.begin(), names.end(), [](std::string_view name) {
    // A job has a key of that name too.
    return name != "scheduler" &&
           std::find(tables.begin(), tables.end(), name.substr(0, name.find('.'))) != tables.end();
  });
}

void merge_rules(RuleList& rules, const RuleList& later) {
  std::map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < rules.size() && !later.empty(); ++i) places[rules[i]->id] = i;
  for (const Rule* rule : later) {
    const auto [place, is_new] = places.emplace(rule->id, rules.size());
    if (is_new) rules.emplace_back();
    rules[place->second] = rule;
  }
  std::erase_if(rules, [](const Rule* rule) { return rule->disable; });
}

RuleList list_of(const Rules& rules) {
  RuleList list;
  for (const auto& rule : rules) list.push_back(&rule);
  return list;
}

}  // namespace shunter
