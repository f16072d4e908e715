#include "base/capture.hpp"
#include "base/files.hpp"
#include "cli/help.hpp"
#include "cli/inputs.hpp"
#include "cli/tools.hpp"
#include "version.hpp"

namespace shunter {
namespace {

/// Lines that troff takes as text, and prints with the ASCII characters that a shell needs.
std::string as_troff(std::string_view text) {
  const std::map<char, std::string_view> escapes{{'\\', R"(\e)"},  {'-', R"(\-)"},   {'\'', R"(\(aq)"},
                                                 {'`', R"(\(ga)"}, {'~', R"(\(ti)"}, {'^', R"(\(ha)"}};
  std::string escaped;
  for (const char c : trim(text)) {
    if (c == '.' && (escaped.empty() || escaped.back() == '\n')) escaped += R"(\&)";
    escaped += escapes.contains(c) ? escapes.at(c) : std::string_view(&c, 1);
  }
  return escaped + "\n";
}

std::string page_name(std::string_view command) { return "shunter-" + replace_all(command, " ", "-"); }

std::string heading(const std::string& name, std::string_view summary) {
  return fmt::format(".TH {} 1 \"\" \"shunter {}\"\n.nh\n.ad l\n.SH NAME\n{}", name, SHUNTER_VERSION,
                     as_troff(fmt::format("{} - {}", name, summary)));
}

std::string item(std::string_view term, std::string_view meaning) {
  return fmt::format(".TP\n.B\n{}{}", as_troff(term), as_troff(meaning));
}

constexpr std::string_view see_also = ".SH SEE ALSO\n.BR shunter (1)\n";

std::string command_page(const Subcommand& command) {
  std::string page = heading(page_name(command.name), command.summary);
  page += fmt::format(".SH SYNOPSIS\n{}.SH OPTIONS\n", as_troff(usage_of(command)));
  for (const auto& parameter : command.parameters) page += item(spelling_of(parameter), parameter.help);
  page += item("-h, --help", "print a summary of this page");
  page += ".SH EXAMPLES\n";
  for (const auto& example : command.examples) page += ".PP\n" + as_troff(example);
  return page.append(see_also);
}

std::string main_page(const Subcommands& commands) {
  std::string page = heading("shunter", "take a distributed GPU training job from one file to a verdict");
  page += ".SH SYNOPSIS\nshunter COMMAND [ARGUMENTS]\n.SH COMMANDS\n";
  for (const auto& command : commands) page += item(page_name(command.name) + "(1)", command.summary);
  page += item("shunter-bind(1)", bind_summary);
  page += ".SH ENVIRONMENT\n";
  page += item("SHUNTER_SITE", "the default site, or folders of site files with colons between them");
  page += item("NO_COLOR", "turns colour off");
  page += ".SH FILES\n";
  page += item("share/doc/shunter/", "the manual, below the prefix of the installation; start with README.md");
  return page + ".SH EXIT STATUS\n" + item("0", "good") + item("1", "a negative verdict") +
         item("2", "bad usage or input");
}

/// The wrapper parses its own words, so its help is all the description there is.
Expected<std::string> wrapper_page(const Environment& env) {
  SHUNTER_TRY(const Captured help, capture({wrapper_path(), "--help"}, env, 60));
  if (!help.succeeded()) return fail("shunter-bind --help failed", "see 'shunter doctor'");
  return fmt::format("{}.SH DESCRIPTION\n.in 0\n.nf\n{}.fi\n{}",
                     heading("shunter-bind", "Bind this rank and run a program"), as_troff(help.out), see_also);
}

Expected<int> write_manual(const Arguments& arguments, const Environment& env) {
  Subcommands commands = all_subcommands();
  std::erase_if(commands, [](const Subcommand& command) { return command.summary.empty(); });
  std::map<std::string, std::string> pages{{"shunter", main_page(commands)}};
  for (const auto& command : commands) pages[page_name(command.name)] = command_page(command);
  SHUNTER_TRY(pages["shunter-bind"], wrapper_page(env));
  SHUNTER_CHECK(make_directories(arguments.text("DIR")));
  for (const auto& [name, page] : pages) {
    const std::string path = fmt::format("{}/{}.1", arguments.text("DIR"), name);
    SHUNTER_CHECK(write_file(path, page));
    print(path + "\n");
  }
  return exit_good;
}

}  // namespace

Subcommand manual_subcommand() {
  return {"manual",
          "",
          {{"DIR", "", "where to write the manual pages", Parameter::Count::required}},
          {"shunter manual ~/.local/share/man/man1"},
          write_manual};
}

}  // namespace shunter
