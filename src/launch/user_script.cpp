#include "launch/user_script.hpp"

#include <algorithm>

#include "launch/request.hpp"

namespace shunter {

Expected<UserScript> read_user_script(const Case& resolved) {
  constexpr std::size_t largest = 4 << 20;  // as Slurm
  const std::string path = input_path(resolved, "script");
  if (awaits_setup(resolved, path)) return UserScript{"", {"sh"}, {}};
  auto text = read_text_file(path, largest);
  if (!text) {
    return fail(text.error().message, text.error().hint,
                text.error().place.empty() ? resolved.settings.origin("script") : text.error().place);
  }
  UserScript script{std::move(*text), {}, {}};
  const auto lines = split(script.text, '\n');
  const std::string_view first = script.text.starts_with("#!") ? trim(lines.front().substr(2)) : "";
  if (first.empty()) return fail("the script names no interpreter", "begin it with #!/bin/bash", path + ":1");
  // The kernel passes the rest of the line as one argument.
  const std::string_view program = first.substr(0, first.find_first_of(" \t"));
  script.interpreter.emplace_back(program);
  if (program.size() < first.size()) script.interpreter.emplace_back(trim(first.substr(program.size())));

  for (std::size_t i = 1; i < lines.size() && (trim(lines[i]).empty() || trim(lines[i]).starts_with('#')); ++i) {
    if (!lines[i].starts_with("#SBATCH")) continue;
    script.directives.emplace_back(lines[i]);
    const std::string place = fmt::format("{}:{}", path, i + 1);
    const auto all = words(lines[i].substr(1, lines[i].find('#', 1) - 1));
    for (std::size_t at = 0; at < all.size(); ++at) {
      const std::string_view word = all[at];
      const std::string name = long_option_name(word);
      script.names_output = script.names_output || name == "--output";
      if (name == "--error") script.error_place = place;
      if (name == "--export") {
        const auto value =
            contains(word, "=") ? word.substr(word.find('=') + 1) : all[std::min(at + 1, all.size() - 1)];
        script.exported = replace_all(replace_all(value, "\"", ""), "'", "");
        script.export_place = place;
      }
      if (name != "--array" && name != "--wait" && name != "--test-only" && word != "hetjob") continue;
      return fail(fmt::format("shunter cannot follow a job with {}", excerpt(word, 40)),
                  "remove it; a [matrix] takes the place of an array", place);
    }
  }
  return script;
}

bool overrides_script(const Case& resolved, std::string_view key) {
  const Setting* setting = resolved.settings.find(key);
  return setting != nullptr && setting->layer > Layer::site;
}

}  // namespace shunter
