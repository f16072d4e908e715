#include "judge/pattern.hpp"

#include <re2/re2.h>

#include <array>
#include <cstring>

namespace shunter {
namespace {

constexpr int most_groups = 31;

std::size_t find_text(std::string_view line, std::size_t from, std::string_view text) {
  const void* found = memmem(line.data() + from, line.size() - from, text.data(), text.size());
  return found == nullptr ? std::string_view::npos
                          : static_cast<std::size_t>(static_cast<const char*>(found) - line.data());
}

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
  Literals literals;
  int first_group = 1;
  int last_group = 0;
};

Expected<Pattern> Pattern::compile(const std::string& source) {
  if (source.empty()) return fail("the pattern is empty", "it would match every line");
  RE2::Options options;
  options.set_log_errors(false);
  auto compiled = std::make_shared<Compiled>(source, options);
  if (!compiled->regex.ok()) {
    return fail(fmt::format("bad pattern '{}': {}", excerpt(source, 200), excerpt(compiled->regex.error(), 200)),
                hint_for(source));
  }
  compiled->literals = required_literals(source);
  compiled->last_group = compiled->regex.NumberOfCapturingGroups();
  if (compiled->last_group > most_groups)
    return fail(fmt::format("the pattern has more than {} groups", most_groups),
                "write (?:...) for those that capture nothing");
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
  const std::string& literal = compiled_->literals.longest;
  return literal.empty() || (line.size() >= literal.size() && find_text(line, 0, literal) != std::string_view::npos);
}

std::optional<Pattern::Match> Pattern::find(std::string_view line, std::size_t from) const {
  if (line.data() == nullptr) line = "";
  std::array<re2::StringPiece, most_groups + 1> groups;
  const auto match = [&](RE2::Anchor anchor) {
    return compiled_->regex.Match({line.data(), line.size()}, from, line.size(), anchor, groups.data(),
                                  compiled_->last_group + 1);
  };
  // Anchored at its prefix, RE2 needs one pass over the match and not three over the line.
  const std::string& prefix = compiled_->literals.prefix;
  if (!prefix.empty()) from = find_text(line, from, prefix);
  if (from == std::string_view::npos) return std::nullopt;
  if ((prefix.empty() || !match(RE2::ANCHOR_START)) && !match(RE2::UNANCHORED)) return std::nullopt;

  const auto begin = static_cast<std::size_t>(groups[0].data() - line.data());
  Match found{begin, begin + groups[0].size(), {}};
  for (int i = compiled_->first_group; i <= compiled_->last_group && found.value.data() == nullptr; ++i) {
    const auto& group = groups.at(static_cast<std::size_t>(i));
    found.value = {group.data(), group.size()};
  }
  return found;
}

}  // namespace shunter
