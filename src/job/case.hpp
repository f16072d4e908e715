#pragma once

#include "base/environment.hpp"
#include "base/late_text.hpp"
#include "judge/criteria.hpp"
#include "machine/machine.hpp"
#include "megatron/check_report.hpp"
#include "place/options.hpp"
#include "rules/settings.hpp"

namespace shunter {

/// A [setup.NAME] table: a command that makes something once, for every later run to use.
struct SetupStep {
  std::string name;
  std::vector<LateText> command;  ///< its one hole is "output"
  std::string output;             ///< the value of ${setup.NAME}; it changes with the command
};

/// One point of a job's matrix with every setting decided: all that is needed to run and judge it.
struct Case {
  std::string name;
  std::string job_file;
  Settings settings;  ///< as shown and recorded: names replaced, secrets left out

  std::string skipped;  ///< why the case cannot run on this site; then only its name and settings are filled in

  std::vector<SetupStep> setup;   ///< those that the case uses, each after the steps that it names
  std::vector<LateText> command;  ///< empty for a job with a script
  std::map<std::string, LateText> env;
  std::map<std::string, LateText> env_prepend;
  std::map<std::string, std::string> secrets;  ///< reach the program through the environment alone

  int nodes = 1;
  int ranks_per_node = 1;
  std::optional<double> time_limit;
  double grace = 0;

  std::string launcher;
  Strings launcher_args;
  Placement placement;
  Strings bind_arguments;  ///< for shunter-bind

  Criteria criteria;
  Strings warnings;
  Strings notices;      ///< one line for each rule that changed a setting
  CheckReport check{};  ///< of its Megatron configuration, its `require` rules and its portability
  Strings rejections;   ///< the errors among those; with any, the case must not be started

  /// Adds to `check`, and to the warnings or the rejections.
  void add_problem(CheckProblem problem);

  /// A setting as the program is to get it: one item for a scalar, none if it is absent.
  [[nodiscard]] std::vector<LateText> late_texts(std::string_view key) const;
  [[nodiscard]] Strings texts(std::string_view key) const;
  [[nodiscard]] std::string text(std::string_view key) const { return join(texts(key), ""); }

  /// The caller's variables with those of the case that are the same for all ranks.
  [[nodiscard]] Environment environment(Environment caller) const;
};

/// What resolving a job needs to know besides its files.
struct ResolveContext {
  Environment env;
  std::string shunter_path{};
  Machine machine{};               ///< this node, whose GPUs set the default number of ranks
  bool judge_only = false;         ///< resolve only what judging needs, so that the job's paths need not exist here
  Strings rule_files{};            ///< after those of the site and the job
  std::string future_rule_file{};  ///< one that is about to be written, and so may be missing
  std::optional<std::int64_t> world_size{};  ///< for the Megatron check, in place of the case's own
  Strings waived{};
  std::string flag_table{};
  bool suggest = false;
};

struct Source;

/// Cases and problems together, so that later checks can add theirs before all are shown.
struct Resolution {
  std::vector<Case> cases;
  Errors errors;
};

Resolution resolve_job(const Source& site, const Source& job, const Source& options, const ResolveContext& context);

/// Drops repeats, which a matrix or a shared site file brings, and sorts each file's problems by line.
Errors tidy_errors(const Errors& errors);

/// The settings as a job file, each with its origin.
std::string resolved_toml(const Case& resolved);

/// {KEY: {"value", "origin", "because"}}
Json settings_json(const Case& resolved);

}  // namespace shunter
