#include "judge/pattern.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>

namespace shunter {
namespace {

/// Text to look for in many short lines. memmem would build its table again for each; memchr for the
/// text's rarest character needs none.
class Needle {
 public:
  explicit Needle(std::string text = "") : text_(std::move(text)) {
    constexpr std::string_view commonest_first = " 0123456789etaoinsrlcdmpuh.:|-_,gbfE";
    const auto rarer = [&](char a, char b) { return commonest_first.find(a) < commonest_first.find(b); };
    rare_ = static_cast<std::size_t>(std::max_element(text_.begin(), text_.end(), rarer) - text_.begin());
  }

  [[nodiscard]] bool empty() const { return text_.empty(); }

  [[nodiscard]] std::size_t find_in(std::string_view line, std::size_t from) const {
    if (text_.empty()) return from;
    for (auto at = line.find(text_[rare_], from + rare_); at != std::string_view::npos;
         at = line.find(text_[rare_], at + 1)) {
      if (line[at - rare_] == text_.front() && line.substr(at - rare_).starts_with(text_)) return at - rare_;
    }
    return std::string_view::npos;
  }

 private:
  std::string text_;
  std::size_t rare_ = 0;
};

std::string hint_for(std::string_view source) {
  for (const auto* unsupported : {"(?=", "(?!", "(?<=", "(?<!", "\\1"}) {
    if (contains(source, unsupported))
      return "patterns are RE2, which has no look-around or back-references; put the value in a (group)";
  }
  return "put a backslash before ( ) [ ] * + ? and | to match them as they are";
}

}  // namespace

struct Pattern::Compiled {
  Compiled(const std::string& source, const RE2::Options& options) : regex(source, options) {}

  RE2 regex;
  Needle prefix;
  Needle longest;
  int first_group = 1;
  int last_group = 0;
};

Expected<Pattern> Pattern::compile(const std::string& source) {
  if (source.empty()) return fail("the pattern is empty", "it would match every line");
  constexpr std::size_t longest_source = 16 << 10;
  if (source.size() > longest_source)
    return fail("the pattern is longer than the limit of 16 KiB", "divide it into several patterns");
  return build(source);
}

std::optional<Pattern> Pattern::any_of(const std::vector<Pattern>& patterns) {
  Strings sources;
  for (const auto& pattern : patterns) sources.push_back(fmt::format("(?:{})", pattern.source()));
  auto any = build(join(sources, "|"));
  return any ? std::optional(std::move(*any)) : std::nullopt;
}

Expected<Pattern> Pattern::build(const std::string& source) {
  RE2::Options options;
  options.set_log_errors(false);
  auto compiled = std::make_shared<Compiled>(source, options);
  if (!compiled->regex.ok()) {
    return fail(fmt::format("bad pattern '{}': {}", excerpt(source, 200), excerpt(compiled->regex.error(), 200)),
                hint_for(source));
  }
  const Literals literals = required_literals(source);
  compiled->prefix = Needle(literals.prefix);
  compiled->longest = Needle(literals.longest);
  compiled->last_group = compiled->regex.NumberOfCapturingGroups();
  const auto& named = compiled->regex.NamedCapturingGroups();
  if (const auto value = named.find("value"); value != named.end())
    compiled->first_group = compiled->last_group = value->second;
  Pattern pattern;
  pattern.compiled_ = std::move(compiled);
  return pattern;
}

const std::string& Pattern::source() const { return compiled_->regex.pattern(); }

bool Pattern::has_group() const { return compiled_->last_group > 0; }

bool Pattern::may_match(std::string_view line) const {
  return compiled_->longest.find_in(line, 0) != std::string_view::npos;
}

std::optional<Pattern::Match> Pattern::find(std::string_view line, std::size_t from) const {
  if (line.data() == nullptr) line = "";
  const auto count = static_cast<std::size_t>(compiled_->last_group) + 1;
  std::array<re2::StringPiece, 4> few;
  std::vector<re2::StringPiece> many(count > few.size() ? count : 0);
  re2::StringPiece* groups = many.empty() ? few.data() : many.data();
  const auto match = [&](RE2::Anchor anchor) {
    return compiled_->regex.Match({line.data(), line.size()}, from, line.size(), anchor, groups,
                                  compiled_->last_group + 1);
  };
  // Anchored at its prefix, RE2 needs one pass over the match and not three over the line.
  const Needle& prefix = compiled_->prefix;
  from = prefix.find_in(line, from);
  if (from == std::string_view::npos) return std::nullopt;
  if ((prefix.empty() || !match(RE2::ANCHOR_START)) && !match(RE2::UNANCHORED)) return std::nullopt;

  const auto begin = static_cast<std::size_t>(groups[0].data() - line.data());
  Match found{begin, begin + groups[0].size(), {}};
  for (int i = compiled_->first_group; i <= compiled_->last_group && found.value.data() == nullptr; ++i) {
    found.value = {groups[i].data(), groups[i].size()};
  }
  return found;
}

}  // namespace shunter
