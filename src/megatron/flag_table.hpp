#pragma once

#include <memory>
#include <unordered_map>

#include "base/json.hpp"

namespace shunter {

/// One option of Megatron's argparse parser.
struct MegatronFlag {
  enum class Action { store, store_true, store_false, store_const, boolean_optional, append, extend, count, help };
  enum class Type { text, integer, number, boolean, int_tuple, int_or_list };

  static constexpr int unlimited = 1 << 30;

  Strings spellings;  ///< with their dashes
  std::string dest;
  Action action = Action::store;
  Type type = Type::text;
  int fewest = 1;  ///< values that it takes
  int most = 1;
  bool is_list = false;
  bool is_required = false;
  std::vector<Json> choices{};
  Json default_value{};
  Json constant{};

  [[nodiscard]] bool takes_value() const { return most > 0; }
};

/// The options of one version of Megatron, as tools/shunter-export-flags writes them.
class FlagTable {
 public:
  static std::shared_ptr<const FlagTable> built_in();
  static Expected<std::shared_ptr<const FlagTable>> read(const std::string& path);
  static Expected<std::shared_ptr<const FlagTable>> parse(std::string_view text, const std::string& path);

  FlagTable() = default;
  FlagTable(const FlagTable&) = delete;
  FlagTable& operator=(const FlagTable&) = delete;

  /// "Megatron-LM d98e8a64dd"
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const std::vector<MegatronFlag>& flags() const { return flags_; }
  [[nodiscard]] bool allows_abbreviations() const { return allows_abbreviations_; }

  /// By a spelling such as "--num-layers"; null if there is none.
  [[nodiscard]] const MegatronFlag* find(std::string_view spelling) const;

  /// The first option that sets a DEST; null if there is none.
  [[nodiscard]] const MegatronFlag* find_dest(std::string_view dest) const;

  [[nodiscard]] Strings spellings() const;

 private:
  std::string version_;
  bool allows_abbreviations_ = false;
  std::vector<MegatronFlag> flags_;
  std::unordered_map<std::string_view, const MegatronFlag*> by_spelling_;
  std::unordered_map<std::string_view, const MegatronFlag*> by_dest_;
};

}  // namespace shunter
