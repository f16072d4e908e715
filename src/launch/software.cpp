#include "launch/software.hpp"

#include "base/capture.hpp"

namespace shunter {

std::string module_lines(const Case& resolved) {
  const Strings modules = resolved.texts("launch.modules");
  if (modules.empty()) return "";
  // `module` is a shell function, which a job inherits only from a bash that exported it.
  return fmt::format(
      "type module &>/dev/null || for init in \"$MODULESHOME\" /usr/share/{{lmod/lmod,Modules,modules}}; do\n"
      "  [ -r \"$init/init/bash\" ] && . \"$init/init/bash\" && break\n"
      "done\n"
      "module load {} || exit\n",
      script_line(modules));
}

Expected<Environment> load_modules(const Case& resolved, const Environment& env) {
  constexpr double patience = 300;
  const std::string lines = module_lines(resolved);
  if (lines.empty()) return env;
  SHUNTER_TRY(const Captured bash,
              capture({"bash", "-c", fmt::format("{{\n{}}} >&2\nexec /usr/bin/env -0", lines)}, env, patience));
  if (bash.succeeded() && !bash.out.empty()) return Environment::from_block(bash.out);
  Strings said;
  const std::string one_line = replace_all(bash.err, "\n", " ");
  for (const auto word : words(one_line)) said.emplace_back(word);
  return fail(
      fmt::format("cannot load the modules: {}", bash.timed_out ? "it takes too long" : excerpt(join(said, " "), 400)),
      "check launch.modules against 'module avail'", resolved.settings.origin("launch.modules"));
}

Strings uenv_options(const Case& resolved) {
  Strings options;
  for (const auto* name : {"uenv", "view"}) {
    const std::string value = resolved.text(fmt::format("launch.{}", name));
    if (!value.empty()) options.push_back(fmt::format("--{}={}", name, value));
  }
  return options;
}

Strings uenv_prefix(const Case& resolved) {
  const std::string image = resolved.text("launch.uenv");
  const std::string view = resolved.text("launch.view");
  if (image.empty()) return {};
  return view.empty() ? Strings{"uenv", "run", image, "--"} : Strings{"uenv", "run", "--view=" + view, image, "--"};
}

void check_software(const Case& resolved, Errors& errors) {
  for (const auto* key : {"launch.modules", "launch.uenv", "launch.view"}) {
    for (const auto& name : resolved.texts(key)) {
      if (!name.starts_with('-') && !has_control_character(name) && !contains(name, " ")) continue;
      errors.push_back({fmt::format("'{}' is not a name for {}", excerpt(name, 100), key),
                        "give names only, with no options or blanks", resolved.settings.origin(key)});
    }
  }
  if (!resolved.text("launch.view").empty() && resolved.text("launch.uenv").empty())
    errors.push_back({"launch.view has no uenv", "name one with launch.uenv", resolved.settings.origin("launch.view")});
}

}  // namespace shunter
