#include "stack/easyconfig.hpp"

#include <sys/utsname.h>

#include <algorithm>

#include "base/files.hpp"
#include "stack/python_module.hpp"

namespace shunter {
namespace {

using Type = PyValue::Kind;

constexpr std::size_t most_text_bytes = 1000;
constexpr std::size_t most_dependencies = 1000;
constexpr std::size_t most_reported_unknowns = 100;

const std::string unknown{unknown_text};

/// Takes the parameters of an easyconfig from its variables.
class ParameterReader {
 public:
  ParameterReader(std::string_view text, std::string_view arch) : text_(text), arch_(arch), module_(text, arch) {}

  Easyconfig read() {
    refuse_blocks();
    config_.name = text_parameter("name", "name", true);
    config_.version = text_parameter("version", "version", true);
    config_.suffix = text_parameter("versionsuffix", "version_suffix", false);
    config_.prefix = text_parameter("versionprefix", "version_prefix", false);
    parameter_ = "toolchain";
    config_.toolchain = toolchain(required());
    parameter_ = "dependencies";
    if (const auto list = either("deps", "dependencies")) config_.has_unknown_run_list = !add_list(*list, false);
    parameter_ = "builddependencies";
    config_.has_unknown_build_list = !add_build_lists();
    return std::move(config_);
  }

 private:
  /// EasyBuild cuts a file into several builds at lines such as "[gcc]", which Python would pass over.
  void refuse_blocks() const {
    for (const PyNode& statement : module_.statements()) {
      if (statement.kind != PyNode::Kind::list || statement.first == nullptr) continue;
      throw PythonFault{fmt::format("it has a block, {}, and blocks are not read", excerpt(statement.source, 30)),
                        statement.source.data(), "write one file for each block"};
    }
  }

  /// EasyBuild takes two names for some parameters; `first` is the one that wins.
  [[nodiscard]] std::optional<PyValue> either(std::string_view first, std::string_view second) const {
    const auto value = module_.variable(first);
    return value ? value : module_.variable(second);
  }

  [[nodiscard]] PyValue required() const {
    if (const auto value = module_.variable(parameter_)) return *value;
    throw PythonFault{fmt::format("it sets no {}", parameter_), text_.data()};
  }

  /// Where the parameter is last assigned.
  [[nodiscard]] const char* assignment() const {
    const char* where = text_.data();
    for (const PyNode& statement : module_.statements()) {
      if (statement.first != nullptr && statement.first->source == parameter_) where = statement.source.data();
    }
    return where;
  }

  std::string report(const PyValue& value, std::string_view wanted) {
    const std::string reason =
        value.is_known() ? fmt::format("{} is not {}", excerpt(py_spelling(value, 50), 50), wanted)
                         : fmt::format("cannot evaluate {}", excerpt(value.text.substr(0, value.text.find('\n')), 60));
    const auto same = [&](const UnknownValue& each) { return each.parameter == parameter_ && each.reason == reason; };
    if (config_.unknowns.size() < most_reported_unknowns &&
        std::none_of(config_.unknowns.begin(), config_.unknowns.end(), same)) {
      const int line = line_at(text_, value.is_known() ? assignment() : value.text.data());
      config_.unknowns.push_back({std::string(parameter_), line, reason});
    }
    return unknown;
  }

  std::string text(const PyValue& value) {
    if (!value.is_text()) return report(value, "text");
    if (value.text.size() <= most_text_bytes) return std::string(value.text);
    throw_past_limit(fmt::format("a text in {} is longer than the limit of {} bytes", parameter_, most_text_bytes),
                     assignment());
  }

  std::string text_parameter(std::string_view name, std::string_view alias, bool is_required) {
    parameter_ = name;
    if (is_required) return text(required());
    const auto value = either(name, alias);
    return !value || value->kind == Type::none ? "" : text(*value);
  }

  Toolchain toolchain(const PyValue& value) {
    const auto name = value.is_sequence() && value.size() == 2 ? value[0] : value.member("name");
    const auto version = value.is_sequence() && value.size() == 2 ? value[1] : value.member("version");
    if (!name || !version) return {report(value, "a toolchain"), unknown};
    return {text(*name), text(*version)};
  }

  /// None if there is no such dependency on this processor.
  std::optional<std::string> version(const PyValue& value) {
    PyValue chosen = value;
    if (value.kind == Type::dict) {
      const std::string_view key = arch_ == "aarch64"           ? "AArch64"
                                   : arch_.starts_with("ppc64") ? "POWER"
                                   : arch_ == "riscv64"         ? "RISC-V-64"
                                                                : arch_;
      const auto own = value.member(fmt::format("arch={}", key));
      const auto found = own ? own : value.member("arch=*");
      if (!found) return report(value, fmt::format("a version for {}", arch_));
      chosen = *found;
    }
    if (chosen.kind == Type::boolean && chosen.integer == 0) return {};
    return text(chosen);
  }

