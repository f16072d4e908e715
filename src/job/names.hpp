#pragma once

#include <set>

#include "job/case.hpp"

namespace shunter {

/// The folders of the files that a case comes from.
struct SourceFolders {
  std::string job;
  std::string site;
};

SourceFolders folders_of(const Source& site, const Source& job);

/// Whether a key's default is worked out from other settings.
bool has_derived_default(std::string_view key);

/// Replaces the names in one case's settings. Each setting is worked out once, when first needed.
class Names {
 public:
  Names(const Settings& settings, const ResolveContext& context, const SourceFolders& folders, Errors& errors)
      : settings_(settings), context_(context), folders_(folders), errors_(errors) {}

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

  /// Adds a [setup.NAME] table to the steps, if it is not among them. Gives the path of what it makes.
  Expected<std::string> use_setup(const std::string& name);

  /// Those used so far, each after the steps that it names.
  [[nodiscard]] const std::vector<SetupStep>& setup_steps() const { return setup_steps_; }

  /// Whether `secrets` lists the variable.
  [[nodiscard]] bool is_declared_secret(std::string_view name) const;

 private:
  Expected<Resolved> work_out(const std::string& key, const Setting& setting);
  Expected<Resolved> pass_secret(const Setting& setting, std::string_view name, bool optional) const;
  Expected<std::optional<LateText>> look_up(const std::string& name, bool has_default, const std::string& asker);
  Expected<const Resolved*> depend_on(const std::string& key);
  Expected<std::optional<LateText>> value_of(const std::string& key);
  Expected<std::optional<LateText>> built_in(const std::string& name);
  std::optional<Setting> derived_default(const std::string& key);
  [[nodiscard]] Error undefined(const std::string& name) const;

  const Settings& settings_;
  const ResolveContext& context_;
  const SourceFolders& folders_;
  Errors& errors_;
  std::map<std::string, std::optional<Resolved>> done_;
  Strings in_progress_;
  std::set<std::string> used_vars_;
  std::size_t bytes_put_in_ = 0;
  std::vector<SetupStep> setup_steps_;
};

}  // namespace shunter
