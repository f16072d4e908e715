#pragma once

#include "stack/python_syntax.hpp"

namespace shunter {

/// Recursive descent over one file's tokens. Use it through parse_python.
class PythonParser {
 public:
  PythonParser(std::string_view text, std::pmr::memory_resource& memory)
      : tokens_(python_tokens(text)), token_(tokens_.data()), memory_(memory) {}

  PyNode* file();
  PyNode* lone_expression();

 private:
  using Kind = PyNode::Kind;

  /// One level of recursion, refused past the limit.
  class Level {
   public:
    explicit Level(PythonParser& parser);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  [[nodiscard]] bool at(std::string_view word) const { return token_->text == word; }
  [[nodiscard]] bool at(PyToken::Kind kind) const { return token_->kind == kind; }
  [[nodiscard]] bool at_value() const;
  template <class Wanted>
  bool take(const Wanted& wanted) {
    if (!at(wanted)) return false;
    advance();
    return true;
  }
  std::string_view advance();
  void expect(std::string_view word);
  [[noreturn]] void unexpected(std::string_view wanted = {}) const;

  /// A node that begins at the next token, or with `first`. Adding a child, or close(), extends it over what was read.
  PyNode* open(Kind kind, std::string_view word = {});
  PyNode* around(PyNode* first, Kind kind, std::string_view word = {});
  PyNode* add(PyNode* parent, PyNode* child);
  PyNode* close(PyNode* node);
  PyNode* leaf(Kind kind);

  PyNode* expressions(int least_binding = 0);
  PyNode* item(int least_binding = 0);
  PyNode* expression();
  PyNode* lambda();
  PyNode* operation(int least_binding);
  PyNode* operand(int least_binding);
  PyNode* atom();
  PyNode* display();
  PyNode* entry();
  PyNode* comprehension(PyNode* element, std::string_view bracket);
  PyNode* call(PyNode* function);
  PyNode* subscript();

  void statement(PyNode* block);
  void simple_statements(PyNode* block);
  PyNode* simple_statement();
  PyNode* keyword_statement();
  PyNode* suite();
  PyNode* if_statement();
  PyNode* other_compound();
  static void check_target(const PyNode& target);
  PyNode* target_list();

  std::vector<PyToken> tokens_;
  const PyToken* token_;
  const char* read_up_to_ = nullptr;
  std::pmr::memory_resource& memory_;
  int depth_ = 0;
};

}  // namespace shunter
