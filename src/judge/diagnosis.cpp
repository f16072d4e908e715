#include "judge/diagnosis.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/id_set.hpp"
#include "judge/log_line.hpp"
#include "rules/toml_file.hpp"

namespace shunter {
namespace {

constexpr std::string_view built_in =
#include "data/signatures.toml.inc"
    ;

Expected<void> set_field(Signature& signature, std::string_view field, const Value& value) {
  const auto require = [&](Value::Kind kind, std::string_view what) -> Expected<void> {
    if (value.kind == kind) return {};
    return fail(fmt::format("{} must be {}, not {}", field, what, value.kind_name()));
  };
  if (field == "patterns") {
    SHUNTER_CHECK(require(Value::Kind::list, "a list"));
    for (const auto& item : value.items) {
      SHUNTER_TRY(Pattern pattern, Pattern::compile(item.text));
      signature.patterns.push_back(std::move(pattern));
    }
  } else if (field == "summary" || field == "advice") {
    SHUNTER_CHECK(require(Value::Kind::text, "text"));
    (field == "summary" ? signature.summary : signature.advice) = value.text;
  } else if (field == "infrastructure") {
    SHUNTER_CHECK(require(Value::Kind::boolean, "true or false"));
    signature.is_infrastructure = value.text == "true";
  } else if (field == "role") {
    const Strings roles{"cause", "symptom", "end"};  // in the order of the enum
    const auto role = std::find(roles.begin(), roles.end(), lower(trim(value.text)));
    if (role == roles.end())
      return fail(fmt::format("'{}' is not a role", excerpt(value.text, 40)), "use cause, symptom or end");
    signature.role = static_cast<Signature::Role>(role - roles.begin());
  } else {
    const Strings fields{"summary", "patterns", "advice", "role", "infrastructure"};
    return fail(fmt::format("unknown key '{}' in a signature", excerpt(field, 60)),
                suggest(field, fields, "under [KIND] the keys are " + join(fields, ", ")));
  }
  return {};
}

Expected<std::vector<Signature>> parse_signatures(const SignatureFile& file) {
  SHUNTER_TRY(const auto entries, parse_toml(file.text, file.name));
  std::vector<Signature> signatures;
  std::vector<int> lacks_patterns_at;
  for (const auto& entry : entries) {
    const auto dot = entry.key.rfind('.');
    const std::string kind = entry.key.substr(0, dot);
    if (signatures.empty() || signatures.back().kind != kind) {
      signatures.push_back({kind, kind});
      lacks_patterns_at.push_back(entry.line);
    }
    const std::string field = dot == std::string::npos ? entry.key : entry.key.substr(dot + 1);
    if (auto set = set_field(signatures.back(), field, entry.value); !set)
      return fail(set.error().message, set.error().hint, fmt::format("{}:{}", file.name, entry.line));
    if (field == "patterns") lacks_patterns_at.back() = 0;
  }
  for (std::size_t i = 0; i < signatures.size(); ++i) {
    if (lacks_patterns_at[i] == 0) continue;
    return fail(fmt::format("[{}] has no patterns", excerpt(signatures[i].kind, 60)),
                "add some; patterns = [] switches a built-in kind off",
                fmt::format("{}:{}", file.name, lacks_patterns_at[i]));
  }
  return signatures;
}

std::optional<int> number_after(std::string_view text, std::string_view before, char end) {
  const auto at = text.find(before);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + before.size());
  return parse_int(trim(text.substr(0, text.find(end))));
}

std::optional<int> srun_label(std::string_view prefixes) { return number_after(prefixes, "", ':'); }

/// Above torchrun's own prefix, srun's label counts nodes and not ranks.
std::optional<int> rank_in(std::string_view prefixes) {
  if (const auto rank = number_after(prefixes, "[rank", ']')) return rank;
  if (const auto rank = number_after(prefixes, ",", ']')) return rank;
  return contains(prefixes, "[default") ? std::nullopt : srun_label(prefixes);
}

}  // namespace

