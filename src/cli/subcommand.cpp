#include "cli/subcommand.hpp"

#include "base/files.hpp"

namespace shunter {

Parameter json_option() { return {"--json", "", "print JSON; all else goes to standard error"}; }
Parameter sysroot_option() { return {"--sysroot", "DIR", "read the node from this folder or capture"}; }
Parameter runs_folder_option() { return {"--out", "DIR", "the folder of runs (default: shunter-runs)"}; }
Parameter junit_option() { return {"--junit", "FILE", "write the results as JUnit XML"}; }

Expected<int> Arguments::integer(std::string_view name, int otherwise, int least, int most) const {
  if (!has(name)) return otherwise;
  const auto value = parse_int(text(name));
  if (value && *value >= least && *value <= most) return *value;
  return fail(
      fmt::format("{} must be a whole number from {} to {}, not '{}'", name, least, most, excerpt(text(name), 40)));
}

Expected<void> Arguments::at_most_one(const Strings& names) const {
  Strings given = names;
  std::erase_if(given, [&](const std::string& name) { return !has(name); });
  if (given.size() <= 1) return {};
  return fail(fmt::format("{} cannot be given together", join(given, " and ")), "choose one");
}

Expected<void> Arguments::names_a_file(std::string_view name) const {
  if (text(name) != "-") return {};
  return fail("this cannot go to standard output", "name a file in place of '-'", std::string(name));
}

Expected<void> write_or_print(const std::string& path, std::string_view text) {
  if (path != "-") return write_file(path, text);
  print(text);
  return {};
}

int refuse(const Errors& errors) {
  std::string text;
  for (const auto& error : errors) text += describe(error);
  write_err(errors.size() > 1 ? text + counted(errors.size(), "problem") + ".\n" : text);
  return exit_bad_input;
}

void warn(const Strings& warnings) {
  for (const auto& warning : warnings) write_err(fmt::format("warning: {}\n", warning));
}

}  // namespace shunter
