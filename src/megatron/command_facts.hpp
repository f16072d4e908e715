#pragma once

#include <deque>

#include "base/environment.hpp"
#include "megatron/parse_flags.hpp"
#include "rules/facts.hpp"

namespace shunter {

/// One setting of a command line, under whatever names rules know it.
struct CommandSetting {
  std::string_view name;               ///< a DEST, or a key such as "model.activation_func"
  const Json* first = nullptr;         ///< its value before any flag or rule
  const MegatronFlag* flag = nullptr;  ///< null for one that is derived, or that a fork lacks
  bool is_lacking = false;             ///< the built-in table has a flag for it, but the table in use has none
  bool has_other_default = false;      ///< than upstream's
  std::vector<std::size_t> sources{};  ///< the settings to blame for a derived one
};

/// The settings of a flag table and of data/megatron-settings.tsv, by number.
class CommandSettings {
 public:
  explicit CommandSettings(std::shared_ptr<const FlagTable> table);

  [[nodiscard]] const std::vector<CommandSetting>& all() const { return settings_; }
  [[nodiscard]] std::optional<std::size_t> find_dest(std::string_view dest) const;

  /// By "args.DEST", "model.FIELD", "optimizer.FIELD" or "ddp.FIELD".
  [[nodiscard]] std::optional<std::size_t> find_key(std::string_view key) const;

  [[nodiscard]] Strings names_in(std::string_view section) const;

 private:
  void add(CommandSetting setting);
  void add_derived(const std::vector<std::string_view>& fields);

  std::shared_ptr<const FlagTable> table_;
  std::vector<CommandSetting> settings_;
  std::deque<Json> first_values_;
  std::unordered_map<std::string_view, std::size_t> by_name_;
};

/// What lies outside the command line. It is needed only while rules run.
struct CommandSurroundings {
  const Environment* env = nullptr;
  Facts* outer = nullptr;
  Json gpu{};         ///< node.gpu
  Json capability{};  ///< gpu.capability: the major number of its compute capability
};

/// The values of one command line's settings, as rules read and change them.
class CommandFacts : public MutableFacts {
 public:
  CommandFacts(std::shared_ptr<const CommandSettings> settings, std::vector<GivenFlag> given);

  Fact find(std::string_view key) override;
  Strings names_in(std::string_view table) override;
  bool set(std::string_view key, Json value) override;
  void forget(std::string_view key) override;

  [[nodiscard]] const CommandSettings& settings() const { return *settings_; }

  /// Null where it is unknown.
  [[nodiscard]] const Json* value(std::size_t setting) const { return values_[setting]; }
  [[nodiscard]] Json value_of_dest(std::string_view dest) const;
  [[nodiscard]] bool is_complete() const;

  /// The flag that the user gave for it, or null.
  [[nodiscard]] const GivenFlag* given(std::size_t setting) const { return given_by_setting_[setting]; }

  /// Its value after parsing.
  [[nodiscard]] const Json& parsed(std::size_t setting) const;

  CommandSurroundings surroundings;

 private:
  Fact find_outside(std::string_view key);

  std::shared_ptr<const CommandSettings> settings_;
  std::vector<GivenFlag> given_;
  std::vector<const GivenFlag*> given_by_setting_;
  std::vector<const Json*> values_;
  std::deque<Json> changed_values_;
  Json variable_;
};

}  // namespace shunter
