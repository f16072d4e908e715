#pragma once

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shunter {

struct XmlElement {
  std::string name;
  std::map<std::string, std::string, std::less<>> attributes{};
  std::string text{};
  std::vector<XmlElement> children{};
  unsigned long line = 0;

  /// Empty if absent.
  [[nodiscard]] std::string_view operator[](std::string_view attribute) const;
};

/// The root element. Nothing outside the text is ever loaded. `source` names it in errors.
Expected<XmlElement> parse_xml(std::string_view text, const std::string& source);

}  // namespace shunter
