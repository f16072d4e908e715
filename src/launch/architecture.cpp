#include "launch/architecture.hpp"

#include <algorithm>

#include "base/program.hpp"
#include "launch/container.hpp"
#include "launch/tuner.hpp"

namespace shunter {
namespace {

#if defined(__aarch64__)
constexpr std::string_view own_architecture = "aarch64";
#elif defined(__x86_64__)
constexpr std::string_view own_architecture = "x86_64";
#else
constexpr std::string_view own_architecture = "another architecture";
#endif

/// Whether the text holds the path, and not just a longer one that begins with it.
bool names_path(std::string_view text, std::string_view path) {
  for (auto at = text.find(path); at != std::string_view::npos; at = text.find(path, at + 1)) {
    const std::string_view rest = text.substr(at + path.size());
    if (rest.empty() || contains(" \t\n\"';:,)`", rest.substr(0, 1))) return true;
  }
  return false;
}

/// The setting that hands one of this machine's own programs to the nodes; empty if none does.
std::string key_of_own_program(const Case& resolved, const LaunchContext& context) {
  const auto is_own = [&](const LateText& text) {
    return names_path(text.str(), context.shunter_path) || names_path(text.str(), context.wrapper_path);
  };
  const bool is_on_path = !resolved.command.empty() && resolved.command.front().str() == "shunter" &&
                          container_engine(resolved).empty() &&
                          absolute_path(find_program("shunter", context.env).value_or("/")) == context.shunter_path;
  if (is_on_path || std::any_of(resolved.command.begin(), resolved.command.end(), is_own)) return "command";
  for (const auto& [name, value] : resolved.env) {
    if (is_own(value)) return "env." + name;
  }
  return "";
}

}  // namespace

std::string foreign_architecture(const Case& resolved) {
  std::string architecture = resolved.text("node.arch");
  return architecture == own_architecture ? "" : architecture;
}

std::string wrapper_for(std::string_view architecture, const std::string& own_wrapper) {
  if (architecture.empty() || architecture == own_architecture) return own_wrapper;
  return fmt::format("{}/libexec/shunter/{}/bin/shunter-bind", parent_path(parent_path(own_wrapper)), architecture);
}

std::string how_to_build_for(std::string_view architecture) {
  return fmt::format("run 'make build-{}', and install shunter again", architecture);
}

std::string node_wrapper(const Case& resolved, const LaunchContext& context) {
  return wrapper_for(resolved.text("node.arch"), context.wrapper_path);
}

Errors missing_node_files(const Case& resolved, const LaunchContext& context) {
  const std::string architecture = foreign_architecture(resolved);
  const std::string wrapper = node_wrapper(resolved, context);
  Errors errors;
  const auto lacks = [&](std::string_view what, const std::string& path, std::string_view fault, std::string hint) {
    const bool is_foreign = !architecture.empty();
    if (is_foreign) hint = how_to_build_for(architecture);
    errors.push_back({fmt::format("{}{} {} {}", what, is_foreign ? " for " + architecture + "," : "",
                                  is_foreign ? path + "," : path, fault),
                      std::move(hint), is_foreign ? resolved.settings.origin("node.arch") : ""});
  };
  if (!find_program(wrapper, {})) {
    lacks("the wrapper", wrapper, path_exists(wrapper) ? "is not executable" : "is missing",
          "shunter-bind must be in the same folder as shunter");
  }
  if (const std::string plugin = tuner_plugin_path(wrapper); uses_tuner(resolved) && !path_exists(plugin))
    lacks("the tuner plugin", plugin, "is missing", "install it with shunter, as lib/ beside bin/");
  return errors;
}

void check_architecture(const Case& resolved, const LaunchContext& context, Errors& errors) {
  const std::string architecture = foreign_architecture(resolved);
  if (architecture.empty()) return;
  const Venue venue = venue_of(resolved, context.env);
  const std::string origin = resolved.settings.origin("node.arch");
  if (venue == Venue::here) {
    errors.push_back({fmt::format("node.arch is {}, but with no scheduler the job runs on this machine, which is {}",
                                  architecture, own_architecture),
                      R"(give the site scheduler = "slurm", or leave node.arch out)", origin});
    return;
  }
  const bool starts_a_step = is_one_of(container_engine(resolved), "pyxis edf");
  if (venue == Venue::allocation && launcher_of(resolved, venue) == "none" && !starts_a_step) {
    errors.push_back(
        {fmt::format("inside an allocation the command would start on this machine, which is not {}", architecture),
         "leave the allocation, so that shunter submits the job", origin});
  }
  if (const std::string key = key_of_own_program(resolved, context); !key.empty()) {
    errors.push_back({fmt::format("{} names shunter's own program, which is built for {} and cannot run on {} nodes",
                                  key, own_architecture, architecture),
                      fmt::format("name a shunter that was built on {} in its place", architecture),
                      resolved.settings.origin(key)});
  }
}

}  // namespace shunter
