#include "cli/subcommand.hpp"

#include "base/files.hpp"

namespace shunter {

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
