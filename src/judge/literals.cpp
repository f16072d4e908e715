#include "judge/pattern.hpp"

namespace shunter {
namespace {

bool is_any_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

/// The position of the bracket that closes the character class opened at `open`.
std::size_t class_end(std::string_view pattern, std::size_t open) {
  std::size_t i = open + 1;
  if (pattern.substr(i).starts_with('^')) ++i;
  if (pattern.substr(i).starts_with(']')) ++i;
  for (; i < pattern.size() && pattern[i] != ']'; ++i) {
    if (pattern[i] == '\\') ++i;
  }
  return i;
}

/// Syntax whose reach this scanner does not work out: flags, quoting, numbered characters, named classes.
bool is_beyond_scanner(std::string_view pattern) {
  for (std::size_t i = 0; i + 1 < pattern.size(); ++i) {
    const auto rest = pattern.substr(i);
    if (rest.starts_with("[:") || (rest.starts_with("(?") && !rest.starts_with("(?:") && !rest.starts_with("(?P<")))
      return true;
    if (pattern[i] == '\\' && is_any_of(pattern[++i], "QxpP0123456789")) return true;
  }
  return false;
}

}  // namespace

Literals required_literals(std::string_view pattern) {
  if (is_beyond_scanner(pattern)) return {};
  Literals literals;
  std::string run;
  bool at_start = true;
  const auto end_run = [&] {
    if (std::exchange(at_start, false)) literals.prefix = run;
    if (run.size() > literals.longest.size()) literals.longest = run;
    run.clear();
  };
  int depth = 0;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool escaped = pattern[i] == '\\' && i + 1 < pattern.size();
    const char c = escaped ? pattern[++i] : pattern[i];
    const bool is_ascii = static_cast<unsigned char>(c) < 0x80;
    const bool is_literal =
        escaped ? is_any_of(c, R"(\.+*?()|[]{}^$/-:=, "'%#<>_)") : is_ascii && !is_any_of(c, ".+*?()|[{^$");
    if (is_literal && depth == 0) {
      run += c;
      continue;
    }
    if (!escaped && is_any_of(c, "+*?{") && !run.empty()) run.pop_back();
    end_run();
    if (escaped) continue;
    if (c == '|' && depth == 0) return {};
    if (c == '[') i = class_end(pattern, i);
    if (c == '{') i = std::min(pattern.find_first_not_of("0123456789,}", i + 1), pattern.size()) - 1;
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
  }
  end_run();
  return literals;
}

}  // namespace shunter
