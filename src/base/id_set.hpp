#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shunter {

/// A set of CPU or NUMA node numbers.
class IdSet {
 public:
  /// Ids run from 0 to below this: eight times the most CPUs that Linux supports.
  static constexpr int limit = 1 << 16;

  IdSet() = default;
  IdSet(std::initializer_list<int> ids);
  static IdSet range(int first, int last);
  static IdSet from_words(std::vector<std::uint64_t> words);

  /// The kernel's list syntax: "0-15,64-79".
  static std::optional<IdSet> parse_list(std::string_view text);

  /// One hexadecimal number (Slurm), or comma-separated 32-bit words, highest first (sysfs, hwloc).
  static std::optional<IdSet> parse_mask(std::string_view text);

  /// Ids outside the limit are ignored.
  void insert(int id);
  [[nodiscard]] bool contains(int id) const;
  [[nodiscard]] bool contains(const IdSet& other) const;
  [[nodiscard]] bool intersects(const IdSet& other) const;
  [[nodiscard]] bool empty() const { return words_.empty(); }
  [[nodiscard]] int count() const;

  /// The lowest and highest id; -1 for an empty set.
  [[nodiscard]] int first() const;
  [[nodiscard]] int last() const;

  [[nodiscard]] std::vector<int> ids() const;
  [[nodiscard]] const std::vector<std::uint64_t>& words() const { return words_; }
  [[nodiscard]] std::string list() const;

  /// Lower-case hexadecimal digits with no "0x".
  [[nodiscard]] std::string hex() const;

  IdSet& operator|=(const IdSet& other);
  IdSet& operator&=(const IdSet& other);
  IdSet& operator-=(const IdSet& other);
  friend IdSet operator|(IdSet a, const IdSet& b) { return std::move(a |= b); }
  friend IdSet operator&(IdSet a, const IdSet& b) { return std::move(a &= b); }
  friend IdSet operator-(IdSet a, const IdSet& b) { return std::move(a -= b); }
  bool operator==(const IdSet&) const = default;

 private:
  void shrink();

  std::vector<std::uint64_t> words_;  ///< never ends in a zero word
};

}  // namespace shunter