Expected<std::vector<SignatureFile>> read_signature_files(const Strings& paths) {
  constexpr std::size_t largest = 1 << 20;
  std::vector<SignatureFile> files;
  for (const auto& path : paths) {
    SHUNTER_TRY(std::string text, read_text_file(path, largest));
    files.push_back({path, std::move(text)});
  }
  return files;
}

Expected<std::vector<Signature>> load_signatures(const std::vector<SignatureFile>& files) {
  SHUNTER_TRY(auto all, parse_signatures({"data/signatures.toml", std::string(built_in)}));
  for (const auto& file : files) {
    SHUNTER_TRY(const auto more, parse_signatures(file));
    for (const auto& added : more) std::erase_if(all, [&](const Signature& old) { return old.kind == added.kind; });
    all.insert(all.begin(), more.begin(), more.end());
  }
  return all;
}

Diagnosis::Diagnosis(std::vector<Signature> signatures) : signatures_(std::move(signatures)) {
  std::vector<Pattern> all;
  for (const auto& signature : signatures_) all.insert(all.end(), signature.patterns.begin(), signature.patterns.end());
  any_ = Pattern::any_of(all);
}

void Diagnosis::take(std::string_view line, const std::string& log, std::size_t number) {
  const std::string_view raw = without_prefixes(line);
  const std::string_view prefixes = line.substr(0, line.size() - raw.size());
  if (cause_ && cause_->node.empty()) look_for_node(prefixes, raw);
  if (is_settled_ || (any_ && !any_->find(raw, 0))) return;
  const std::string text = valid_utf8(raw);
  for (const auto& signature : signatures_) {
    for (const auto& pattern : signature.patterns) {
      const auto match = pattern.find(text, 0);
      if (!match) continue;
      is_settled_ = signature.role != Signature::Role::symptom;
      if (cause_ && signature.role != Signature::Role::cause) return;
      constexpr std::size_t lead = 100;
      const auto shown = std::string_view(text).substr(match->begin > lead ? match->begin - lead : 0);
      cause_ = {signature, rank_in(prefixes), std::string(match->value), log, number, excerpt(trim(shown), 240)};
      task_ = srun_label(prefixes);
      return;
    }
  }
}

/// srun names the node of a task that failed, and torchrun its own in its last report.
void Diagnosis::look_for_node(std::string_view prefixes, std::string_view text) {
  constexpr std::string_view srun = "srun: error: ";
  if (text.starts_with("  host      : ") && task_ && srun_label(prefixes) == task_) {
    cause_->node = excerpt(words(text).back(), 100);
  } else if (text.starts_with(srun) && task_) {
    const auto parts = split(text.substr(srun.size()), ':');
    const auto tasks = parts.size() > 2 ? words(parts[1]) : std::vector<std::string_view>{};
    if (tasks.size() == 2 && tasks[0].starts_with("task") &&
        IdSet::parse_list(tasks[1]).value_or(IdSet()).contains(*task_))
      cause_->node = excerpt(parts[0], 100);
  }
}

std::string describe(const FailureCause& cause) {
  Strings where;
  if (cause.rank) where.push_back(fmt::format("rank {}", *cause.rank));
  if (!cause.node.empty()) where.push_back("node " + cause.node);
  return fmt::format("first cause: {}, at {}{}{}:{}: {}", cause.signature.summary, join(where, ", "),
                     where.empty() ? "" : ", ", cause.log, cause.line, cause.text);
}

Json to_json(const FailureCause& cause) {
  const auto known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return Json::object({{"kind", cause.signature.kind},
                       {"summary", cause.signature.summary},
                       {"rank", cause.rank},
                       {"node", known(cause.node)},
                       {"log", known(cause.log)},
                       {"line", cause.line == 0 ? Json() : Json(cause.line)},
                       {"text", known(cause.text)},
                       {"advice", known(cause.signature.advice)},
                       {"infrastructure", cause.signature.is_infrastructure}});
}

}  // namespace shunter
