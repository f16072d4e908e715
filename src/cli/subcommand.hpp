#pragma once

#include <map>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "report/console.hpp"

namespace shunter {

inline constexpr int exit_good = 0;
inline constexpr int exit_negative_verdict = 1;
inline constexpr int exit_bad_input = 2;

/// An option ("--site", "-q,--quiet"), a positional argument ("JOB"), or "--" for all the words after that one.
struct Parameter {
  enum class Count { optional, required, any, some };

  std::string name;
  std::string value_name;  ///< empty for a switch or a positional argument
  std::string help;
  Count count = Count::optional;

  [[nodiscard]] bool takes_the_rest() const { return name == "--"; }
  [[nodiscard]] bool is_option() const { return name.starts_with('-'); }
  [[nodiscard]] bool repeats() const { return count == Count::any || count == Count::some; }
  [[nodiscard]] bool is_required() const { return count == Count::required || count == Count::some; }

  /// "--quiet" of "-q,--quiet"
  [[nodiscard]] std::string long_name() const { return name.substr(name.rfind(',') + 1); }
};

/// Options that mean the same in every command that has them.
Parameter json_option();
Parameter sysroot_option();
Parameter runs_folder_option();
Parameter junit_option();

/// What the user typed, by the parameter's long name.
struct Arguments {
  std::map<std::string, Strings, std::less<>> values;

  [[nodiscard]] bool has(std::string_view name) const { return values.find(name) != values.end(); }
  [[nodiscard]] Strings all(std::string_view name) const { return has(name) ? values.find(name)->second : Strings{}; }
  [[nodiscard]] std::string text(std::string_view name) const {
    return has(name) ? values.find(name)->second.back() : "";
  }
  [[nodiscard]] Expected<int> integer(std::string_view name, int otherwise, int least, int most) const;

  /// Fails if more than one of these was given.
  [[nodiscard]] Expected<void> at_most_one(const Strings& names) const;

  /// Fails if the option's file is "-", where standard output has other things to carry.
  [[nodiscard]] Expected<void> names_a_file(std::string_view name) const;
};

/// A subcommand as data, so that CLI11's headers stay in one file.
struct Subcommand {
  std::string name;     ///< one word, or a group and a verb
  std::string summary;  ///< empty for one that is not listed
  std::vector<Parameter> parameters;
  Strings examples;
  Expected<int> (*run)(const Arguments&, const Environment&);
};

Subcommand init_subcommand();
Subcommand check_subcommand();
Subcommand rules_subcommand();
Subcommand run_subcommand();
Subcommand explain_subcommand();
Subcommand judge_subcommand();
Subcommand topo_subcommand();
Subcommand plan_subcommand();
Subcommand audit_subcommand();
Subcommand probe_subcommand();
Subcommand rank_subcommand();

using Subcommands = std::vector<Subcommand>;
Subcommands site_subcommands();

Subcommands control_subcommands();
Subcommands history_subcommands();
Subcommands tune_subcommands();
Subcommands stack_subcommands();

/// Parses the words after the program's name and runs what they ask for. Returns the exit status.
int dispatch(Strings words, const Environment& env);

/// Prints every problem, and returns the status for bad input.
int refuse(const Errors& errors);
void warn(const Strings& warnings);

/// "-" is standard output.
Expected<void> write_or_print(const std::string& path, std::string_view text);

}  // namespace shunter
