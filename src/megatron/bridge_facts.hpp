#pragma once

#include <map>

#include "megatron/bridge_settings.hpp"
#include "megatron/check.hpp"
#include "rules/checking.hpp"

namespace shunter {

/// A setting that the file or a rule gave.
struct BridgeEntry {
  std::optional<Json> value{};  ///< nothing once it cannot be told
  std::optional<Json> given{};  ///< what the file says, if that can be read
  Strings path{};               ///< of its key in the file; empty if it is not there
  int line = 0;
};

/// The settings of one file, as rules read and change them. `SECTION.KEY` is unknown where the file lacks it,
/// `assumed.SECTION.KEY` is Bridge's default there, and `given.SECTION.KEY` tells whether it is known.
class BridgeFacts : public MutableFacts {
 public:
  /// The request must outlive it. `gpu` may be null.
  BridgeFacts(const CheckRequest& request, const GpuModel* gpu) : request_(request), gpu_(gpu) {}

  Fact find(std::string_view key) override;
  Strings names_in(std::string_view table) override;
  bool set(std::string_view key, Json value) override;
  void forget(std::string_view key) override;

  /// Both are null if there is none.
  [[nodiscard]] const BridgeEntry* entry(std::string_view key) const;
  [[nodiscard]] const Json* known(std::string_view key) const;

  /// Its value if that is known, else Bridge's default.
  [[nodiscard]] Json known_or_default(std::string_view key) const;

  std::map<std::string, BridgeEntry, std::less<>> entries;

 private:
  [[nodiscard]] bool is_declared(std::string_view key) const;
  Fact find_setting(std::string_view key, std::string_view view);
  Fact find_variable(std::string_view name);
  Fact answer(Json value);

  const CheckRequest& request_;
  const GpuModel* gpu_;
  Json answer_;
};

/// The key without "assumed." or "given.".
std::string_view plain_bridge_key(std::string_view key);

/// Puts a file's settings into `facts`, and what is wrong with their names and types into the report.
Expected<void> read_bridge_settings(const YamlNode& root, const std::string& path, BridgeFacts& facts,
                                    CheckReport& report);

/// A setting's value as rules know it ("bf16"), from what a file says; the error completes "KEY ...".
Expected<Json> typed_bridge_value(const BridgeSetting& setting, const Json& written);

/// The reverse, for --fix.
Json written_bridge_value(std::string_view key, const Json& value);

/// keys_of(map); and source_fault, preprocessing_fault and task_encoder_fault: why Bridge refuses that part of a
/// dataset, or nil.
void define_bridge_functions(Evaluator& evaluator);

/// The failures with the keys behind them, the corrections, and what was skipped.
void add_bridge_findings(const RuleOutcome& outcome, const BridgeFacts& facts, CheckReport& report);

/// The estimate of memory if the file says enough, and the warnings about the report's GPU.
void add_bridge_memory(const BridgeFacts& facts, CheckReport& report);

}  // namespace shunter
