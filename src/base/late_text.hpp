#pragma once

#include <map>

#include "base/text.hpp"

namespace shunter {

/// Text with holes for names that are known only later, such as a rank's number.
/// Values put into holes are never read again as syntax.
class LateText {
 public:
  using Values = std::map<std::string, std::string, std::less<>>;

  LateText() = default;
  explicit LateText(std::string_view literal) { add_literal(literal); }

  /// Reads what encoded() writes: "${name}" is a hole and "$$" a dollar sign.
  static LateText decode(std::string_view encoded);

  void add_literal(std::string_view text);
  void add_hole(std::string_view name);
  void add(const LateText& other);

  /// Holes with no value stay.
  [[nodiscard]] LateText filled(const Values& values) const;
  [[nodiscard]] Strings holes() const;
  [[nodiscard]] bool is_literal() const;

  /// The literal parts as they are, and "${name}" for each hole.
  [[nodiscard]] std::string str() const;
  [[nodiscard]] std::string encoded() const;

  /// As a job file would spell it.
  [[nodiscard]] std::string source() const;

 private:
  struct Piece {
    std::string text;
    bool is_hole = false;
  };

  [[nodiscard]] std::string render(std::string_view special, std::string_view escaped) const;

  std::vector<Piece> pieces_;
};

}  // namespace shunter
