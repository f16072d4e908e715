#include "launch/user_script.hpp"

#include <algorithm>

#include "launch/request.hpp"

namespace shunter {
namespace {

Expected<void> add_directive(std::string_view line, const std::string& place, UserScript& script) {
  script.directives.emplace_back(line);
  const Strings all = directive_words(line);
  for (std::size_t at = 0; at < all.size(); ++at) {
    const std::string& word = all[at];
    const bool is_quoted_value = contains(word.substr(0, word.find('=')), " ");
    const std::string name = is_quoted_value ? "" : long_option_name(word);
    if (is_one_of(name, "--array --wait --test-only") || (at == 0 && is_one_of(lower(word), "hetjob packjob"))) {
      return fail(fmt::format("shunter cannot follow a job with {}", excerpt(word, 40)),
                  "remove it; a [matrix] takes the place of an array", place);
    }
    if (name == "--output") script.names_output = true;
    if (name == "--error") script.error_place = place;
    if (name == "--export") {
      script.exported = contains(word, "=") ? word.substr(word.find('=') + 1) : all[std::min(at + 1, all.size() - 1)];
      script.export_place = place;
    }
  }
  return {};
}

}  // namespace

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
    const std::string_view line = lines[i];
    const auto place = [&] { return fmt::format("{}:{}", path, i + 1); };
    if (line.starts_with("#SBATCH")) SHUNTER_CHECK(add_directive(line, place(), script));
    if (script.other_directive_place.empty() &&
        (line.starts_with("#PBS") || line.starts_with("#BSUB") || line.starts_with("#SLURM")))
      script.other_directive_place = place();
  }
  return script;
}

bool overrides_script(const Case& resolved, std::string_view key) {
  const Setting* setting = resolved.settings.find(key);
  return setting != nullptr && setting->layer > Layer::site;
}

}  // namespace shunter
