#include "job/interpolate.hpp"

#include <algorithm>

namespace shunter {
namespace {

constexpr int deepest = 32;
constexpr std::size_t longest_value = 1 << 20;

/// The position of the brace that closes the "${" at the start of the text.
std::size_t closing_brace(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '{' && text[i - 1] == '$') ++depth;
    if (text[i] == '}' && --depth == 0) return i;
  }
  return std::string_view::npos;
}

bool is_name(std::string_view name) {
  const auto is_name_character = [](char c) { return is_word_character(c) || c == '.' || c == '-' || (c & 0x80) != 0; };
  return !name.empty() && std::all_of(name.begin(), name.end(), is_name_character);
}

Expected<LateText> expand(std::string_view text, const NameLookup& lookup, int depth);

Expected<LateText> expand_reference(std::string_view inside, const NameLookup& lookup, int depth) {
  const auto separator = inside.find(":-");
  const bool has_default = separator != std::string_view::npos;
  const std::string name(inside.substr(0, separator));
  if (!is_name(name)) {
    return fail(fmt::format("'${{{}}}' is neither ${{name}} nor ${{name:-default}}", excerpt(inside, 60)),
                "for a shell to see '${', write '$${'");
  }
  SHUNTER_TRY(const auto value, lookup(name, has_default));
  if (has_default && (!value || value->str().empty())) return expand(inside.substr(separator + 2), lookup, depth + 1);
  if (!value) return fail(fmt::format("undefined name '{}'", name));
  return *value;
}

Expected<LateText> expand(std::string_view text, const NameLookup& lookup, int depth) {
  if (depth > deepest)
    return fail(fmt::format("defaults are nested deeper than the limit of {}", deepest),
                "name the inner ones under [vars]");
  LateText result;
  std::size_t size = 0;
  for (auto open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
    if (open > 0 && text[open - 1] == '$') {
      result.add_literal(text.substr(0, open));
      result.add_literal("{");
      text.remove_prefix(open + 2);
      continue;
    }
    result.add_literal(text.substr(0, open));
    text.remove_prefix(open);
    const auto close = closing_brace(text);
    if (close == std::string_view::npos)
      return fail(fmt::format("'{}' has no closing brace", excerpt(text, 40)), "for a literal '${', write '$${'");
    SHUNTER_TRY(const LateText value, expand_reference(text.substr(2, close - 2), lookup, depth));
    size += value.str().size();
    if (size > longest_value)
      return fail("replacing names makes this longer than the limit of 1 MiB",
                  "let the program read long text from a file");
    result.add(value);
    text.remove_prefix(close + 1);
  }
  result.add_literal(text);
  return result;
}

}  // namespace

Expected<LateText> interpolate(std::string_view text, const NameLookup& lookup) { return expand(text, lookup, 0); }

bool may_be_secret_name(std::string_view name) {
  const std::string lowered = fmt::format("_{}_", lower(name));
  for (const auto* place : {"_path_", "_file_", "_dir_"}) {
    if (lowered.ends_with(place)) return false;
  }
  for (const auto* word : {"_token_", "_secret_", "_key_", "_pass_", "_pat_", "_auth_", "_credential", "password"}) {
    if (contains(lowered, word)) return true;
  }
  return is_secret_name(name);
}

Environment with_secrets_hidden(Environment env) {
  for (const auto& name : env.names()) {
    if (may_be_secret_name(name) && env.has_text(name)) env.set(name, fmt::format("${{{}}}", name));
  }
  return env;
}

bool is_secret_name(std::string_view name) {
  const std::string lowered = "_" + lower(name);
  for (const auto* ending : {"_token", "_secret", "password", "_passwd", "_passphrase", "_apikey", "_api_key",
                             "_access_key", "_secret_key", "_private_key"}) {
    if (lowered.ends_with(ending)) return true;
  }
  return false;
}

}  // namespace shunter
