#include "judge/misread.hpp"

#include <algorithm>

namespace shunter {
namespace {

/// Of ",", "e" or "e+" at the start of the text, if a digit follows; else 0.
std::size_t joint_length(std::string_view text) {
  if (text.size() < 2 || (text[0] != ',' && text[0] != 'e' && text[0] != 'E')) return 0;
  const std::size_t length = text[0] != ',' && (text[1] == '+' || text[1] == '-') ? 2 : 1;
  return length < text.size() && is_digit(text[length]) ? length : 0;
}

/// Of the number that starts the text, with its commas and its exponent.
std::size_t number_length(std::string_view text) {
  std::size_t end = 0;
  while (end < text.size()) {
    const bool is_plain = is_digit(text[end]) || (text[end] == '.' && end + 1 < text.size() && is_digit(text[end + 1]));
    const std::size_t step = is_plain ? 1 : end > 0 ? joint_length(text.substr(end)) : 0;
    if (step == 0) break;
    end += step;
  }
  return end;
}

/// Of a nan or inf that starts the text; else 0.
std::size_t non_finite_length(std::string_view text) {
  const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  if (sign == text.size() || !contains("nNiI", text.substr(sign, 1))) return 0;
  const std::string word = lower(text.substr(sign, 8));
  if (word == "infinity") return sign + word.size();
  return word.starts_with("nan") || word.starts_with("inf") ? sign + 3 : 0;
}

/// Whether the pattern would take plain digits in place of the `length` characters at `at`.
bool would_take(const Pattern& pattern, std::string_view line, std::size_t from, std::size_t at, std::size_t length) {
  constexpr std::size_t reach = 4096;
  const std::size_t first = at - std::min(at, reach);
  const std::string_view before = line.substr(first, at - first);
  const std::string_view after = line.substr(at + length, reach);
  // "infms" is a number and its unit only if the pattern has the unit too; "info" is a word.
  const auto glued = static_cast<std::size_t>(std::find_if_not(after.begin(), after.end(), is_letter) - after.begin());
  for (const std::string_view number : {"1", "1.0", "1.0E+00", "1.0e+00"}) {
    const std::string mended = fmt::format("{}{}{}", before, number, after);
    const auto match = pattern.find(mended, from - std::min(from, first));
    if (!match || match->value.data() != mended.data() + before.size()) continue;
    const bool is_prose = match->begin == before.size() && before.ends_with(" of ");  // "number of nan iterations"
    if (!is_prose && match->end >= before.size() + number.size() + glued) return true;
  }
  return false;
}

}  // namespace

std::string_view longer_number(const Pattern::Match& match, std::string_view line) {
  constexpr std::size_t longest = 40;
  const std::string_view value = match.value;
  if (value.empty()) return {};
  const auto at = static_cast<std::size_t>(value.data() - line.data());
  if (at == match.begin && at > 1 && is_digit(value.front())) {
    const std::string_view before = line.substr(at - std::min(at, longest), std::min(at, longest));
    std::string_view lead = before.substr(before.find_last_not_of("0123456789.,eE+-") + 1);
    for (; lead.size() > 1; lead.remove_prefix(1)) {
      const std::string_view rest = line.substr(at - lead.size(), lead.size() + longest);
      const std::size_t length = number_length(rest);
      const bool ends_a_fraction = lead.ends_with(',') && contains(lead, ".");
      if (length > lead.size()) return ends_a_fraction ? "" : rest.substr(0, length);
    }
  }
  const std::string_view rest = line.substr(match.end, longest);
  const std::size_t joint = at + value.size() == match.end ? joint_length(rest) : 0;
  if (joint == 0 || (rest.front() == ',' && contains(value, "."))) return {};
  return line.substr(at, value.size() + joint + number_length(rest.substr(joint)));
}

std::vector<std::string_view> numbers_passed_over(const Pattern& pattern, std::string_view line, std::size_t from,
                                                  std::size_t to) {
  constexpr int most_tried = 64;  // each costs a few searches
  std::vector<std::string_view> found;
  if (from >= to || !pattern.may_match(line.substr(from, to - from))) return found;
  int tried = 0;
  for (std::size_t at = from; at < to && tried < most_tried; ++at) {
    if (at > 0 && is_word_character(line[at - 1])) continue;
    const std::string_view rest = line.substr(at, to - at);
    const bool is_number = is_digit(rest.front());
    const std::string_view word = rest.substr(0, is_number ? number_length(rest) : non_finite_length(rest));
    if (word.empty()) continue;
    if (!is_number || word.find_first_of(",eE") != std::string_view::npos) {
      ++tried;
      if (would_take(pattern, line, from, at, word.size())) found.push_back(word);
    }
    at += word.size() - 1;
  }
  return found;
}

}  // namespace shunter
