#pragma once

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shunter {

/// A regular expression (RE2) that runs in linear time, and only on lines that hold its literal text.
class Pattern {
 public:
  static Expected<Pattern> compile(const std::string& source);

  /// One that matches wherever one of these does; nothing if that is too much for RE2.
  static std::optional<Pattern> any_of(const std::vector<Pattern>& patterns);

  struct Match {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::string_view value;  ///< the group named "value", else the first that took part
  };

  [[nodiscard]] const std::string& source() const;
  [[nodiscard]] bool has_group() const;

  /// A quick test that is never false for a line that matches.
  [[nodiscard]] bool may_match(std::string_view line) const;

  /// The line must be valid UTF-8.
  [[nodiscard]] std::optional<Match> find(std::string_view line, std::size_t from) const;

 private:
  struct Compiled;
  static Expected<Pattern> build(const std::string& source);

  std::shared_ptr<const Compiled> compiled_;
};

/// Text that every match of a regular expression holds. Both may be empty.
struct Literals {
  std::string prefix;
  std::string longest;
};

Literals required_literals(std::string_view pattern);

}  // namespace shunter
