#include "stack/versions.hpp"

#include "base/text.hpp"

namespace shunter {
namespace {

/// The next run of digits or of letters.
std::string_view next_part(std::string_view& text) {
  const auto sort = [](char c) { return is_digit(c) ? 1 : contains(".-_+", {&c, 1}) ? 0 : 2; };
  while (!text.empty() && sort(text.front()) == 0) text.remove_prefix(1);
  std::size_t length = 0;
  while (length < text.size() && sort(text[length]) == sort(text.front())) ++length;
  const std::string_view part = text.substr(0, length);
  text.remove_prefix(length);
  return part;
}

}  // namespace

std::weak_ordering compare_versions(std::string_view a, std::string_view b) {
  while (!a.empty() || !b.empty()) {
    std::string_view left = next_part(a);
    std::string_view right = next_part(b);
    const bool numeric = (left.empty() || is_digit(left[0])) && (right.empty() || is_digit(right[0]));
    while (numeric && left.starts_with('0')) left.remove_prefix(1);
    while (numeric && right.starts_with('0')) right.remove_prefix(1);
    if (numeric && left.size() != right.size()) return left.size() <=> right.size();
    if (left != right) return left <=> right;
  }
  return std::weak_ordering::equivalent;
}

bool is_generation(std::string_view version) {
  if (version.size() < 5 || !all_digits(version.substr(0, 4))) return false;
  const std::string_view rest = version.substr(4);
  return rest == "a" || rest == "b" || (rest.starts_with('.') && all_digits(rest.substr(1)));
}

}  // namespace shunter
