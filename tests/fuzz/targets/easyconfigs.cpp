#include "fuzz.hpp"
#include "stack/easyconfig.hpp"

void shunter::fuzz(std::string_view text) {
  const Easyconfig config = read_easyconfig(text, "fuzz.eb", "x86_64");
  if (config.fault) {
    require(config.fault->place.starts_with("fuzz.eb"), "a fault names its file");
    return;
  }
  const Easyconfig applied = EasyconfigTemplates(config, nullptr, "x86_64").apply();
  require(applied.dependencies.size() == config.dependencies.size(), "templates lose no dependency");
  for (const auto& dependency : applied.dependencies) {
    const auto order = compare_versions(applied.version, dependency.version);
    require(std::is_lt(order) == std::is_gt(compare_versions(dependency.version, applied.version)),
            "versions compare alike from both sides");
  }
}
