#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "plugin/memory.hpp"
#include "plugin/table.hpp"

namespace shunter {

/// A rule's choice in eight bytes.
struct QuickPick {
  enum Kind : std::uint8_t { no_rule, rule, needs_search };

  std::uint8_t algorithm;
  std::uint8_t protocol;
  std::uint8_t channels;
  Kind kind;
  std::int32_t line;
};

/// Finds the first rule that matches a request, for communicators of one shape, in a time that does not grow with the
/// table. The ends of the rules cut the sizes into stretches; each stretch lists its first few rules, and a table of
/// size buckets leads to the stretch. A bucket with at most two stretches also holds their first choices itself.
class RuleLookup {
 public:
  /// False if memory ran out. The rules must outlive the lookup.
  bool build(std::span<const TunerRule> rules, std::int64_t nodes, std::int64_t ranks);

  /// The first rule for a known collective and a size, from one read of memory.
  [[nodiscard]] QuickPick quick_pick(int collective, std::uint64_t bytes) const {
    const Bucket& bucket = buckets_[collective][bucket_of(bytes)];
    const std::uint64_t is_above = -std::uint64_t{bytes > bucket.last_of_lower};  // a branch would be a guess
    return std::bit_cast<QuickPick>(bucket.lower ^ ((bucket.lower ^ bucket.upper) & is_above));
  }

  /// The first rule for this collective and size that `accepts`, or null.
  template <class Accepts>
  const TunerRule* find(int collective, std::uint64_t bytes, const Accepts& accepts) const {
    if (collective < 0 || collective >= nccl::collectives) return nullptr;
    const Stretch& stretch = stretch_of(collective, bytes);
    if (stretch.first == nullptr || accepts(*stretch.first)) return stretch.first;
    const TunerRule* rule = nullptr;
    for (const TunerRule* listed : fallbacks_[&stretch - stretches_.get()]) {
      rule = listed;
      if (rule == nullptr || accepts(*rule)) return rule;
    }
    while (++rule != rules_.data() + rules_.size()) {
      if (is_for(*rule, collective) && rule->fits_size(bytes) && accepts(*rule)) return rule;
    }
    return nullptr;
  }

 private:
  struct Stretch {
    std::uint64_t last_byte;
    const TunerRule* first;
  };
  using Fallbacks = std::array<const TunerRule*, 7>;
  struct Bucket {
    std::uint64_t last_of_lower;
    std::uint64_t lower;  ///< the bits of a QuickPick
    std::uint64_t upper;
  };

  static constexpr int fine_bits = 4;
  static constexpr std::size_t buckets = std::size_t{65 - fine_bits} << fine_bits;

  /// As a float with `fine_bits` of fraction: 16 buckets for each doubling.
  static std::size_t bucket_of(std::uint64_t bytes) {
    const int shift = 63 - fine_bits - __builtin_clzll(bytes | 1U << fine_bits);
    return (static_cast<std::size_t>(shift) << fine_bits) + (bytes >> shift);
  }

  [[nodiscard]] const Stretch& stretch_of(int collective, std::uint64_t bytes) const {
    const std::uint32_t* bucket = &bucket_starts_[collective][bucket_of(bytes)];
    const Stretch* first = &stretches_[bucket[0]];
    const Stretch* last = &stretches_[bucket[1]];
    return *std::partition_point(first, last, [bytes](const Stretch& each) { return each.last_byte < bytes; });
  }

  [[nodiscard]] bool is_for(const TunerRule& rule, int collective) const {
    return rule.collective == collective && rule.fits_shape(nodes_, ranks_) && rule.min_bytes <= rule.max_bytes;
  }

  std::uint32_t cut_stretches(int collective, std::uint32_t begin);
  void list_rules(int collective, std::uint32_t* next_with_room);
  void fill_buckets(int collective);

  std::span<const TunerRule> rules_;
  std::int64_t nodes_ = 0;
  std::int64_t ranks_ = 0;
  CArray<Stretch> stretches_;
  CArray<Fallbacks> fallbacks_;

  /// The stretch that holds each bucket's smallest size, and after those the collective's last stretch.
  std::array<std::array<std::uint32_t, buckets + 1>, nccl::collectives> bucket_starts_{};
  std::array<std::array<Bucket, buckets>, nccl::collectives> buckets_{};
};

}  // namespace shunter
