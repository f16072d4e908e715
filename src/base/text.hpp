#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shunter {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
bool contains(std::string_view text, std::string_view part);
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
bool all_digits(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// Every piece, empty ones too. Empty text has no pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> words(std::string_view text);
std::string join(const Strings& pieces, std::string_view separator);

bool is_among(std::string_view word, const Strings& list);

/// `list` has its words between blanks: "RUNNING COMPLETING".
bool is_one_of(std::string_view word, std::string_view list);

/// These accept the whole text or nothing, and ignore the locale.
std::optional<int> parse_int(std::string_view text, int base = 10);
std::optional<std::int64_t> parse_int64(std::string_view text, int base = 10);
std::optional<std::uint64_t> parse_uint64(std::string_view text, int base = 10);
std::optional<double> parse_double(std::string_view text);

/// "did you mean 'x'?" for the nearest candidate, or `otherwise` when none is near.
std::string suggest(std::string_view typed, const Strings& candidates, std::string otherwise = {});

/// Text that a POSIX shell would read back as the same words.
std::string shell_quote(std::string_view word);
std::string shell_line(const Strings& command);

/// Any bytes as one line without tabs, and back.
std::string escape_line(std::string_view text);
std::string unescape_line(std::string_view line);

/// The text with '?' for each byte that is not part of valid UTF-8.
std::string valid_utf8(std::string_view text);

/// At most `limit` characters of the text with no control characters, to quote in a message.
std::string excerpt(std::string_view text, std::size_t limit);

/// Lines of at most `width` columns, each ending in a newline. The first begins with `first`, the others with `rest`.
std::string wrap(std::string_view text, std::string_view first, std::string_view rest, std::size_t width = 80);

/// Sixteen hexadecimal digits that stay the same in every release, for names of stored things. Not for security.
std::string stable_hash(std::string_view text);

/// "1 rank", "2 ranks"
std::string counted(std::size_t count, std::string_view noun);
std::string format_bytes(std::uint64_t bytes);

/// Six significant digits, with no exponent at everyday sizes.
std::string format_number(double value);

}  // namespace shunter
