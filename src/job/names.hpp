#pragma once

#include <set>

#include "job/case.hpp"

namespace shunter {

/// Replaces the names in one case's settings. Each setting is worked out once, when first needed.
class Names {
 public:
  Names(const Settings& settings, const ResolveContext& context, std::string job_dir, Errors& errors)
      : settings_(settings), context_(context), job_dir_(std::move(job_dir)), errors_(errors) {}

  struct Resolved {
    Setting setting;              ///< as it is shown
    std::vector<LateText> texts;  ///< one for a scalar, or one for each item
    std::optional<std::string> secret{};
  };

  /// Null for a setting that is absent, or whose problem has been added to the errors.
  const Resolved* resolve(const std::string& key);

  /// How many GPUs the case's ranks will see on a node.
  int gpus_per_node();

  /// Whether anything resolved so far named this entry of [vars].
  [[nodiscard]] bool has_used(const std::string& var) const { return used_vars_.contains(var); }

 private:
  Expected<Resolved> work_out(const std::string& key, const Setting& setting);
  Expected<Resolved> pass_secret(const Setting& setting, std::string_view name, bool optional) const;
  Expected<std::optional<LateText>> look_up(const std::string& name, bool has_default, const std::string& asker);
  Expected<std::optional<LateText>> value_of(const std::string& key);
  Expected<std::optional<LateText>> built_in(const std::string& name);
  std::optional<Setting> derived_default(const std::string& key);
  [[nodiscard]] Error undefined(const std::string& name) const;

  const Settings& settings_;
  const ResolveContext& context_;
  std::string job_dir_;
  Errors& errors_;
  std::map<std::string, std::optional<Resolved>> done_;
  Strings in_progress_;
  std::set<std::string> used_vars_;
};

}  // namespace shunter
