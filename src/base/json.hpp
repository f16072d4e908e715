#pragma once

#include <concepts>
#include <cstdint>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shunter {

/// A JSON value whose objects keep their order. It keeps nlohmann/json's headers in one source file.
class Json {
 public:
  enum class Kind { null, boolean, integer, number, text, array, object };

  Json() = default;
  template <std::integral T>
  Json(T value) : kind_(std::same_as<T, bool> ? Kind::boolean : Kind::integer), integer_(value) {}
  Json(double value) : kind_(Kind::number), number_(value) {}
  Json(std::string value) : kind_(Kind::text), text_(std::move(value)) {}
  Json(std::string_view value) : Json(std::string(value)) {}
  Json(const char* value) : Json(std::string(value)) {}
  Json(const Strings& texts);
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  static Json array();
  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Expected<Json> parse(std::string_view text);

  void push(Json item) { items_.push_back(std::move(item)); }
  void set(std::string_view key, Json value);

  /// For a key that the object is known to lack. set() looks through all the others.
  void add(std::string_view key, Json value);

  /// Sets each member of another object.
  void merge(const Json& other);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_null() const { return kind_ == Kind::null; }
  [[nodiscard]] bool is_true() const { return kind_ == Kind::boolean && integer_ != 0; }
  [[nodiscard]] bool is_numeric() const { return kind_ == Kind::integer || kind_ == Kind::number; }
  [[nodiscard]] std::int64_t integer() const { return integer_; }
  [[nodiscard]] double number() const { return kind_ == Kind::number ? number_ : static_cast<double>(integer_); }
  [[nodiscard]] const std::string& text() const { return text_; }

  /// An array's items, or an object's values in the order of keys().
  [[nodiscard]] const std::vector<Json>& items() const { return items_; }
  [[nodiscard]] const Strings& keys() const { return keys_; }

  /// An object's member; null if it has none.
  [[nodiscard]] const Json& operator[](std::string_view key) const;

  /// 1 equals 1.0, but not true.
  [[nodiscard]] bool operator==(const Json& other) const;

  /// Both end in a newline. Bytes that are not UTF-8 become U+FFFD, and numbers that are not finite null.
  [[nodiscard]] std::string pretty() const;
  [[nodiscard]] std::string line() const;

 private:
  Kind kind_ = Kind::null;
  std::int64_t integer_ = 0;
  double number_ = 0;
  std::string text_;
  std::vector<Json> items_;
  Strings keys_;
};

}  // namespace shunter
