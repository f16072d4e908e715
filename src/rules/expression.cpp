#include "rules/expression.hpp"

#include <algorithm>
#include <array>

namespace shunter {
namespace {

struct Token {
  enum class Kind { name, keyword, literal, symbol };

  Kind kind;
  std::string_view text;
};

bool starts_name(char c) { return is_letter(c) || c == '_'; }

/// Of "[[...]]" or "[==[...]==]" at the start of the text; 0 if there is none.
std::size_t long_bracket_length(std::string_view text) {
  const auto second = text.starts_with('[') ? text.find_first_not_of('=', 1) : std::string_view::npos;
  if (second == std::string_view::npos || text[second] != '[') return 0;
  std::string closing(second + 1, '=');
  closing.front() = closing.back() = ']';
  const auto end = text.find(closing, second);
  return end == std::string_view::npos ? text.size() : end + closing.size();
}

std::size_t quoted_length(std::string_view text) {
  std::size_t i = 1;
  while (i < text.size() && text[i] != text[0]) i += text[i] == '\\' ? 2 : 1;
  return std::min(i + 1, text.size());
}

std::size_t number_length(std::string_view text) {
  const std::string_view exponent = text.starts_with("0x") || text.starts_with("0X") ? "pP" : "eE";
  std::size_t i = 1;
  while (i < text.size() && (starts_name(text[i]) || is_digit(text[i]) || text[i] == '.' ||
                             ((text[i] == '-' || text[i] == '+') && contains(exponent, text.substr(i - 1, 1))))) {
    ++i;
  }
  return i;
}

Token first_token(std::string_view text) {
  const char c = text.front();
  if (starts_name(c)) {
    std::size_t length = 1;
    while (length < text.size() && (starts_name(text[length]) || is_digit(text[length]))) ++length;
    const auto word = text.substr(0, length);
    return {is_lua_keyword(word) ? Token::Kind::keyword : Token::Kind::name, word};
  }
  if (is_digit(c) || (c == '.' && text.size() > 1 && is_digit(text[1])))
    return {Token::Kind::literal, text.substr(0, number_length(text))};
  if (c == '"' || c == '\'') return {Token::Kind::literal, text.substr(0, quoted_length(text))};
  if (const auto length = long_bracket_length(text); length > 0) return {Token::Kind::literal, text.substr(0, length)};
  if (text.starts_with("...")) return {Token::Kind::literal, text.substr(0, 3)};
  return {Token::Kind::symbol, text.substr(0, text.starts_with("..") || text.starts_with("==") ? 2 : 1)};
}

std::vector<Token> tokens_of(std::string_view text) {
  std::vector<Token> tokens;
  while (!text.empty()) {
    if (text.front() == ' ' || (text.front() >= '\t' && text.front() <= '\r')) {
      text.remove_prefix(1);
    } else if (text.starts_with("--")) {
      const auto length = long_bracket_length(text.substr(2));
      text.remove_prefix(length > 0 ? length + 2 : std::min(text.find('\n'), text.size()));
    } else {
      text.remove_prefix(tokens.emplace_back(first_token(text)).text.size());
    }
  }
  return tokens;
}

bool ends_operand(const Token& token) {
  if (token.kind == Token::Kind::symbol) return contains(")]}", token.text);
  if (token.kind != Token::Kind::keyword) return true;
  return token.text == "nil" || token.text == "true" || token.text == "false";
}

}  // namespace

Strings names_in_expression(std::string_view expression) {
  const auto tokens = tokens_of(expression);
  const auto text_at = [&](std::size_t i) { return i < tokens.size() ? tokens[i].text : ""; };
  Strings names;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const bool is_member = i > 0 && (text_at(i - 1) == "." || text_at(i - 1) == ":");
    if (tokens[i].kind != Token::Kind::name || is_member || text_at(i + 1) == "=") continue;
    std::string& name = names.emplace_back(tokens[i].text);
    for (; text_at(i + 1) == "." && i + 2 < tokens.size(); i += 2) name.append(".").append(tokens[i + 2].text);
  }
  return names;
}

std::vector<std::string_view> texts_in_expression(std::string_view expression) {
  std::vector<std::string_view> texts;
  for (const Token& token : tokens_of(expression)) {
    if (token.text.starts_with('"') || token.text.starts_with('\''))
      texts.push_back(token.text.substr(1, token.text.size() - 2));
  }
  return texts;
}

std::string_view bare_value_compared_with(std::string_view name, std::string_view expression) {
  constexpr auto npos = std::string_view::npos;
  std::string_view bare;
  for (auto at = expression.find(name); at != npos; at = expression.find(name, at + name.size())) {
    std::string_view rest = trim(expression.substr(at + name.size()));
    if (!rest.starts_with("==") && !rest.starts_with("~=")) continue;
    rest = trim(rest.substr(2));
    if (rest.starts_with('"') || rest.starts_with('\'')) return "";
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\r\n)"));
    if (word == "true" || word == "false" || parse_double(word)) bare = word;
  }
  return bare;
}

bool is_lua_keyword(std::string_view word) {
  constexpr std::array<std::string_view, 22> keywords{
      "and",  "or",     "not", "nil", "true", "false", "function", "end",   "return", "if",    "then",
      "else", "elseif", "for", "in",  "do",   "while", "repeat",   "until", "local",  "break", "goto"};
  return std::find(keywords.begin(), keywords.end(), word) != keywords.end();
}

bool has_function(std::string_view expression) {
  const auto tokens = tokens_of(expression);
  return std::any_of(tokens.begin(), tokens.end(), [](const Token& token) { return token.text == "function"; });
}

std::string with_marked_arithmetic(std::string_view expression, std::string_view marker) {
  if (expression.find_first_of("+-*") == std::string_view::npos) return std::string(expression);
  std::string marked;
  const char* copied = expression.data();
  bool after_operand = false;
  for (const Token& token : tokens_of(expression)) {
    if (after_operand && token.kind == Token::Kind::symbol && contains("+-*", token.text)) {
      marked.append(copied, token.text.data() + 1).append(" ").append(marker).append(" ").append(token.text) += ' ';
      copied = token.text.data() + 1;
    }
    after_operand = ends_operand(token);
  }
  return marked.append(copied, expression.data() + expression.size());
}

std::string one_line(std::string_view text) {
  const auto pieces = words(text);
  return excerpt(join({pieces.begin(), pieces.end()}, " "), 1000);
}

std::vector<std::string_view> template_pieces(std::string_view text) {
  std::vector<std::string_view> pieces;
  while (true) {
    const auto open = text.find("{{");
    const auto close = text.find("}}", open);
    if (close == std::string_view::npos) break;
    pieces.push_back(text.substr(0, open));
    pieces.push_back(text.substr(open + 2, close - open - 2));
    text.remove_prefix(close + 2);
  }
  pieces.push_back(text);
  return pieces;
}

}  // namespace shunter
