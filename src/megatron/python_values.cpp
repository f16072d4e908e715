#include "megatron/python_values.hpp"

#include <cstdlib>
#include <utility>

namespace shunter {
namespace {

/// The text without blanks around it, a plus sign, or underscores between digits; empty if it has others.
std::string plain_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-") && !text.starts_with("++")) text.remove_prefix(1);
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '_') {
      plain += text[i];
    } else if (i == 0 || i + 1 == text.size() || !is_digit(text[i - 1]) || !is_digit(text[i + 1])) {
      return {};
    }
  }
  return plain;
}

/// The sums and products of integers and flat lists, which is all that Megatron's patterns can use.
class ListExpression {
 public:
  explicit ListExpression(std::string_view text) : rest_(text) {}

  std::optional<Json> read() {
    const auto value = sum(0);
    if (!value || !rest_.empty()) return std::nullopt;
    if (!value->is_list) return value->number;
    Json list = Json::array();
    for (const auto item : value->items) list.push(item);
    return list;
  }

 private:
  struct Operand {
    bool is_list = false;
    std::int64_t number = 0;
    std::vector<std::int64_t> items{};
  };
  using Result = std::optional<Operand>;

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Result sum(int depth) {
    Result left = product(depth);
    while (left && take("+")) {
      const Result right = product(depth);
      if (!right || right->is_list != left->is_list || left->items.size() + right->items.size() > longest_python_list ||
          __builtin_add_overflow(left->number, right->number, &left->number)) {
        return std::nullopt;
      }
      left->items.insert(left->items.end(), right->items.begin(), right->items.end());
    }
    return left;
  }

  Result product(int depth) {
    Result left = power(depth);
    while (left && take("*")) {
      Result right = power(depth);
      if (!right) return std::nullopt;
      if (right->is_list) std::swap(left, right);
      if (right->is_list || __builtin_mul_overflow(left->number, right->number, &left->number)) return std::nullopt;
      const auto once = std::exchange(left->items, {});
      if (once.empty()) continue;
      if (right->number > static_cast<std::int64_t>(longest_python_list / once.size())) return std::nullopt;
      made_ += once.size() * static_cast<std::size_t>(right->number);
      if (made_ > 10 * longest_python_list) return std::nullopt;
      for (std::int64_t i = 0; i < right->number; ++i) left->items.insert(left->items.end(), once.begin(), once.end());
    }
    return left;
  }

  Result power(int depth) {
    constexpr int deepest = 50;
    if (depth > deepest) return std::nullopt;
    Result base = atom(depth + 1);
    if (!base || !take("**")) return base;
    const Result exponent = power(depth + 1);
    if (!exponent || base->is_list || exponent->is_list || exponent->number > 63) return std::nullopt;
    Operand raised{false, 1};
    for (std::int64_t i = 0; i < exponent->number; ++i) {
      if (__builtin_mul_overflow(raised.number, base->number, &raised.number)) return std::nullopt;
    }
    return raised;
  }

  Result atom(int depth) {
    if (take("(")) {
      Result inner = sum(depth);
      return take(")") ? inner : std::nullopt;
    }
    if (take("[")) {
      Operand list{true};
      while (!take("]")) {
        const Result item = sum(depth);
        if (!item || item->is_list || !(take(",") || rest_.starts_with(']'))) return std::nullopt;
        list.items.push_back(item->number);
      }
      return list;
    }
    const auto digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(digits.size());
    const auto number = parse_int64(digits);
    if (!number || (*number != 0 && digits.front() == '0')) return std::nullopt;
    return Operand{false, *number};
  }

  std::string_view rest_;
  std::size_t made_ = 0;
};

}  // namespace

std::optional<std::int64_t> python_int(std::string_view text) {
  const std::string plain = plain_number(text);
  return plain.starts_with('+') ? std::nullopt : parse_int64(plain);
}

std::optional<double> python_float(std::string_view text) {
  const std::string plain = lower(plain_number(text));
  if (plain.empty() || plain.front() == '+' || plain.find_first_of("x( \t") != std::string::npos) return std::nullopt;
  char* end = nullptr;
  const double number = std::strtod(plain.c_str(), &end);
  return end == plain.c_str() + plain.size() ? std::optional(number) : std::nullopt;
}

std::optional<Json> python_int_tuple(std::string_view text) {
  const auto first = text.find_first_not_of("()");
  if (first == std::string_view::npos) return std::nullopt;
  Json list = Json::array();
  for (const auto piece : split(text.substr(first, text.find_last_not_of("()") + 1 - first), ',')) {
    const auto number = python_int(piece);
    if (!number) return std::nullopt;
    list.push(*number);
  }
  return list;
}

std::optional<Json> python_int_or_list(std::string_view text) {
  if (contains(text, "[")) return ListExpression(text).read();
  if (const auto number = python_int(text)) return Json(*number);
  return std::nullopt;
}

}  // namespace shunter
