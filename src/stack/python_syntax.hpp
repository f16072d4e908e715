#pragma once

#include <memory_resource>

#include "base/text.hpp"

// Python's syntax, as far as is needed to tell what a file assigns. Tokens and nodes are views of the file's text.
namespace shunter {

inline constexpr int most_python_nesting = 100;  ///< brackets, blocks and operators inside each other
inline constexpr int most_python_chain = 500;    ///< `a + b + ...`

/// Thrown for a syntax error or a limit. It never leaves this folder.
struct PythonFault {
  std::string message;
  const char* where = nullptr;  ///< in the file's text
  std::string hint{};
};

[[noreturn]] void throw_past_limit(std::string message, const char* where = nullptr);

struct PyToken {
  enum class Kind : std::uint8_t { name, keyword, number, string, symbol, newline, indent, dedent, end };
  Kind kind;
  std::string_view text;
};

std::vector<PyToken> python_tokens(std::string_view text);

struct PyNode {
  enum class Kind : std::uint8_t {
    absent,
    name,
    number,
    string,
    adjacent,  ///< strings side by side
    tuple,
    list,
    set,
    dict,
    pair,
    starred,
    keyword,  ///< word = value, in a call
    unary,
    binary,
    logical,
    comparison,   ///< left, right; a chain has more
    conditional,  ///< then, test, else
    attribute,
    call,
    index,
    slice,
    comprehension,  ///< element, clauses; the word is its opening bracket
    for_clause,     ///< target, iterable
    function,       ///< def, class or lambda: code that may run at any time
    block,
    assignment,  ///< targets, value
    augmented,
    if_statement,   ///< test, then, else
    for_statement,  ///< target, iterable, body, else
    other,          ///< not modelled; the word says what it is
    binding,        ///< a name that such a statement may set
  };

  Kind kind = Kind::absent;
  std::uint16_t height = 1;
  std::string_view source;  ///< all of its text
  std::string_view word;    ///< its operator, attribute or keyword
  PyNode* first = nullptr;
  PyNode* last = nullptr;
  PyNode* next = nullptr;

  struct Iterator {
    const PyNode* node;
    const PyNode& operator*() const { return *node; }
    void operator++() { node = node->next; }
    bool operator==(const Iterator&) const = default;
  };
  [[nodiscard]] Iterator begin() const { return {first}; }
  [[nodiscard]] static Iterator end() { return {nullptr}; }

  /// Null past the last.
  [[nodiscard]] const PyNode* child(int number) const {
    const PyNode* node = first;
    for (; node != nullptr && number > 0; --number) node = node->next;
    return node;
  }

  /// Calls `visit` for this node and all below it.
  template <class Visit>
  void walk(const Visit& visit) const {
    visit(*this);
    for (const PyNode& each : *this) each.walk(visit);
  }
};

/// The block of a file's statements. Its nodes live in `memory`.
const PyNode& parse_python(std::string_view text, std::pmr::memory_resource& memory);
const PyNode& parse_python_expression(std::string_view text, std::pmr::memory_resource& memory);

/// Counted from 1; 0 if `where` is not in the text.
int line_at(std::string_view text, const char* where);

}  // namespace shunter
