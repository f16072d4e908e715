#pragma once

#include "base/environment.hpp"

// A program may print its secrets, but a record must not quote them.
namespace shunter {

/// Values, by the names of their variables.
using SecretValues = std::map<std::string, std::string>;

/// A shorter value would be found all over any text.
inline constexpr std::size_t shortest_secret = 6;

SecretValues secrets_in(const Environment& env, bool (*is_secret)(std::string_view name));

/// The text with `mask`, or else "${NAME}", for each secret, and for what is left of one at the edge of an excerpt.
std::string redacted(std::string_view text, const SecretValues& secrets, std::size_t shortest = shortest_secret,
                     std::string_view mask = {});

/// False also if the file cannot be read, or one of the variables is not set.
bool is_free_of_secrets(const std::string& path, const Strings& names, const Environment& env);

}  // namespace shunter
