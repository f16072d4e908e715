#include "cli/help.hpp"

#include "base/table.hpp"

namespace shunter {
namespace {

std::string examples_text(const Strings& examples) {
  return examples.empty() ? "" : fmt::format("\nExamples:\n  {}\n", join(examples, "\n  "));
}

std::vector<Strings> summaries(const Subcommands& commands) {
  std::vector<Strings> rows;
  for (const auto& each : commands) {
    if (!each.summary.empty()) rows.push_back({each.name, each.summary});
  }
  return rows;
}

}  // namespace

std::string spelling_of(const Parameter& parameter) {
  return replace_all(parameter.name, ",", ", ") + (parameter.value_name.empty() ? "" : " ") + parameter.value_name;
}

std::string usage_of(const Subcommand& command) {
  std::string usage = "shunter " + command.name;
  std::string rest;
  for (const auto& parameter : command.parameters) {
    if (parameter.takes_the_rest()) rest = fmt::format(" [{}...]", spelling_of(parameter));
    if (parameter.is_option() && !parameter.is_required()) continue;
    const std::string shown = spelling_of(parameter) + (parameter.repeats() ? "..." : "");
    usage += parameter.is_required() ? " " + shown : fmt::format(" [{}]", shown);
  }
  return fmt::format("{} [OPTIONS]{}", usage, rest);
}

std::string overview(const Subcommands& all) {
  std::vector<Strings> rows = summaries(all);
  rows.push_back({"bind", std::string(bind_summary)});
  return fmt::format(
      "shunter takes a distributed GPU training job from one file to a verdict.\n\n"
      "Usage: shunter COMMAND [ARGUMENTS]\n       shunter --version\n\n{}\n"
      "'shunter COMMAND --help' tells more. Exit status: 0 good, 1 a negative verdict,\n2 bad usage or input.\n{}",
      format_table(rows, "  "),
      examples_text({"shunter init probe && shunter run probe/job.toml", "shunter check job.toml --gpu h100",
                     "shunter plan --ranks 8"}));
}

std::string group_help(const std::string& name, const Subcommands& group) {
  Strings examples;
  for (const auto& command : group) examples.push_back(command.examples.front());
  return fmt::format("Usage: shunter {} COMMAND [ARGUMENTS]\n\n{}{}", name, format_table(summaries(group), "  "),
                     examples_text(examples));
}

std::string command_help(const Subcommand& command, const Subcommands& related) {
  std::vector<Strings> rows;
  Strings rest;
  for (const auto& parameter : command.parameters) {
    if (!parameter.takes_the_rest()) rows.push_back({spelling_of(parameter), parameter.help});
    if (parameter.takes_the_rest()) rest = {spelling_of(parameter), parameter.help};
  }
  if (!rest.empty()) rows.push_back(rest);
  return fmt::format("{}\n{}.\n\n{}{}{}", wrapped(usage_of(command), "Usage: ", "         "),
                     command.summary.empty() ? "For shunter's own use" : command.summary, format_table(rows, "  "),
                     related.empty() ? "" : "\nRelated commands:\n" + format_table(summaries(related), "  "),
                     examples_text(command.examples));
}

}  // namespace shunter
