#include "stack/python_parser.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"

namespace shunter {
namespace {

using Token = PyToken::Kind;

// How tightly operators bind.
constexpr int of_or = 1;
constexpr int of_not = 3;
constexpr int of_comparison = 4;
constexpr int of_sign = 11;

/// 0 for a token that is no infix operator.
int binding_of(const PyToken& token) {
  if (token.kind != Token::symbol && token.kind != Token::keyword) return 0;
  const char c = token.text.front();
  if (c == ',' || c == ')' || c == ']' || c == '}' || c == ':') return 0;
  static constexpr std::array<std::pair<std::string_view, int>, 24> bindings{{
      {"%", 10}, {"+", 9},  {"or", 1}, {"and", 2}, {"in", 4}, {"not", 4}, {"is", 4},  {"<", 4},
      {">", 4},  {"<=", 4}, {">=", 4}, {"==", 4},  {"!=", 4}, {"|", 5},   {"^", 6},   {"&", 7},
      {"<<", 8}, {">>", 8}, {"-", 9},  {"*", 10},  {"/", 10}, {"@", 10},  {"//", 10}, {"**", 12},
  }};
  for (const auto& [word, binding] : bindings) {
    if (word.front() == c && word == token.text) return binding;
  }
  return 0;
}

}  // namespace

PythonParser::Level::Level(PythonParser& parser) : depth_(parser.depth_) {
  if (++depth_ <= most_python_nesting) return;
  throw_past_limit(fmt::format("it is nested deeper than the limit of {} levels", most_python_nesting),
                   parser.token_->text.data());
}

std::string_view PythonParser::advance() {
  const std::string_view text = token_->text;
  if (at(Token::end)) unexpected();
  if (token_->kind < Token::newline) read_up_to_ = text.data() + text.size();
  ++token_;
  return text;
}

void PythonParser::expect(std::string_view word) {
  if (!take(word)) unexpected(word);
}

void PythonParser::unexpected(std::string_view wanted) const {
  const std::string found = at(Token::indent)                ? "indentation"
                            : token_->kind >= Token::newline ? "end of line"
                                                             : fmt::format("'{}'", excerpt(token_->text, 30));
  throw PythonFault{wanted.empty() ? "syntax error: unexpected " + found
                                   : fmt::format("syntax error: expected '{}' but found {}", wanted, found),
                    token_->text.data()};
}

PyNode* PythonParser::open(Kind kind, std::string_view word) {
  return new (memory_.allocate(sizeof(PyNode), alignof(PyNode))) PyNode{kind, 1, token_->text.substr(0, 0), word};
}

PyNode* PythonParser::around(PyNode* first, Kind kind, std::string_view word) {
  PyNode* node = open(kind, word);
  node->source = first->source;
  return add(node, first);
}

PyNode* PythonParser::add(PyNode* parent, PyNode* child) {
  (parent->last != nullptr ? parent->last->next : parent->first) = child;
  parent->last = child;
  parent->height = std::max(parent->height, static_cast<std::uint16_t>(child->height + 1));
  if (parent->height > most_python_chain) {
    throw_past_limit(fmt::format("it chains more than the limit of {} operations", most_python_chain),
                     child->source.data());
  }
  return close(parent);
}

PyNode* PythonParser::close(PyNode* node) {
  const char* from = node->source.data();
  if (read_up_to_ != nullptr && read_up_to_ > from) node->source = {from, read_up_to_};
  return node;
}

PyNode* PythonParser::leaf(Kind kind) {
  PyNode* node = open(kind);
  node->source = advance();
  return node;
}

bool PythonParser::at_value() const {
  if (at(Token::keyword)) return at("not") || at("lambda");
  if (at(Token::symbol)) return token_->text.size() == 1 && contains("([{-+~*", token_->text);
  return token_->kind < Token::newline;
}

PyNode* PythonParser::lone_expression() {
  take(Token::indent);
  PyNode* node = expressions();
  if (!at(Token::newline)) unexpected();
  return node;
}

PyNode* PythonParser::expressions(int least_binding) {
  PyNode* first = item(least_binding);
  if (!at(",")) return first;
  PyNode* tuple = around(first, Kind::tuple);
  while (take(",") && at_value()) add(tuple, item(least_binding));
  return close(tuple);
}

PyNode* PythonParser::target_list() {
  PyNode* target = expressions(of_comparison + 1);
  check_target(*target);
  return target;
}

PyNode* PythonParser::item(int least_binding) {
  if (!at("*")) return least_binding > 0 ? operation(least_binding) : expression();
  PyNode* starred = open(Kind::starred, token_->text);
  advance();
  return add(starred, operation(of_comparison + 1));
}

PyNode* PythonParser::expression() {
  if (at("lambda")) return lambda();
  PyNode* node = operation(of_or);
  if (node->kind == Kind::name && take(":=")) {
    const Level level(*this);
    node->kind = Kind::binding;
    node = around(node, Kind::other, ":=");
    return add(node, expression());
  }
  if (!take("if")) return node;
  const Level level(*this);
  node = around(node, Kind::conditional);
  add(node, operation(of_or));
  expect("else");
  return add(node, expression());
}

PyNode* PythonParser::lambda() {
  const Level level(*this);
  PyNode* node = open(Kind::function, "lambda");
  advance();
  while (!take(":")) {
    if (!take(",") && !take("*") && !take("**") && !take("=") && !take("/")) add(node, expression());
  }
  return add(node, expression());
}

PyNode* PythonParser::operation(int least_binding) {
  const Level level(*this);
  PyNode* left = operand(least_binding);
  bool in_comparison = false;
  for (int binding = binding_of(*token_); binding >= least_binding; binding = binding_of(*token_)) {
    std::string_view word = advance();
    if (word == "not") {
      expect("in");
      word = "not in";
    }
    if (word == "is" && take("not")) word = "is not";
    const Kind kind = binding == of_comparison ? Kind::comparison : binding < of_not ? Kind::logical : Kind::binary;
    if (kind != Kind::comparison || !in_comparison) left = around(left, kind, word);
    in_comparison = kind == Kind::comparison;
    add(left, operation(word == "**" ? of_sign : binding + 1));
  }
  return left;
}

PyNode* PythonParser::operand(int least_binding) {
  if (!at(Token::string) && ((at("not") && least_binding <= of_not) || at("-") || at("+") || at("~"))) {
    PyNode* unary = open(Kind::unary, token_->text);
    return add(unary, operation(advance() == "not" ? of_not : of_sign));
  }
  PyNode* node = atom();
  while (true) {
    if (take("(")) {
      node = call(node);
    } else if (take("[")) {
      node = around(node, Kind::index);
      add(node, subscript());
      expect("]");
      close(node);
    } else if (take(".")) {
      if (!at(Token::name)) unexpected();
      node = around(node, Kind::attribute, advance());
    } else {
      return node;
    }
  }
}

PyNode* PythonParser::atom() {
  if (at(Token::name)) return leaf(Kind::name);
  if (at(Token::number)) return leaf(Kind::number);
  if (at("(") || at("[") || at("{")) return display();
  if (!at(Token::string)) unexpected();
  PyNode* node = leaf(Kind::string);
  if (at(Token::string)) node = around(node, Kind::adjacent);
  while (at(Token::string)) add(node, leaf(Kind::string));
  return node;
}

PyNode* PythonParser::entry() {
  if (at("**")) {
    PyNode* starred = open(Kind::starred, token_->text);
    advance();
    return add(starred, expression());
  }
  PyNode* key = item();
  if (!take(":")) return key;
  PyNode* pair = around(key, Kind::pair);
  return add(pair, expression());
}

PyNode* PythonParser::display() {
  PyNode* node = open(at("(") ? Kind::tuple : at("[") ? Kind::list : Kind::dict);
  const std::string_view bracket = advance();
  const std::string_view closer = bracket == "(" ? ")" : bracket == "[" ? "]" : "}";
  while (!take(closer)) {
    PyNode* each = bracket == "{" ? entry() : item();
    if (node->first == nullptr && (at("for") || (bracket == "(" && at(")")))) {
      if (at("for")) each = comprehension(each, bracket);
      expect(closer);
      if (each->kind == Kind::name || each->kind == Kind::string || each->kind == Kind::number) {
        // The text of a leaf is its meaning, so the brackets go to a node of their own.
        node->kind = Kind::unary;
        node->word = bracket;
        return add(node, each);
      }
      each->source = close(node)->source;
      return each;
    }
    if (bracket == "{") {
      const bool keyed = each->kind == Kind::pair || (each->kind == Kind::starred && each->word == "**");
      if (node->first == nullptr && !keyed) node->kind = Kind::set;
      if (keyed != (node->kind == Kind::dict))
        throw PythonFault{"syntax error: only some items in these braces have a key", each->source.data()};
    }
    add(node, each);
    if (!at(closer)) expect(",");
  }
  return close(node);
}

PyNode* PythonParser::comprehension(PyNode* element, std::string_view bracket) {
  PyNode* node = around(element, Kind::comprehension, bracket);
  for (int clauses = 0; at("for") || at("if"); ++clauses) {
    if (clauses == most_python_nesting) unexpected();
    if (take("if")) {
      add(node, operation(of_or));
      continue;
    }
    PyNode* clause = open(Kind::for_clause);
    advance();
    add(clause, target_list());
    expect("in");
    add(node, add(clause, operation(of_or)));
  }
  return node;
}

PyNode* PythonParser::call(PyNode* function) {
  PyNode* node = around(function, Kind::call);
  while (!take(")")) {
    if (at("**") || (at(Token::name) && token_[1].text == "=")) {
      PyNode* named = open(at("**") ? Kind::starred : Kind::keyword, token_->text);
      if (advance() != "**") advance();
      add(node, add(named, expression()));
    } else {
      PyNode* argument = item();
      add(node, at("for") ? comprehension(argument, "(") : argument);
    }
    if (!at(")")) expect(",");
  }
  return close(node);
}

PyNode* PythonParser::subscript() {
  PyNode* from = at(":") ? open(Kind::absent) : expressions();
  if (!at(":")) return from;
  PyNode* slice = around(from, Kind::slice);
  for (int part = 0; part < 2; ++part) add(slice, take(":") && at_value() ? expression() : open(Kind::absent));
  return slice;
}

const PyNode& parse_python(std::string_view text, std::pmr::memory_resource& memory) {
  return *PythonParser(text, memory).file();
}

const PyNode& parse_python_expression(std::string_view text, std::pmr::memory_resource& memory) {
  return *PythonParser(text, memory).lone_expression();
}

}  // namespace shunter
