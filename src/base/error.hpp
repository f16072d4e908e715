#pragma once

#include <string>
#include <tl/expected.hpp>
#include <vector>

#include "base/format.hpp"

namespace shunter {

/// Something a user can act on: what is wrong, the next step, and where.
struct Error {
  std::string message;
  std::string hint{};
  std::string place{};  ///< "file:line", an option, or empty
};

using Errors = std::vector<Error>;

template <class T>
using Expected = tl::expected<T, Error>;

/// For work that lists all its problems at once.
template <class T>
using Checked = tl::expected<T, Errors>;

tl::unexpected<Error> fail(std::string message, std::string hint = {}, std::string place = {});

/// A failure that ends in the text of the current errno.
tl::unexpected<Error> fail_errno(const std::string& message, std::string hint = {});

/// "place: message" and the indented hint. `speaker` stands in for a missing place.
std::string describe(const Error& error, std::string_view speaker = "error");

}  // namespace shunter

#define SHUNTER_JOIN_TOKENS(a, b) a##b
#define SHUNTER_NAME_ON_LINE(line) SHUNTER_JOIN_TOKENS(tried_, line)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration
#define SHUNTER_TRY_NAMED(name, target, expression)               \
  auto name = (expression);                                       \
  if (!name) return tl::make_unexpected(std::move(name.error())); \
  target = std::move(*name)
// NOLINTEND(bugprone-macro-parentheses)

/// Assigns the value of an Expected to `target`, or returns its error.
#define SHUNTER_TRY(target, expression) SHUNTER_TRY_NAMED(SHUNTER_NAME_ON_LINE(__COUNTER__), target, expression)

/// Returns the error of an Expected<void>, if it has one.
#define SHUNTER_CHECK(expression) \
  if (auto checked = (expression); !checked) return tl::make_unexpected(std::move(checked.error()))
