#pragma once

#include <map>
#include <span>

#include "base/json.hpp"

namespace shunter {

/// The value of a setting, as a file or an option gave it.
struct Value {
  enum class Kind { text, boolean, integer, number, list, table, date };

  Kind kind = Kind::text;
  std::string text{};  ///< of any scalar; "1.10" stays "1.10"
  std::vector<Value> items{};
  int line = 0;       ///< of an item of a list in a file
  std::string key{};  ///< of an item of a table that stands in a list; dotted where tables nest

  static Value of_text(std::string text) { return {Kind::text, std::move(text)}; }

  [[nodiscard]] bool is_scalar() const { return kind != Kind::list && kind != Kind::table; }
  [[nodiscard]] bool is_numeric() const { return kind == Kind::integer || kind == Kind::number; }
  [[nodiscard]] Json json() const;
  [[nodiscard]] std::string toml() const;

  /// The items of a list, or a scalar itself.
  [[nodiscard]] std::span<Value> each() { return is_scalar() ? std::span(this, 1) : std::span(items); }
  [[nodiscard]] std::span<const Value> each() const { return is_scalar() ? std::span(this, 1) : std::span(items); }

  /// "a number", "a list", for messages.
  [[nodiscard]] std::string_view kind_name() const;
};

/// Weakest first.
enum class Layer { defaults, policy, site, job, matrix, variant, option };

/// The reason of a default that depends on nothing.
inline constexpr std::string_view plain_default = "nothing sets it";

struct Setting {
  Value value;
  Layer layer = Layer::defaults;
  std::string origin{};  ///< "job.toml:14", "--set KEY" or "default"
  std::string because{};
  int position = 0;        ///< keeps the order of the file, for metrics and matrix axes
  std::string replaced{};  ///< the origin of the value that it overrode, unless that was a default

  /// The origin, at the line of one item of its list.
  [[nodiscard]] std::string origin_of(const Value& item) const;
};

/// Settings by dotted key, each knowing where it came from.
class Settings {
 public:
  using Map = std::map<std::string, Setting, std::less<>>;

  /// Puts a setting over any earlier one. A value also replaces a table at its key, and the reverse.
  void set(const std::string& key, Setting setting);

  /// Removes a setting, or a whole table.
  void erase(const std::string& key);

  [[nodiscard]] const Setting* find(std::string_view key) const;

  /// The text of a setting; empty if it is absent.
  [[nodiscard]] std::string text(std::string_view key) const;

  /// Where a setting came from; empty if it is absent.
  [[nodiscard]] std::string origin(std::string_view key) const;

  /// Whether anything but a default set it.
  [[nodiscard]] bool is_given(std::string_view key) const;

  /// What follows `prefix` in the keys that have it, in the order in which they were written.
  [[nodiscard]] Strings names_under(std::string_view prefix) const;

  [[nodiscard]] const Map& all() const { return settings_; }

 private:
  Map settings_;
};

std::string toml_string(std::string_view text);

/// A dotted key, with quotes round the parts that need them.
std::string toml_key(std::string_view key);

}  // namespace shunter
