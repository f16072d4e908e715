#pragma once

#include "rules/settings.hpp"

namespace shunter {

using KeyedSettings = std::vector<std::pair<std::string, Setting>>;

/// A matrix key with its values.
struct Axis {
  std::string key;
  std::vector<Setting> values;
};

/// A Lua expression and where it stands.
struct Condition {
  std::string expression;
  std::string origin;
};

/// A [[variant]] table.
struct Variant {
  Condition when;
  KeyedSettings set{};
  Strings unset{};
};

/// An item of matrix.exclude: a condition, or values of matrix keys.
struct Exclusion {
  Condition when;
  std::vector<std::pair<std::string, Value>> values{};
};

/// A [partitions.NAME] table of a site: settings over the site's own.
struct Partition {
  std::string name;
  std::string origin;
  KeyedSettings settings{};
};

/// The valid settings of one job file, site file or command line, and what was wrong with the rest.
struct Source {
  std::string path{};
  KeyedSettings settings{};
  std::vector<Axis> matrix{};
  std::vector<Exclusion> exclusions{};
  std::vector<Variant> variants{};
  std::vector<Partition> partitions{};
  std::string chosen_partition{};  ///< by --site SITE:PARTITION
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

inline constexpr std::size_t most_cases = 10'000;

/// Reading and resolving stop here. More would be one mistake many times over, such as the wrong file.
inline constexpr std::size_t most_errors = 100;
Error too_many_errors(const std::string& place);
void cut_to_most_errors(Errors& errors);

/// One point of a job's matrix, with names not yet replaced.
struct LayeredCase {
  Settings settings;
  std::string suffix;  ///< "[launcher=local]", or empty with no matrix
  Strings warnings{};
  Strings unset{};  ///< by variants
};

/// The points of a job's matrix: defaults, site, partition, job, matrix and options, later over earlier.
/// An option for a matrix key leaves one value on that axis.
class CaseMatrix {
 public:
  static Expected<CaseMatrix> make(const Source& site, const Source& job, const Source& options);

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Refuses a matrix that would not fit in memory if each of its points had settings like these.
  [[nodiscard]] Expected<void> check_bulk(const Settings& settings) const;

  /// `partition_name` is for one that is chosen later, by a variant.
  [[nodiscard]] LayeredCase at(std::size_t number, const std::string& partition_name = "") const;

 private:
  [[nodiscard]] const Partition* partition_for(const KeyedSettings& chosen, const std::string& later) const;

  const Source* site_ = nullptr;
  const Source* job_ = nullptr;
  const Source* options_ = nullptr;
  std::vector<Axis> axes_;
  std::size_t size_ = 1;
};

/// The defaults that depend on nothing.
const Settings& fixed_defaults();

/// Puts a setting over any earlier one, or adds to it where the key accumulates: mounts, rules and secrets.
void add_layer(Settings& settings, const std::string& key, Setting setting);

/// Gives each metric the defaults of the keys that it lacks.
void add_metric_defaults(Settings& settings);

/// The names of a job's metrics, in the order of its file.
Strings metric_names(const Settings& settings);

}  // namespace shunter
