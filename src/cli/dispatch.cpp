#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/files.hpp"
#include "base/table.hpp"
#include "bind/wrapper.hpp"
#include "cli/tools.hpp"
#include "version.hpp"

namespace shunter {
namespace {

using Count = Parameter::Count;

bool takes_the_rest(const Parameter& parameter) { return parameter.name == "--"; }
bool is_option(const Parameter& parameter) { return parameter.name.starts_with('-'); }
bool repeats(const Parameter& parameter) { return parameter.count == Count::any || parameter.count == Count::some; }
bool is_required(const Parameter& parameter) {
  return parameter.count == Count::required || parameter.count == Count::some;
}

/// "--quiet" of "-q,--quiet"
std::string long_name(const Parameter& parameter) { return parameter.name.substr(parameter.name.rfind(',') + 1); }

std::string overview(const std::vector<Subcommand>& all) {
  std::vector<Strings> rows;
  for (const auto& each : all) {
    if (!each.summary.empty()) rows.push_back({each.name, each.summary});
  }
  rows.push_back({"bind", std::string(bind_summary)});
  return fmt::format(
      "shunter takes a distributed GPU training job from one file to a verdict.\n\n"
      "Usage: shunter COMMAND [ARGUMENTS]\n\n{}\n"
      "'shunter COMMAND --help' tells more. Exit status: 0 good, 1 a negative verdict,\n2 bad usage or input.\n",
      format_table(rows, "  "));
}

std::string help(const Subcommand& command) {
  std::vector<Strings> rows;
  rows.reserve(command.parameters.size());
  for (const auto& parameter : command.parameters) rows.push_back({spelling_of(parameter), parameter.help});
  std::string text =
      fmt::format("{}\n{}.\n\n{}", wrap("Usage: " + usage_of(command), "", "         "),
                  command.summary.empty() ? "For shunter's own use" : command.summary, format_table(rows, "  "));
  if (!command.examples.empty()) text += fmt::format("\nExamples:\n  {}\n", join(command.examples, "\n  "));
  return text;
}

Expected<void> reject_leftovers(const Subcommand& command, const Strings& leftovers, const std::string& see_help) {
  for (const auto& word : leftovers) {
    if (word == "--") continue;
    if (!word.starts_with('-')) return fail(fmt::format("unexpected argument '{}'", excerpt(word, 60)), see_help);
    Strings names;
    for (const auto& parameter : command.parameters) names.push_back(long_name(parameter));
    return fail(fmt::format("unknown option '{}'", excerpt(word, 60)),
                suggest(word.substr(0, word.find('=')), names, see_help));
  }
  return {};
}

/// Newer releases of CLI11 refuse a positional name such as "LABEL=LOG".
std::string parser_name(const Parameter& parameter) { return replace_all(long_name(parameter), "=", "_"); }

Expected<int> parse_and_run(const Subcommand& command, Strings words, const Environment& env) {
  CLI::App app;
  app.allow_extras();
  Arguments arguments;
  for (const auto& parameter : command.parameters) {
    if (takes_the_rest(parameter)) {
      const auto mark = std::find(words.begin(), words.end(), "--");
      if (mark != words.end()) arguments.values["--"].assign(mark + 1, words.end());
      words.erase(mark, words.end());
    } else if (!is_option(parameter)) {
      app.add_option(parser_name(parameter))
          ->expected(1, repeats(parameter) ? CLI::detail::expected_max_vector_size : 1)
          ->allow_extra_args(repeats(parameter));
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
    write_out(help(command));
    return exit_good;
  } catch (const CLI::ParseError& error) {
    return fail(excerpt(error.what(), 200), see_help);
  }
  SHUNTER_CHECK(reject_leftovers(command, app.remaining(), see_help));
  for (const auto& parameter : command.parameters) {
    if (takes_the_rest(parameter)) continue;
    const Strings& values = app.get_option(parser_name(parameter))->results();
    if (values.empty() && is_required(parameter)) return fail(fmt::format("{} is missing", parameter.name), see_help);
    if (std::find(values.begin(), values.end(), "") != values.end())
      return fail(fmt::format("{} is empty", parameter.name), see_help);
    if (!values.empty()) arguments.values[long_name(parameter)] = values;
  }
  return command.run(arguments, env);
}

/// For the name of a group with no verb, or with one that it lacks.
int show_group(const Subcommands& group, const Strings& words) {
  std::vector<Strings> rows;
  Strings verbs;
  for (const auto& command : group) {
    rows.push_back({command.name, command.summary});
    verbs.push_back(command.name.substr(words.front().size() + 1));
  }
  const std::string text =
      fmt::format("Usage: shunter {} COMMAND [ARGUMENTS]\n\n{}", words.front(), format_table(rows, "  "));
  if (words.size() == 1) {
    write_err(text);
    return exit_bad_input;
  }
  if (words[1] == "--help" || words[1] == "-h") {
    write_out(text);
    return exit_good;
  }
  return refuse({{fmt::format("unknown command '{} {}'", words.front(), excerpt(words[1], 60)),
                  suggest(words[1], verbs, "choose one of " + join(verbs, ", "))}});
}

}  // namespace

Subcommands all_subcommands() {
  const Subcommands jobs{run_subcommand(), explain_subcommand(), judge_subcommand()};
  const Subcommands placement{topo_subcommand(), plan_subcommand(), audit_subcommand(), probe_subcommand(),
                              rank_subcommand()};
  const Subcommands tools{doctor_subcommand(), schema_subcommand(), completion_subcommand(), manual_subcommand()};
  Subcommands all;
  for (const auto& group : {Subcommands{init_subcommand()}, site_subcommands(), checking_subcommands(),
                            Subcommands{rules_subcommand()}, jobs, control_subcommands(), history_subcommands(),
                            tune_subcommands(), stack_subcommands(), placement, tools}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

std::string spelling_of(const Parameter& parameter) {
  return replace_all(parameter.name, ",", ", ") + (parameter.value_name.empty() ? "" : " ") + parameter.value_name;
}

std::string usage_of(const Subcommand& command) {
  std::string usage = "shunter " + command.name;
  std::string rest;
  for (const auto& parameter : command.parameters) {
    if (takes_the_rest(parameter)) rest = fmt::format(" [{}...]", spelling_of(parameter));
    if (is_option(parameter) && !is_required(parameter)) continue;
    const std::string shown = spelling_of(parameter) + (repeats(parameter) ? "..." : "");
    usage += is_required(parameter) ? " " + shown : fmt::format(" [{}]", shown);
  }
  return fmt::format("{} [OPTIONS]{}", usage, rest);
}

int dispatch(const Strings& words, const Environment& env) {
  const auto all = all_subcommands();
  if (words.empty()) {
    write_err(overview(all));
    return exit_bad_input;
  }
  const std::string& name = words.front();
  Strings rest(words.begin() + 1, words.end());
  if (name == "help" && !rest.empty()) {
    rest.emplace_back("--help");
    return dispatch(rest, env);
  }
  if (name == "bind") return run_wrapper(rest, false, env);
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    write_out(name == "--version" ? "shunter " SHUNTER_VERSION "\n" : overview(all));
    return exit_good;
  }
  for (const int length : {2, 1}) {
    if (std::ssize(words) < length) continue;
    const std::string typed = join({words.begin(), words.begin() + length}, " ");
    for (const auto& command : all) {
      if (command.name != typed) continue;
      const auto status = parse_and_run(command, {words.begin() + length, words.end()}, env);
      return status ? *status : refuse({status.error()});
    }
  }
  Strings names{"bind"};
  Subcommands group;
  for (const auto& command : all) {
    if (command.name.starts_with(name + " ")) group.push_back(command);
    if (!command.summary.empty()) names.push_back(command.name.substr(0, command.name.find(' ')));
  }
  if (!group.empty()) return show_group(group, words);
  return refuse(
      {{fmt::format("unknown command '{}'", excerpt(name, 60)), suggest(name, names, "see 'shunter --help'")}});
}

}  // namespace shunter
