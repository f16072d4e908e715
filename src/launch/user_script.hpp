#pragma once

#include "launch/context.hpp"

namespace shunter {

/// The batch script that a job names with `script`.
struct UserScript {
  std::string text;
  Strings interpreter;  ///< from its first line
  Strings directives;   ///< the #SBATCH lines that sbatch would read
  bool names_output = false;
  std::string error_place{};  ///< of its --error, if it has one
  std::string exported{};     ///< the value of its --export
  std::string export_place{};
  std::string other_directive_place{};  ///< of its first #PBS, #BSUB or #SLURM line, which sbatch would read too
};

Expected<UserScript> read_user_script(const Case& resolved);

/// Whether a setting beats the script's own directive: those of the job do, those of the site do not.
bool overrides_script(const Case& resolved, std::string_view key);

}  // namespace shunter
