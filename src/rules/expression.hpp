#pragma once

#include "base/text.hpp"

// What can be told from the text of a Lua expression.
namespace shunter {

/// The dotted names that it may read, such as "node.gpu", in every branch. Library names and locals are among them.
Strings names_in_expression(std::string_view expression);

/// What stands between each pair of quotes in it.
std::vector<std::string_view> texts_in_expression(std::string_view expression);

/// The number, true or false that `name` is tested against with == or ~=. Empty if there is none, or if the name is
/// tested against text too.
std::string_view bare_value_compared_with(std::string_view name, std::string_view expression);

bool is_lua_keyword(std::string_view word);

/// Whether it defines a function, and so may have local names.
bool has_function(std::string_view expression);

/// The expression with `marker` inside each sum, difference and product: "a * b" becomes "a * marker * b".
/// Precedence stays as it was, and the marker's metamethods get to see both operands.
std::string with_marked_arithmetic(std::string_view expression, std::string_view marker);

/// For a message: each run of blanks and line ends becomes one blank.
std::string one_line(std::string_view text);

/// Text cut at "{{" and "}}": literal text and expressions in turn, literal text first and last.
std::vector<std::string_view> template_pieces(std::string_view text);

}  // namespace shunter
