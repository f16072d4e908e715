#include "base/environment.hpp"

namespace shunter {
namespace {

bool defines(std::string_view entry, std::string_view name) {
  return entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name);
}

}  // namespace

Environment Environment::capture(char** envp) {
  char** end = envp;
  while (*end != nullptr) ++end;
  return Environment(Strings(envp, end));
}

Environment Environment::from_block(std::string_view block) {
  Strings entries;
  for (const auto entry : split(block, '\0')) {
    if (!entry.empty()) entries.emplace_back(entry);
  }
  return Environment(std::move(entries));
}

std::optional<std::string_view> Environment::get(std::string_view name) const {
  for (const std::string_view entry : entries_) {
    if (defines(entry, name)) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

Strings Environment::names() const {
  Strings result;
  for (const auto& entry : entries_) result.push_back(entry.substr(0, entry.find('=')));
  return result;
}

void Environment::set(std::string_view name, std::string_view value) {
  std::string entry = std::string(name).append("=").append(value);  // `value` may point into the old entry
  unset(name);
  entries_.push_back(std::move(entry));
}

void Environment::unset(std::string_view name) {
  std::erase_if(entries_, [&](const std::string& entry) { return defines(entry, name); });
}

void Environment::apply(const EnvChanges& changes) {
  std::erase_if(entries_, [&](const std::string& entry) { return changes.contains(entry.substr(0, entry.find('='))); });
  for (const auto& [name, value] : changes) {
    if (value) entries_.push_back(std::string(name).append("=").append(*value));
  }
}

void Environment::prepend(std::string_view name, std::string_view value) {
  // An empty element would mean the working directory.
  if (value.empty()) return;
  set(name, has_text(name) ? std::string(value).append(":").append(text(name)) : std::string(value));
}

}  // namespace shunter
