#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "stack/python_syntax.hpp"

namespace shunter {
namespace {

using Kind = PyToken::Kind;

constexpr std::array<std::string_view, 32> keywords{
    "and",      "as",     "assert",  "async", "await", "break",  "class", "continue", "def",  "del",   "elif",
    "else",     "except", "finally", "for",   "from",  "global", "if",    "import",   "in",   "is",    "lambda",
    "nonlocal", "not",    "or",      "pass",  "raise", "return", "try",   "while",    "with", "yield",
};

bool is_quote(char c) { return c == '\'' || c == '"'; }

bool is_string_prefix(std::string_view word) {
  if (word.size() > 2) return false;
  const std::string small = lower(word);
  return small == "r" || small == "u" || small == "b" || small == "f" || small == "rb" || small == "br" ||
         small == "rf" || small == "fr";
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { tokens_.reserve(text.size() / 8 + 8); }

  std::vector<PyToken> run() {
    if (const auto nul = text_.find('\0'); nul != std::string_view::npos)
      refuse("the file holds a NUL byte", nul, "if it is in UTF-16, save it as UTF-8");
    start_line();
    while (at_ < text_.size()) next();
    if (!open_.empty()) refuse(fmt::format("'{}' is never closed", text_[open_.back()]), open_.back());
    if (!tokens_.empty() && tokens_.back().kind != Kind::newline) add(Kind::newline, at_);
    for (; indents_.size() > 1; indents_.pop_back()) add(Kind::dedent, at_);
    tokens_.push_back({Kind::end, text_.substr(text_.empty() ? 0 : text_.size() - 1, 0)});
    return std::move(tokens_);
  }

 private:
  [[noreturn]] void refuse(std::string_view message, std::size_t where, std::string hint = {}) const {
    throw PythonFault{fmt::format("syntax error: {}", message), text_.data() + where, std::move(hint)};
  }
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  void add(Kind kind, std::size_t from) { tokens_.push_back({kind, {text_.data() + from, at_ - from}}); }
  void skip_comment() { at_ = std::min(text_.find('\n', at_), text_.size()); }

  /// Skips blank lines, and compares the next one's indentation with that of the open blocks.
  void start_line() {
    int width = 0;
    while (at_ < text_.size()) {
      const char c = peek();
      if (c == '#') {
        skip_comment();
        continue;
      }
      if (c != ' ' && c != '\t' && c != '\n' && c != '\f') break;
      width = c == ' ' ? width + 1 : c == '\t' ? width / 8 * 8 + 8 : 0;
      ++at_;
    }
    if (at_ == text_.size()) return;
    if (width > indents_.back()) {
      indents_.push_back(width);
      add(Kind::indent, at_);
    }
    for (; width < indents_.back(); indents_.pop_back()) add(Kind::dedent, at_);
    if (width != indents_.back()) refuse("the indentation matches no outer block", at_);
  }

  void next() {
    const char c = text_[at_];
    if (c == ' ' || c == '\t' || c == '\f' || (c == '\n' && !open_.empty())) {
      ++at_;
    } else if (c == '\n') {
      add(Kind::newline, at_++);
      start_line();
    } else if (c == '#') {
      skip_comment();
    } else if (c == '\\' && peek(1) == '\n') {
      at_ += 2;
    } else if (is_quote(c)) {
      string(at_);
    } else if (is_digit(c) || (c == '.' && is_digit(peek(1)))) {
      number();
    } else if (is_word_character(c)) {
      word();
    } else {
      symbol();
    }
  }

  void word() {
    const std::size_t from = at_;
    while (is_word_character(peek())) ++at_;
    const std::string_view name = text_.substr(from, at_ - from);
    if (is_quote(peek()) && is_string_prefix(name)) return string(from);
    const bool reserved = name.size() <= 8 && std::binary_search(keywords.begin(), keywords.end(), name);
    add(reserved ? Kind::keyword : Kind::name, from);
  }

  void number() {
    const std::size_t from = at_;
    const auto digits = [&] {
      while (is_digit(peek()) || peek() == '_') ++at_;
    };
    if (peek() == '0' && contains("xXoObB", text_.substr(at_ + 1, 1))) {
      while (is_word_character(peek())) ++at_;
      return add(Kind::number, from);
    }
    digits();
    if (peek() == '.') ++at_;
    digits();
    if ((peek() == 'e' || peek() == 'E') && (is_digit(peek(1)) || peek(1) == '-' || peek(1) == '+')) at_ += 2;
    digits();
    if (peek() == 'j' || peek() == 'J') ++at_;
    add(Kind::number, from);
  }

  void string(std::size_t from) {
    const char quote = peek();
    const bool triple = peek(1) == quote && peek(2) == quote;
    const std::size_t width = triple ? 3 : 1;
    for (at_ += width; at_ < text_.size(); ++at_) {
      const char c = text_[at_];
      if (c == quote && (!triple || (peek(1) == quote && peek(2) == quote))) {
        at_ += width;
        return add(Kind::string, from);
      }
      if (c == '\\') ++at_;
      if (c == '\n' && !triple) break;
    }
    refuse("the string is never closed", from);
  }

  void bracket(char c) {
    constexpr std::string_view brackets = "([{)]}";
    const std::size_t which = brackets.find(c);
    if (which < 3) return open_.push_back(at_);
    if (open_.empty()) refuse(fmt::format("'{}' closes nothing", c), at_);
    if (text_[open_.back()] != brackets[which - 3]) {
      const int line = line_at(text_, text_.data() + open_.back());
      refuse(fmt::format("'{}' does not close the '{}' of line {}", c, text_[open_.back()], line), at_);
    }
    open_.pop_back();
  }

  [[noreturn]] void refuse_character() const {
    const auto code = static_cast<unsigned char>(peek());
    if (code > 0x7f)
      refuse("a character that is not ASCII", at_, "type the line's quotes, dashes and blanks again as plain ones");
    if (code < ' ' || code == 0x7f) refuse(fmt::format("the control character {:#04x}", code), at_, "delete it");
    refuse(fmt::format("unexpected '{}'", peek()), at_);
  }

  void symbol() {
    const std::size_t from = at_;
    const char c = peek();
    if (c == '(' || c == '[' || c == '{' || c == ')' || c == ']' || c == '}') {
      bracket(c);
    } else if (c == '-' && peek(1) == '>') {
      ++at_;
    } else if (c != ',' && c != '.' && c != ';' && c != '~') {
      if (!contains(":=+%-*/<>!&|^@", {&c, 1})) refuse_character();
      if (peek(1) == c && contains("*/<>", {&c, 1})) ++at_;
      if (peek(1) == '=') ++at_;
    }
    ++at_;
    add(Kind::symbol, from);
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::vector<PyToken> tokens_;
  std::vector<std::size_t> open_;
  std::vector<int> indents_{0};
};

}  // namespace

std::vector<PyToken> python_tokens(std::string_view text) { return Lexer(text).run(); }

void throw_past_limit(std::string message, const char* where) {
  throw PythonFault{std::move(message), where, "write this part of the file smaller, or in plain values"};
}

int line_at(std::string_view text, const char* where) {
  const std::less<> before;
  if (before(where, text.data()) || before(text.data() + text.size(), where)) return 0;
  return 1 + static_cast<int>(std::count(text.data(), where, '\n'));
}

}  // namespace shunter
