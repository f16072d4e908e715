#pragma once

#include "rules/settings.hpp"

namespace shunter {

using KeyedSettings = std::vector<std::pair<std::string, Setting>>;

/// A matrix key with its values.
struct Axis {
  std::string key;
  std::vector<Setting> values;
};

/// The valid settings of one job file, site file or command line, and what was wrong with the rest.
struct Source {
  std::string path{};
  KeyedSettings settings{};
  std::vector<Axis> matrix{};
  Errors errors{};
  Strings refused_keys{};  ///< so that no second error says that they are missing
  bool is_readable = true;
};

Source read_job_file(const std::string& path);
Source parse_job(std::string_view text, const std::string& path);
Source read_site_file(const std::string& path);
Source parse_site(std::string_view text, const std::string& path);

/// From the values of --set.
Source parse_options(const Strings& assignments);

inline constexpr std::size_t most_cases = 10000;

/// One point of a job's matrix, with names not yet replaced.
struct LayeredCase {
  Settings settings;
  std::string suffix;  ///< "[launcher=local]", or empty with no matrix
};

/// Defaults, site, job, matrix and options, later over earlier. An option for a matrix key removes that axis.
Expected<std::vector<LayeredCase>> layer_cases(const Source& site, const Source& job, const Source& options);

/// The names of a job's metrics, in the order of its file.
Strings metric_names(const Settings& settings);

}  // namespace shunter
