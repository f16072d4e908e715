#pragma once

#include "rules/settings.hpp"

namespace shunter {

/// One value of a TOML file under its full dotted key. An empty table is an entry too.
struct TomlEntry {
  std::string key;
  Value value;
  int line = 0;
};

/// The entries in the order of the file. `source` names it in errors.
Expected<std::vector<TomlEntry>> parse_toml(std::string_view text, const std::string& source);

/// What would stand to the right of an equals sign.
std::optional<Value> parse_toml_value(std::string_view text);

}  // namespace shunter
