#pragma once

#include <ctime>
#include <map>

#include "base/json.hpp"
#include "bind/run_files.hpp"

// What shunter tells the watcher of a run, and what the watcher answers. Both travel as files of the run folder.
namespace shunter {

/// What every node must have.
struct NodeNeeds {
  Strings paths{};
  std::map<std::string, std::string> digests{};  ///< the stable_hash of a file, by its path
  std::string program{};                         ///< to be found on PATH
  std::string extra_path{};                      ///< goes before PATH
  int gpus = 0;
  int usable_gpus = 0;  ///< of those, how many the job must be able to open
};

struct TimeLimit {
  double seconds = 0;  ///< 0 for none
  std::string text{};  ///< as the user wrote it
};

struct WatchPlan {
  int ranks = 1;
  int nodes = 1;
  bool runs_once = false;  ///< the command is not a rank
  bool uses_srun = false;
  bool writes_hosts = false;
  bool echoes_log = false;  ///< to the watcher's standard output too
  double grace = 0;
  TimeLimit time_limit{};
  TimeLimit stall_limit{};
  std::string progress{};  ///< once a line has held this text, only such lines are progress
  Strings preflight{};     ///< checks every node of an allocation; with none, this machine is checked
  NodeNeeds needs{};
  Strings chosen_variables{};  ///< those of MASTER_ADDR and MASTER_PORT that the job sets itself
  Strings secret_names{};
};

/// How a launch ended.
struct Outcome {
  int exit_code = 0;
  Strings failures{};  ///< the first cause first
  std::string kind{};  ///< of that cause: "rank", "launcher", "preflight", "time-limit", "stall", "cancelled", ...
  std::optional<int> failed_rank{};
  std::string failed_node{};
  bool lost_peer = false;  ///< that rank failed for want of another
  double seconds = 0;
  bool is_log_free_of_secrets = false;  ///< so a shunter that does not know them may quote it
};

/// When and where a launch began.
struct Beginning {
  std::time_t time = 0;
  std::string slurm_job{};
  Strings nodes{};
  Json versions = Json::object();
};

inline constexpr int exit_timed_out = 124;  // as timeout(1)

Json to_json(const WatchPlan& plan);
Json to_json(const Outcome& outcome);
Json to_json(const Beginning& beginning);

Expected<WatchPlan> read_watch_plan(const RunFiles& files);
std::optional<Outcome> read_outcome(const RunFiles& files);
std::optional<Beginning> read_beginning(const RunFiles& files);

Expected<Json> read_json_file(const std::string& path);
Strings texts_of(const Json& array);

}  // namespace shunter
