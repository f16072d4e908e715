#pragma once

#include "history/run_folder.hpp"

namespace shunter {

/// The programs and numbers that a launch needs besides its case.
struct LaunchContext {
  Environment env;
  std::string shunter_path;
  std::string wrapper_path;  ///< this machine's; see node_wrapper
  int port = 0;
  bool is_root = false;
  bool is_dry_run = false;
  int shared_nodes = 0;  ///< of a batch job that holds several cases
};

enum class Venue {
  here,        ///< this machine
  allocation,  ///< the Slurm allocation that shunter was started in
  batch,       ///< a Slurm job of its own
};

Venue venue_of(const Case& resolved, const Environment& env);

/// The late names that have their values before the launch. Under Slurm the wrapper fills in the job's number.
LateText::Values known_names(const RunFolder& folder, Venue venue);

/// Whether the case is a batch script of the user's, and not a command.
bool has_script(const Case& resolved);

/// The launcher that starts the ranks: under Slurm, "local" is srun.
std::string launcher_of(const Case& resolved, Venue venue);

/// The absolute path of the file that a setting names; empty if it names none.
std::string input_path(const Case& resolved, std::string_view key);

/// Whether the path will only exist once a set-up step has run.
bool awaits_setup(const Case& resolved, std::string_view path);

/// As shell_quote and shell_line, but always on one line, so that no text can pass for a directive or end a comment.
std::string script_word(std::string_view word);
std::string script_line(const Strings& words);

bool has_control_character(std::string_view text);

}  // namespace shunter
