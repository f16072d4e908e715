#include "bind/secrets.hpp"

#include <algorithm>

#include "base/files.hpp"

namespace shunter {
namespace {

/// A log is quoted by the line, so each line of a secret is one.
std::vector<std::string_view> lines_of(std::string_view secret, std::size_t shortest) {
  std::vector<std::string_view> lines;
  for (const auto line : split(secret, '\n')) {
    if (trim(line).size() >= shortest) lines.push_back(trim(line));
  }
  return lines;
}

/// How much of the start of `text` is the secret: all of it, or a part that ends where an excerpt does.
std::size_t length_shown(std::string_view text, std::string_view secret, bool may_lack_start) {
  constexpr std::size_t shortest_part = 4;
  std::size_t longest = 0;
  for (std::size_t from = 0; from < (may_lack_start ? secret.size() : 1); ++from) {
    const std::string_view rest = secret.substr(from);
    auto same = static_cast<std::size_t>(std::mismatch(rest.begin(), rest.end(), text.begin(), text.end()).first -
                                         rest.begin());
    while (same > 0 && same < rest.size() && !text.substr(same).starts_with("..."))
      same = text[same - 1] == '.' ? same - 1 : 0;
    if (same >= shortest_part) longest = std::max(longest, same);
  }
  return longest;
}

}  // namespace

SecretValues secrets_in(const Environment& env, bool (*is_secret)(std::string_view name)) {
  SecretValues secrets;
  for (const auto& name : env.names()) {
    if (is_secret(name)) secrets[name] = env.text(name);
  }
  return secrets;
}

std::string redacted(std::string_view text, const SecretValues& secrets, std::size_t shortest, std::string_view mask) {
  std::vector<std::pair<std::string_view, std::string_view>> lines;
  for (const auto& [name, value] : secrets) {
    for (const auto line : lines_of(value, shortest)) lines.emplace_back(name, line);
  }
  std::string clean;
  for (std::size_t at = 0; at < text.size();) {
    const bool may_begin_excerpt = at == 0 || text.substr(0, at).ends_with(": ");
    std::size_t longest = 0;
    std::string_view found;
    for (const auto& [name, line] : lines) {
      const std::size_t length = length_shown(text.substr(at), line, may_begin_excerpt);
      if (length > longest) found = name;
      longest = std::max(longest, length);
    }
    clean += longest == 0 ? std::string(1, text[at]) : mask.empty() ? fmt::format("${{{}}}", found) : std::string(mask);
    at += std::max<std::size_t>(longest, 1);
  }
  return clean;
}

bool is_free_of_secrets(const std::string& path, const Strings& names, const Environment& env) {
  constexpr std::size_t chunk = 1 << 20;
  std::vector<std::string_view> lines;
  std::size_t longest = 0;
  for (const auto& name : names) {
    if (!env.get(name)) return false;
    for (const auto line : lines_of(env.text(name), shortest_secret)) {
      lines.push_back(line);
      longest = std::max(longest, line.size());
    }
  }
  if (lines.empty()) return true;
  const auto file = open_to_read(path);
  if (!file) return false;
  // A secret may lie across two reads.
  for (std::string text;; text.erase(0, text.size() - std::min(text.size(), longest))) {
    if (const long got = read_some(file->get(), text, chunk); got <= 0) return got == 0;
    if (std::any_of(lines.begin(), lines.end(), [&](std::string_view line) { return contains(text, line); }))
      return false;
  }
}

}  // namespace shunter
