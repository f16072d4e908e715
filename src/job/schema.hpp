#pragma once

#include "rules/settings.hpp"

namespace shunter {

enum class KeyType {
  text,
  texts,
  choice,
  count,
  natural,
  number,
  fraction,
  duration,
  flag,
  scalar,
  variable,
  placement,
  cpu_list,
  conditions,  ///< a Lua expression, or a list of them
  argument,    ///< of a flag: a scalar or a list of them
  reference,   ///< a number, or "history"
};
enum class KeyHome { job, site, either };

/// A key of job and site files.
struct KeySpec {
  std::string_view pattern;  ///< "*" is one part of a key, and a final "**" any number
  KeyType type = KeyType::text;
  KeyHome home = KeyHome::either;
  std::string_view default_value{};
  std::string_view choices{};
  bool takes_run_dir = false;  ///< ${run_dir} and ${job_id} may stand in it
};

/// The keys that say how a case is started: [launch], [slurm], [container], [tuner] and the like.
std::vector<KeySpec> launch_keys();

const std::vector<KeySpec>& job_schema();

/// The error of an unknown key suggests a near one.
Expected<const KeySpec*> find_key(std::string_view key);

/// Whether the key names a table of settings, such as "bind" or "metrics.loss".
bool is_table_key(std::string_view key);

/// The value in its key's own type. Text with "${" passes, to be checked again once its names are replaced;
/// `from_text` then lets text stand for a number or a flag.
Expected<Value> conform(const KeySpec& spec, std::string_view key, Value value, bool from_text);

/// The value of --set KEY=TEXT.
Expected<Value> value_from_option(const KeySpec& spec, std::string_view key, std::string_view text);

/// Whether a key names files that shunter itself reads.
bool is_path_key(std::string_view key);

/// Puts `folder` before each relative path, so that it means the same from any working directory.
void anchor_paths(Value& value, std::string_view folder);

/// "gpus-per-rank" is bind.gpus_per_rank.
std::string placement_key(std::string_view option);

}  // namespace shunter
