#pragma once

#include <functional>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/late_text.hpp"

namespace shunter {

/// Gives a name's value, nothing for a name that is not defined, or an error. A name that stands alone,
/// with no default, must be defined.
using NameLookup = std::function<Expected<std::optional<LateText>>(const std::string& name, bool has_default)>;

/// Replaces "${name}" and "${name:-default}"; "$${" is a literal "${". Every other character stays.
/// The default applies to an empty value too, as in a shell.
Expected<LateText> interpolate(std::string_view text, const NameLookup& lookup);

/// Whether a variable's name marks it as a credential: HF_TOKEN and WANDB_API_KEY, but not MAX_TOKENS.
bool is_secret_name(std::string_view name);

/// A wider net, with WANDB_KEY and HF_TOKEN_2 but also SORT_KEY. Such a variable is hidden when it is passed on
/// whole, which costs nothing if it was no secret, but it may be used elsewhere.
bool may_be_secret_name(std::string_view name);

/// With "${NAME}" for the value of each variable that may be a secret, for rules, whose messages show what they read.
Environment with_secrets_hidden(Environment env);

}  // namespace shunter
