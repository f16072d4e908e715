#include "job/schema.hpp"

#include <algorithm>
#include <array>

#include "judge/criteria.hpp"
#include "place/options.hpp"

namespace shunter {
namespace {

std::vector<KeySpec> make_schema() {
  using enum KeyType;
  constexpr auto job = KeyHome::job;
  constexpr auto site = KeyHome::site;
  constexpr auto either = KeyHome::either;
  std::vector<KeySpec> schema{
      {"name", text, job},
      {"description", text, job},
      {"command", texts, job},
      {"script", text, job},
      {"tags", texts, job},
      {"require", conditions, job},
      {"rules", texts},
      {"secrets", texts},
      {"waive", texts},
      {"setup_dir", text},
      {"setup.*.command", texts},
      {"megatron.script", text, job},
      {"megatron.python", texts, job},
      {"megatron.model", text, job},
      {"megatron.flag_table", text, job},
      {"megatron.waive", texts, job},
      {"megatron.flags.*", argument, job, "", "", true},
      {"bridge.config", text, job},
      {"bridge.metrics", flag, job},
      {"bridge.waive", texts, job},
      {"labels.**", scalar},
      {"vars.**", scalar},
      {"env.prepend.*", variable},
      {"env.*", variable},
      {"resources.nodes", count, either, "1"},
      {"resources.ranks_per_node", count},
      {"resources.time_limit", duration},
      {"bind.gpurun", texts},
      {"bind.strict", flag, either, "false"},
      {"sanity.expect", texts, job},
      {"sanity.forbid", texts, job},
      {"metrics.*.pattern", text, job},
      {"metrics.*.unit", text, job},
      {"metrics.*.skip", natural, job, "0"},
      {"metrics.*.reduce", choice, job, "median", reduce_names},
      {"metrics.*.better", choice, job, "higher", "higher lower"},
      {"metrics.*.scale", number, job},
      {"metrics.*.reference", reference, job},
      {"metrics.*.reference.**", reference, job},
      {"metrics.*.tolerance", fraction, job, "0"},
      {"metrics.*.min", number, job},
      {"metrics.*.max", number, job},
      {"site.name", text, site, "local"},
      {"site.description", text, site},
      {"scheduler", choice, site, "local", "local slurm"},
      {"node.arch", choice, site, "", "x86_64 aarch64 amd64 arm64"},
      {"node.gpu", text, site},
      {"node.gpu_arch", text, site},
      {"node.gpu_vendor", text, site},
      {"node.gpus", natural, site},
      {"node.priority_cpus", cpu_list, site},
  };
  for (const auto& spec : launch_keys()) schema.push_back(spec);
  static std::array<std::string, 16> keys;
  for (std::size_t i = 0; const auto& option : placement_options()) {
    if (option.name == "priority-cpus") continue;  // a fact about the site: node.priority_cpus
    keys.at(i) = placement_key(option.name);
    schema.push_back({keys.at(i++), placement, either, option.default_value});
  }
  return schema;
}

using Parts = std::vector<std::string_view>;

struct SplitSpec {
  const KeySpec* spec;
  Parts pattern;
};

const std::vector<SplitSpec>& split_schema() {
  static const auto all = [] {
    std::vector<SplitSpec> specs;
    for (const auto& spec : job_schema()) specs.push_back({&spec, split(spec.pattern, '.')});
    return specs;
  }();
  return all;
}

/// How many of the key's first parts fit the pattern.
std::size_t fitting_parts(const Parts& pattern, const Parts& key) {
  std::size_t i = 0;
  for (; i < key.size() && i < pattern.size() && !key[i].empty(); ++i) {
    if (pattern[i] == "**") return key.size();
    if (pattern[i] != "*" && pattern[i] != key[i]) break;
  }
  return i;
}

std::string joined(const Parts& parts, std::size_t from, std::size_t to) {
  return join(Strings(parts.begin() + static_cast<long>(from), parts.begin() + static_cast<long>(to)), ".");
}

std::string hint_for_unknown(const Parts& key, std::size_t known) {
  Strings siblings;
  std::string elsewhere;
  for (const auto& [spec, pattern] : split_schema()) {
    if (fitting_parts(pattern, key) >= known && pattern.size() > known && !pattern[known].starts_with('*') &&
        std::find(siblings.begin(), siblings.end(), pattern[known]) == siblings.end()) {
      siblings.emplace_back(pattern[known]);
    }
    if (pattern.back() == key.back() && elsewhere.empty()) {
      elsewhere = pattern.size() == 1 ? "it belongs at the top of the file, before any [table]"
                                      : fmt::format("it belongs in [{}]",
                                                    replace_all(joined(pattern, 0, pattern.size() - 1), "*", "NAME"));
    }
  }
  if (known == 0) siblings.insert(siblings.end(), {"matrix", "variant"});
  const std::string choices = siblings.empty() ? "" : fmt::format("the keys here are {}", join(siblings, ", "));
  return !elsewhere.empty() && known + 1 == key.size() ? elsewhere : suggest(key[known], siblings, choices);
}

}  // namespace

const std::vector<KeySpec>& job_schema() {
  static const std::vector<KeySpec> schema = make_schema();
  return schema;
}

bool is_table_key(std::string_view key) {
  const Parts parts = split(key, '.');
  return std::any_of(split_schema().begin(), split_schema().end(), [&](const SplitSpec& each) {
    return each.pattern.size() > parts.size() && fitting_parts(each.pattern, parts) == parts.size();
  });
}

Expected<const KeySpec*> find_key(std::string_view key) {
  const Parts parts = split(key, '.');
  if (parts.empty()) return fail("a key is empty");
  std::size_t known = 0;
  const KeySpec* too_deep_for = nullptr;
  for (const auto& [spec, pattern] : split_schema()) {
    const std::size_t fitting = fitting_parts(pattern, parts);
    if (fitting == parts.size() && pattern.size() <= parts.size() && key != "env.prepend") return spec;
    if (fitting > known) too_deep_for = fitting == pattern.size() ? spec : nullptr;
    known = std::max(known, fitting);
  }
  if (known == parts.size())
    return fail(fmt::format("'{}' is a table, not a value", key), fmt::format("write [{}] and its keys below", key));
  const std::string table = joined(parts, 0, known);
  if (too_deep_for != nullptr)
    return fail(fmt::format("'{}' takes a value, not a table", table),
                "write KEY = VALUE; its name may not hold a dot");
  const std::string name = excerpt(parts[known], 80);
  const std::string where = table.empty() ? "" : fmt::format(" in [{}]", excerpt(table, 80));
  return fail(fmt::format("unknown {} '{}'{}", known + 1 < parts.size() ? "table" : "key", name, where),
              hint_for_unknown(parts, known));
}

bool is_path_key(std::string_view key) {
  return key == "rules" || key == "script" || key == "launch.signatures" || key == "tuner.table" ||
         key == "megatron.flag_table" || key == "bridge.config";
}

void anchor_paths(Value& value, std::string_view folder) {
  for (Value& item : value.each()) {
    if (!item.text.empty() && !item.text.starts_with('/') && !item.text.starts_with("${"))
      item.text = fmt::format("{}/{}", folder, item.text);
  }
}

std::string placement_key(std::string_view option) { return "bind." + replace_all(option, "-", "_"); }

}  // namespace shunter
