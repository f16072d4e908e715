#include <algorithm>

#include "cli/help.hpp"
#include "cli/inputs.hpp"
#include "cli/tools.hpp"
#include "place/options.hpp"

namespace shunter {
namespace {

// Both scripts look at the words before the cursor. Where they offer nothing, file names are completed.
constexpr std::string_view bash_script = R"script(# Completion of shunter for bash, from 'shunter completion bash'.
_shunter() {
  local current=${COMP_WORDS[COMP_CWORD]} before="${COMP_WORDS[*]:1:COMP_CWORD-1} " offers=()
  COMPREPLY=()
  [[ " $before" != *" -- "* ]] || return 0
  if [[ $current == -* ]]; then
    case $before in
@OPTIONS@    esac
  else
    case $before in
@COMMANDS@    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "${offers[*]}" -- "$current")
}
complete -o default -F _shunter shunter
)script";

constexpr std::string_view zsh_script = R"script(#compdef shunter
# Completion of shunter for zsh, from 'shunter completion zsh'.
_shunter() {
  local before="${words[2,CURRENT-1]} "
  local -a offers
  if [[ " $before" == *" -- "* ]]; then
    :
  elif [[ $PREFIX == -* ]]; then
    case $before in
@OPTIONS@    esac
  else
    case $before in
@COMMANDS@    esac
  fi
  _describe shunter offers || _files
}
if [[ $funcstack[1] == _shunter ]]; then _shunter "$@"; else compdef _shunter shunter; fi
)script";

/// Words and what they mean.
using Offers = std::map<std::string, std::string>;

std::string case_line(const std::string& before, std::string_view more, const Offers& offers, bool with_meanings) {
  Strings items;
  for (const auto& [word, meaning] : offers)
    items.push_back(with_meanings ? fmt::format("{}:{}", word, meaning) : word);
  return fmt::format("      '{} '{}) offers=({}) ;;\n", before, more, shell_line(items));
}

Subcommands listed_commands() {
  Subcommands commands = all_subcommands();
  std::erase_if(commands, [](const Subcommand& command) { return command.summary.empty(); });
  Subcommand bind{"bind", std::string(bind_summary), {}, {}, nullptr};
  for (const auto& option : placement_options())
    bind.parameters.push_back({fmt::format("--{}", option.name), "", std::string(option.help)});
  commands.push_back(std::move(bind));
  // "history diff" must be tried before "history".
  std::sort(commands.begin(), commands.end(), [](const auto& a, const auto& b) { return a.name > b.name; });
  return commands;
}

std::string fill_in(std::string_view script, bool with_meanings) {
  const Offers help{{"--help", "print help"}};
  std::string options = case_line("", "", {*help.begin(), {"--version", "print the version"}}, with_meanings);
  std::map<std::string, Offers> next_words;
  for (const auto& command : listed_commands()) {
    Offers offers = help;
    for (const auto& parameter : command.parameters) {
      for (const auto name : split(parameter.name, ',')) {
        if (name.starts_with('-') && name != "--") offers.emplace(name, parameter.help);
      }
    }
    options += case_line(command.name, "*", offers, with_meanings);
    const std::string group = command.name.substr(0, command.name.find(' '));
    if (group == command.name) {
      next_words[""][group] = command.summary;
    } else {
      next_words[""].emplace(group, "A group of commands");
      next_words[group][command.name.substr(group.size() + 1)] = command.summary;
    }
  }
  std::string commands;
  for (const auto& [before, offers] : next_words) commands += case_line(before, "", offers, with_meanings);
  return replace_all(replace_all(script, "@OPTIONS@", options), "@COMMANDS@", commands);
}

Expected<int> print_completion(const Arguments& arguments, const Environment& /*env*/) {
  const std::string shell = lower(arguments.text("SHELL"));
  if (shell != "bash" && shell != "zsh")
    return fail(fmt::format("there is no completion for '{}'", excerpt(shell, 60)), "choose bash or zsh");
  print(shell == "zsh" ? fill_in(zsh_script, true) : fill_in(bash_script, false));
  return exit_good;
}

}  // namespace

Subcommand completion_subcommand() {
  return {"completion",
          "Print a script that completes commands and options",
          {{"SHELL", "", "bash or zsh", Parameter::Count::required}},
          {"source <(shunter completion bash)"},
          print_completion};
}

}  // namespace shunter