  void add(const PyValue& item, bool is_build_only) {
    StackDependency entry{{unknown, unknown, unknown, {unknown, unknown}}, is_build_only, false};
    const bool by_key = item.member("name") && item.member("version") && !item.member("external_module");
    const auto part = [&](std::size_t index, std::string_view key) {
      return (by_key                ? item.member(key)
              : index < item.size() ? std::optional(item[index])
                                    : std::nullopt)
          .value_or(PyValue{Type::none});
    };
    if (!by_key && (!item.is_sequence() || item.size() < 2)) {
      report(item, "a dependency");
    } else if (!by_key && item[1].is_text() && item[1].text == "EXTERNAL_MODULE") {
      entry = {{text(item[0]), "", "", {}}, is_build_only, false, true};
    } else {
      auto wanted = version(part(1, "version"));
      if (!wanted) return;
      const PyValue suffix = part(2, "versionsuffix");
      const PyValue given = part(3, item.member("toolchain") ? "toolchain" : "system");
      entry.name = text(part(0, "name"));
      entry.version = std::move(*wanted);
      entry.suffix = suffix.kind == Type::none ? "" : text(suffix);
      entry.inherits_toolchain = given.kind == Type::none;
      entry.toolchain = entry.inherits_toolchain                            ? config_.toolchain
                        : given.kind == Type::boolean && given.integer != 0 ? Toolchain{"system", "system"}
                                                                            : toolchain(given);
    }
    if (++added_ > most_dependencies)
      throw_past_limit(fmt::format("it has more than the limit of {} dependencies", most_dependencies), assignment());
    const auto same = [&](const StackDependency& each) { return each.is_build_only && each == entry; };
    if (!config_.iterates || std::none_of(config_.dependencies.begin(), config_.dependencies.end(), same))
      config_.dependencies.push_back(std::move(entry));
  }

  bool add_list(const PyValue& list, bool is_build_only) {
    // An empty pair of braces is a dict.
    if (!list.is_sequence() && list.kind != Type::set && (list.kind != Type::dict || list.size() > 0)) {
      report(list, "a list");
      return false;
    }
    config_.is_unordered = config_.is_unordered || list.kind == Type::set;
    config_.dependencies.reserve(config_.dependencies.size() + std::min(list.size(), most_dependencies));
    for (std::size_t i = 0; i < list.size(); ++i) add(list[i], is_build_only);
    return true;
  }

  /// All rounds of an iterated build as one list, without repeats.
  bool add_build_lists() {
    PyHeap heap;
    const PyValue lists = either("builddependencies", "build_deps").value_or(PyValue{Type::list});
    if (const auto multi = module_.variable("multi_deps"); multi && py_truth(*multi) != false) {
      config_.iterates = true;
      std::vector<std::pair<std::string_view, PyValue>> versions;
      for (std::size_t i = 0; multi->kind == Type::dict && i < multi->size(); i += 2) {
        const PyValue each = (*multi)[i + 1];
        if (each.is_sequence() && each.size() == (*multi)[1].size()) versions.emplace_back((*multi)[i].text, each);
      }
      if (versions.empty() || 2 * versions.size() != multi->size()) {
        report(*multi, "a table of equally long lists");
        return false;
      }
      std::sort(versions.begin(), versions.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
      for (std::size_t round = 0; round < versions.front().second.size(); ++round) {
        for (const auto& [name, each] : versions) {
          const PyValue item = heap.container(Type::tuple);
          item.items->values = {PyValue::of(name), each[round]};
          add(item, true);
        }
        if (round == 0 && !add_list(lists, true)) return false;
      }
      return true;
    }
    config_.iterates = lists.is_sequence() && lists.size() > 0 && lists[0].is_sequence() &&
                       (lists[0].size() == 0 || lists[0][0].is_sequence());
    if (!config_.iterates) return add_list(lists, true);
    bool complete = true;
    for (std::size_t i = 0; i < lists.size(); ++i) complete = add_list(lists[i], true) && complete;
    return complete;
  }

  std::string_view text_;
  std::string_view arch_;
  PythonModule module_;
  std::string_view parameter_;
  std::size_t added_ = 0;
  Easyconfig config_;
};

bool differs_between_processors(const Easyconfig& config, std::string_view text, std::string_view arch) {
  if (!contains(text, "ARCH") && !contains(text, "arch=")) return false;
  for (const std::string_view other : {"x86_64", "aarch64", "ppc64le", "riscv64"}) {
    if (other == arch) continue;
    try {
      const Easyconfig there = ParameterReader(text, other).read();
      if (static_cast<const ModuleSpec&>(there) != config || there.dependencies != config.dependencies) return true;
    } catch (const PythonFault&) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool ModuleSpec::is_known() const {
  return name != unknown && version != unknown && suffix != unknown && toolchain.name != unknown &&
         toolchain.version != unknown;
}

std::string ModuleSpec::full_version() const {
  if (toolchain.is_system()) return version + suffix;
  return fmt::format("{}-{}-{}{}", version, toolchain.name, toolchain.version, suffix);
}

const StackDependency* Easyconfig::dependency(std::string_view wanted) const {
  const auto found = std::find_if(dependencies.begin(), dependencies.end(),
                                  [&](const StackDependency& each) { return each.name == wanted; });
  return found != dependencies.end() ? &*found : nullptr;
}

const StackDependency* Easyconfig::listed(const StackDependency& like) const {
  const auto found = std::find_if(dependencies.begin(), dependencies.end(), [&](const StackDependency& each) {
    return each.name == like.name && each.is_build_only == like.is_build_only;
  });
  return found != dependencies.end() ? &*found : nullptr;
}

std::string Easyconfig::file_name() const { return std::string(base_name(path)); }

Easyconfig read_easyconfig(std::string_view text, const std::string& path, std::string_view arch) {
  Easyconfig config;
  try {
    config = ParameterReader(text, arch).read();
    if (differs_between_processors(config, text, arch)) config.arch = arch;
  } catch (const PythonFault& fault) {
    config.fault =
        Error{fault.message, fault.hint, fmt::format("{}:{}", path, std::max(line_at(text, fault.where), 1))};
  }
  config.path = path;
  return config;
}

std::string host_architecture() {
  utsname system{};
  uname(&system);
  return static_cast<const char*>(system.machine);
}

}  // namespace shunter
