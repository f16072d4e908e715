#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "bind/wrapper.hpp"
#include "cli/help.hpp"
#include "cli/tools.hpp"
#include "version.hpp"

namespace shunter {
namespace {

bool asks_for_help(std::string_view word) { return is_one_of(word, "--help -h help"); }

Strings verbs_of(const Subcommands& group) {
  Strings verbs;
  for (const auto& command : group) verbs.push_back(command.name.substr(command.name.find(' ') + 1));
  return verbs;
}

Expected<void> reject_leftovers(const Subcommand& command, const Subcommands& related, const Strings& leftovers,
                                const std::string& see_help) {
  for (const auto& word : leftovers) {
    if (word == "--") continue;
    if (!word.starts_with('-'))
      return fail(fmt::format("unexpected argument '{}'", excerpt(word, 60)),
                  suggest(word, verbs_of(related), see_help));
    Strings names;
    for (const auto& parameter : command.parameters) names.push_back(parameter.long_name());
    return fail(fmt::format("unknown option '{}'", excerpt(word, 60)),
                suggest(word.substr(0, word.find('=')), names, see_help));
  }
  return {};
}

/// Newer releases of CLI11 refuse a positional name such as "LABEL=LOG".
std::string parser_name(const Parameter& parameter) { return replace_all(parameter.long_name(), "=", "_"); }

Expected<int> parse_and_run(const Subcommand& command, const Subcommands& related, Strings words,
                            const Environment& env) {
  CLI::App app;
  app.allow_extras();
  Arguments arguments;
  for (const auto& parameter : command.parameters) {
    if (parameter.takes_the_rest()) {
      const auto mark = std::find(words.begin(), words.end(), "--");
      if (mark != words.end()) arguments.values["--"].assign(mark + 1, words.end());
      words.erase(mark, words.end());
    } else if (!parameter.is_option()) {
      app.add_option(parser_name(parameter))
          ->expected(1, parameter.repeats() ? CLI::detail::expected_max_vector_size : 1)
          ->allow_extra_args(parameter.repeats());
    } else if (parameter.value_name.empty()) {
      app.add_flag(parameter.name)->disable_flag_override();
    } else {
      app.add_option(parameter.name)
          ->expected(1)
          ->allow_extra_args(false)
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    }
  }
  const std::string see_help = fmt::format("see 'shunter {} --help'", command.name);
  try {
    std::reverse(words.begin(), words.end());  // as CLI11 takes them
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    print(command_help(command, related));
    return exit_good;
  } catch (const CLI::ParseError& error) {
    return fail(excerpt(error.what(), 200), see_help);
  }
  SHUNTER_CHECK(reject_leftovers(command, related, app.remaining(), see_help));
  for (const auto& parameter : command.parameters) {
    if (parameter.takes_the_rest()) continue;
    const Strings& values = app.get_option(parser_name(parameter))->results();
    if (values.empty() && parameter.is_required())
      return fail(fmt::format("{} is missing", parameter.long_name()), see_help);
    if (is_among("", values)) return fail(fmt::format("{} is empty", parameter.long_name()), see_help);
    if (!values.empty()) arguments.values[parameter.long_name()] = values;
  }
  return command.run(arguments, env);
}

/// For the name of a group with no verb, or with one that it lacks.
Expected<int> show_group(const Subcommands& group, const Strings& words) {
  if (words.size() == 1) {
    write_err(group_help(words.front(), group));
    return exit_bad_input;
  }
  if (asks_for_help(words[1])) {
    print(group_help(words.front(), group));
    return exit_good;
  }
  const Strings verbs = verbs_of(group);
  return fail(fmt::format("unknown command '{} {}'", words.front(), excerpt(words[1], 60)),
              suggest(words[1], verbs, "choose one of " + join(verbs, ", ")));
}

Expected<int> run_command(const Strings& words, const Environment& env) {
  const Subcommands all = all_subcommands();
  if (words.empty()) {
    write_err(overview(all));
    return exit_bad_input;
  }
  const std::string& name = words.front();
  if (asks_for_help(name) || name == "--version") {
    print(name == "--version" ? "shunter " SHUNTER_VERSION "\n" : overview(all));
    return exit_good;
  }
  Subcommands group = all;
  std::erase_if(group, [&](const Subcommand& command) { return !command.name.starts_with(name + " "); });
  for (const auto& command : group) {
    if (words.size() > 1 && command.name == fmt::format("{} {}", name, words[1]))
      return parse_and_run(command, {}, {words.begin() + 2, words.end()}, env);
  }
  Strings names{"bind", "--help", "--version"};
  for (const auto& command : all) {
    if (command.name == name) return parse_and_run(command, group, {words.begin() + 1, words.end()}, env);
    if (!command.summary.empty()) names.push_back(command.name.substr(0, command.name.find(' ')));
  }
  if (!group.empty()) return show_group(group, words);
  if (name.starts_with('-')) {
    return fail(fmt::format("unknown option '{}'", excerpt(name, 60)),
                suggest(name, names, "options follow the command; see 'shunter --help'"));
  }
  return fail(fmt::format("unknown command '{}'", excerpt(name, 60)), suggest(name, names, "see 'shunter --help'"));
}

void guard_standard_streams() {
  // A reader that leaves must not end a command before its files are written. Unlike SIG_IGN, a handler is not
  // inherited by the programs that are started.
  std::signal(SIGPIPE, [](int /*signal*/) {});
  // Else the first file that is opened takes the number of a closed stream, and gets its text.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

Subcommands all_subcommands() {
  const Subcommands jobs{run_subcommand(), explain_subcommand(), judge_subcommand()};
  const Subcommands placement{topo_subcommand(), plan_subcommand(), audit_subcommand(), probe_subcommand(),
                              rank_subcommand()};
  const Subcommands tools{doctor_subcommand(), schema_subcommand(), completion_subcommand(), manual_subcommand()};
  Subcommands all;
  for (const auto& group :
       {Subcommands{init_subcommand()}, site_subcommands(), Subcommands{check_subcommand(), rules_subcommand()}, jobs,
        control_subcommands(), history_subcommands(), tune_subcommands(), stack_subcommands(), placement, tools}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

int dispatch(Strings words, const Environment& env) {
  if (words.size() > 1 && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (!words.empty() && words.front() == "bind") return run_wrapper({words.begin() + 1, words.end()}, false, env);
  guard_standard_streams();
  const auto ran = run_command(words, env);
  const int status = ran ? *ran : refuse({ran.error()});
  const auto printed = check_printed();
  return printed ? status : refuse({printed.error()});
}

}  // namespace shunter
