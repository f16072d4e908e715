#pragma once

#include <map>
#include <optional>

#include "base/text.hpp"

namespace shunter {

/// Variables to set, or with no value to unset.
using EnvChanges = std::map<std::string, std::optional<std::string>>;

/// A process's variables as a value: captured once in main and passed down.
class Environment {
 public:
  Environment() = default;

  /// From "NAME=value" entries.
  explicit Environment(Strings entries) : entries_(std::move(entries)) {}
  static Environment capture(char** envp);

  /// From the NUL-separated form of /proc/PID/environ.
  static Environment from_block(std::string_view block);

  [[nodiscard]] std::optional<std::string_view> get(std::string_view name) const;

  /// The value, with unset read as empty.
  [[nodiscard]] std::string_view text(std::string_view name) const { return get(name).value_or(""); }
  [[nodiscard]] bool has_text(std::string_view name) const { return !text(name).empty(); }
  [[nodiscard]] std::optional<int> integer(std::string_view name) const { return parse_int(trim(text(name))); }
  [[nodiscard]] Strings names() const;
  [[nodiscard]] const Strings& entries() const { return entries_; }

  void set(std::string_view name, std::string_view value);
  void unset(std::string_view name);
  void apply(const EnvChanges& changes);

  /// Puts `value` at the front of a colon-separated list such as PATH.
  void prepend(std::string_view name, std::string_view value);

 private:
  Strings entries_;
};

}  // namespace shunter
