#include "judge/log_line.hpp"

#include "base/text.hpp"

namespace shunter {
namespace {

constexpr char escape = '\x1b';

/// The length of the escape sequence that starts the text. One that is cut off or unknown loses only its ESC.
std::size_t sequence_length(std::string_view text) {
  if (text.starts_with("\x1b(") && text.size() > 2) return 3;
  if (text.starts_with("\x1b]")) {  // a title or a link
    const auto end = text.find_first_of("\a\x1b", 2);
    if (end == std::string_view::npos) return 1;
    return text.substr(end).starts_with("\x1b\\") ? end + 2 : text[end] == '\a' ? end + 1 : 1;
  }
  if (!text.starts_with("\x1b[")) return 1;
  const auto last = text.find_first_not_of("0123456789;:?", 2);
  return last != std::string_view::npos && text[last] >= '@' && text[last] <= '~' ? last + 1 : 1;
}

/// srun --label pads the task number to the width of the largest.
std::size_t srun_label_length(std::string_view line) {
  std::size_t i = 0;
  while (i < line.size() && line[i] == ' ') ++i;
  const std::size_t first_digit = i;
  while (i < line.size() && is_digit(line[i])) ++i;
  if (i == first_digit) return 0;
  return line.substr(i).starts_with(": ") ? i + 2 : line.substr(i) == ":" ? i + 1 : 0;
}

bool is_numbered(std::string_view tag, std::string_view word) {
  return tag.starts_with(word) && all_digits(tag.substr(word.size()));
}

std::size_t bracket_label_length(std::string_view line) {
  constexpr std::size_t longest_tag = 100;
  if (!line.starts_with('[')) return 0;
  const auto close = line.substr(0, longest_tag).find(']');
  if (close == std::string_view::npos || !is_digit(line[close - 1])) return 0;
  const std::string_view tag = line.substr(1, close - 1);
  std::string_view rest = line.substr(close + 1);
  bool has_own_space = false;
  if (rest.starts_with("<stdout>:") || rest.starts_with("<stderr>:") || rest.starts_with("<stddiag>:")) {
    rest.remove_prefix(rest.find(':') + 1);
    has_own_space = contains(tag, "@");  // Open MPI 5
  } else if (rest.starts_with(':') && (is_numbered(tag, "default") || is_numbered(tag, "rank"))) {
    rest.remove_prefix(1);
    has_own_space = tag.starts_with("rank");  // PyTorch's tracebacks
  } else {
    return 0;
  }
  return line.size() - rest.size() + (has_own_space && rest.starts_with(' ') ? 1 : 0);
}

}  // namespace

std::string without_colour(std::string_view text) {
  std::string plain;
  for (auto at = text.find(escape); at != std::string_view::npos; at = text.find(escape)) {
    plain += text.substr(0, at);
    text.remove_prefix(at + sequence_length(text.substr(at)));
  }
  return plain.append(text);
}

std::string_view without_prefixes(std::string_view line) {
  while (true) {
    const std::size_t length = line.starts_with('[') ? bracket_label_length(line) : srun_label_length(line);
    if (length == 0) return line;
    line.remove_prefix(length);
  }
}

}  // namespace shunter
