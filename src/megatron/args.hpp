#pragma once

#include <functional>

#include "base/json.hpp"

namespace shunter {

/// Megatron's settings by DEST, after its own derivations. One that is absent or unknown is null.
class MegatronArgs {
 public:
  explicit MegatronArgs(std::function<Json(std::string_view)> find) : find_(std::move(find)) {}

  [[nodiscard]] Json operator[](std::string_view dest) const { return find_(dest); }
  [[nodiscard]] bool flag(std::string_view dest) const { return find_(dest).is_true(); }
  [[nodiscard]] std::string text(std::string_view dest) const { return find_(dest).text(); }
  [[nodiscard]] double number(std::string_view dest, double otherwise = 0) const {
    const Json value = find_(dest);
    return value.is_numeric() ? value.number() : otherwise;
  }

 private:
  std::function<Json(std::string_view)> find_;
};

}  // namespace shunter
