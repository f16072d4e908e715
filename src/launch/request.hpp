#pragma once

#include "launch/context.hpp"

// What a case asks of sbatch.
namespace shunter {

/// An option of sbatch, and the setting that it comes from.
struct SbatchOption {
  std::string text;  ///< "--partition=gpu"
  std::string key{};
};

/// All but the size, the time and the files of the job. Cases that share a job must agree on them.
std::vector<SbatchOption> site_options(const Case& resolved);

/// The tasks that Slurm starts on each node: under torchrun, one.
int tasks_per_node(const Case& resolved);
std::optional<int> cpus_per_task(const Case& resolved, int tasks);

/// False where slurm.gres or slurm.options say which GPUs to ask for.
bool asks_for_all_gpus(const Case& resolved);

/// "--time" for "--time=5", "--tim=5" and "-t5"; empty for a word that is no option.
std::string long_option_name(std::string_view word);

/// "#SBATCH ...", quoted as sbatch reads it.
std::string directive(std::string_view option);

/// The words of a directive as sbatch reads them: quotes and backslashes protect, and a bare '#' ends the line.
Strings directive_words(std::string_view line);

/// The one cluster that a job is sent to by shunter's options, else the variables, else its script's own directives.
/// Empty if they name none or leave a choice.
std::string cluster_asked_for(const Strings& directives, const Strings& options, const Environment& env);

/// SBATCH_ variables beat a script's directives. Removes those that would undo one of these, or hide the job.
void forget_overriding_variables(Environment& env, const Strings& options);

void check_request(const Case& resolved, const RunFolder& folder, Errors& errors);

}  // namespace shunter
