#include "base/format.hpp"
#include "stack/python_parser.hpp"

namespace shunter {
namespace {

using Token = PyToken::Kind;

}  // namespace

PyNode* PythonParser::file() {
  PyNode* block = open(Kind::block);
  while (!at(Token::end)) statement(block);
  return block;
}

void PythonParser::statement(PyNode* block) {
  if (at(Token::name)) {
    simple_statements(block);
  } else if (at("if")) {
    add(block, if_statement());
  } else if (at("for")) {
    PyNode* loop = open(Kind::for_statement, "for");
    advance();
    add(loop, target_list());
    expect("in");
    add(loop, expressions());
    add(loop, suite());
    if (take("else")) add(loop, suite());
    add(block, loop);
  } else if (at("def") || at("class") || at("while") || at("with") || at("try") || at("async")) {
    add(block, other_compound());
  } else {
    const bool decorates = at("@");
    PyNode* decorator = open(Kind::other, "@");
    if (!decorates) return simple_statements(block);
    advance();
    add(block, add(decorator, expression()));
    if (!take(Token::newline)) unexpected();
  }
}

void PythonParser::simple_statements(PyNode* block) {
  do {
    add(block, simple_statement());
  } while (take(";") && !at(Token::newline));
  if (!take(Token::newline)) unexpected();
}

PyNode* PythonParser::simple_statement() {
  if (at(Token::keyword) && !at_value()) return keyword_statement();
  PyNode* node = expressions();
  if (take(":")) {  // an annotation
    expression();
    if (!at("=")) return around(node, Kind::other, "pass");
  }
  if (at("=")) {
    node = around(node, Kind::assignment);
    while (take("=")) {
      check_target(*node->last);
      add(node, expressions());
    }
  } else if (at(Token::symbol) && token_->text.ends_with('=')) {
    check_target(*node);
    node = around(node, Kind::augmented, advance());
    node->word.remove_suffix(1);
    add(node, expressions());
  }
  return node;
}

PyNode* PythonParser::keyword_statement() {
  PyNode* node = open(Kind::other, token_->text);
  if (take("pass") || take("break") || take("continue")) return close(node);
  if (take("del")) return add(node, target_list());
  if (take("assert") || take("return") || take("raise") || take("yield")) {
    while (at_value() || take("from")) add(node, expressions());
    return close(node);
  }
  if (!take("import") && !take("from") && !take("global") && !take("nonlocal")) unexpected();
  if (at(Token::newline)) unexpected();
  while (!at(Token::newline) && !at(";")) {
    if (at(Token::name) || at("*")) {
      add(node, leaf(Kind::binding));
    } else if (!take("import") && !take("as") && !take(",") && !take(".") && !take("(") && !take(")")) {
      unexpected();
    }
  }
  return close(node);
}

PyNode* PythonParser::suite() {
  const Level level(*this);
  expect(":");
  const bool on_own_lines = take(Token::newline);
  if (on_own_lines && !take(Token::indent))
    throw PythonFault{"syntax error: expected an indented block", token_->text.data()};
  PyNode* block = open(Kind::block);
  if (!on_own_lines) simple_statements(block);
  while (on_own_lines && !take(Token::dedent)) statement(block);
  return block;
}

PyNode* PythonParser::if_statement() {
  PyNode* node = open(Kind::if_statement, "if");
  advance();
  add(node, expression());
  add(node, suite());
  if (!at("elif")) return take("else") ? add(node, suite()) : node;
  const Level level(*this);
  return add(node, if_statement());
}

PyNode* PythonParser::other_compound() {
  PyNode* node = open(Kind::other);
  take("async");
  node->word = advance();
  if (node->word == "def" || node->word == "class") {
    if (!at(Token::name)) unexpected();
    add(node, leaf(Kind::binding));
    PyNode* function = open(Kind::function, node->word);
    for (int depth = 0; depth > 0 || !at(":");) {
      if (at(Token::newline)) unexpected(":");
      depth += at("(") || at("[") || at("{") ? 1 : at(")") || at("]") || at("}") ? -1 : 0;
      add(function, leaf(at(Token::name) ? Kind::name : Kind::absent));
    }
    return add(node, add(function, suite()));
  }
  do {
    while (!at(":")) {
      if (take(",")) continue;
      add(node, take("as") && at(Token::name) ? leaf(Kind::binding) : expression());
    }
    add(node, suite());
  } while (take("except") || take("else") || take("finally"));
  return node;
}

void PythonParser::check_target(const PyNode& target) {
  if (target.kind == Kind::tuple || target.kind == Kind::list || target.kind == Kind::starred || target.word == "(") {
    for (const PyNode& each : target) check_target(each);
  } else if (target.kind != Kind::name && target.kind != Kind::index && target.kind != Kind::attribute) {
    throw PythonFault{fmt::format("syntax error: cannot assign to {}", excerpt(target.source, 30)),
                      target.source.data()};
  }
}

}  // namespace shunter
