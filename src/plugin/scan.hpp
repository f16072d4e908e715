#pragma once

#include <algorithm>
#include <string_view>

// The plugin links no C++ library, so it avoids every member of string_view that can throw.
namespace shunter {

/// Removes the text up to the first separator, and that too, and returns the text.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t length = std::min(text.find(separator), text.size());
  const std::string_view taken(text.data(), length);
  text.remove_prefix(std::min(length + 1, text.size()));
  return taken;
}

constexpr std::string_view without_blanks(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

constexpr char small_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

constexpr bool same_letters(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return small_letter(x) == small_letter(y); });
}

/// The position of a name in any letter case, or -1.
template <class Names>
constexpr int index_of_name(std::string_view name, const Names& names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (same_letters(name, names[i])) return static_cast<int>(i);
  }
  return -1;
}

}  // namespace shunter
