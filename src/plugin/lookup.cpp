#include "plugin/lookup.hpp"

namespace shunter {
namespace {

constexpr auto search_pick = std::bit_cast<std::uint64_t>(QuickPick{0, 0, 0, QuickPick::needs_search, 0});

std::uint64_t pick_of(const TunerRule* rule) {
  if (rule == nullptr) return std::bit_cast<std::uint64_t>(QuickPick{});
  if (rule->pipe_ops != -1 || rule->reg_buff != -1) return search_pick;
  const auto byte = [](int value) { return static_cast<std::uint8_t>(value); };
  return std::bit_cast<std::uint64_t>(
      QuickPick{byte(rule->algorithm), byte(rule->protocol), byte(rule->channels), QuickPick::rule, rule->line});
}

}  // namespace

bool RuleLookup::build(std::span<const TunerRule> rules, std::int64_t nodes, std::int64_t ranks) {
  rules_ = rules;
  nodes_ = nodes;
  ranks_ = ranks;
  std::size_t most = nccl::collectives;
  for (const auto& rule : rules) most += is_for(rule, rule.collective) ? 2 : 0;
  stretches_ = make_c_array<Stretch>(most);
  fallbacks_ = make_c_array<Fallbacks>(most);
  const auto next_with_room = make_c_array<std::uint32_t>(most + 1);
  if (!stretches_ || !fallbacks_ || !next_with_room) return false;
  for (std::uint32_t i = 0; i <= most; ++i) next_with_room[i] = i;
  std::uint32_t begin = 0;
  for (int collective = 0; collective < nccl::collectives; ++collective) {
    begin = cut_stretches(collective, begin);
    list_rules(collective, next_with_room.get());
    fill_buckets(collective);
  }
  return true;
}

/// Returns the end of the collective's stretches.
std::uint32_t RuleLookup::cut_stretches(int collective, std::uint32_t begin) {
  Stretch* const first = &stretches_[begin];
  Stretch* last = first;
  (last++)->last_byte = largest_size;
  for (const auto& rule : rules_) {
    if (!is_for(rule, collective)) continue;
    if (rule.min_bytes > 0) (last++)->last_byte = rule.min_bytes - 1;
    (last++)->last_byte = rule.max_bytes;
  }
  std::sort(first, last, [](const Stretch& a, const Stretch& b) { return a.last_byte < b.last_byte; });
  last = std::unique(first, last, [](const Stretch& a, const Stretch& b) { return a.last_byte == b.last_byte; });
  const auto end = static_cast<std::uint32_t>(last - stretches_.get());

  auto& starts = bucket_starts_[collective];
  std::size_t bucket = 0;
  for (std::uint32_t i = begin; i < end; ++i) {
    while (bucket <= bucket_of(stretches_[i].last_byte)) starts[bucket++] = i;
  }
  starts[buckets] = end - 1;
  return end;
}

/// `next_with_room` leads past the stretches whose lists are full, so that nested rules take no quadratic time.
void RuleLookup::list_rules(int collective, std::uint32_t* next_with_room) {
  const auto with_room = [next_with_room](std::ptrdiff_t i) {
    while (next_with_room[i] != i) i = next_with_room[i] = next_with_room[next_with_room[i]];
    return i;
  };
  for (const auto& rule : rules_) {
    if (!is_for(rule, collective)) continue;
    const auto first = &stretch_of(collective, rule.min_bytes) - stretches_.get();
    const auto last = &stretch_of(collective, rule.max_bytes) - stretches_.get();
    for (auto i = with_room(first); i <= last; i = with_room(i + 1)) {
      Fallbacks& listed = fallbacks_[i];
      (stretches_[i].first == nullptr ? stretches_[i].first : *std::find(listed.begin(), listed.end(), nullptr)) =
          &rule;
      if (listed.back() != nullptr) ++next_with_room[i];
    }
  }
}

void RuleLookup::fill_buckets(int collective) {
  for (std::size_t i = 0; i < buckets; ++i) {
    const Stretch* lower = &stretches_[bucket_starts_[collective][i]];
    const auto fills_the_rest = [i](const Stretch& stretch) {
      return stretch.last_byte == largest_size || bucket_of(stretch.last_byte + 1) > i;
    };
    const bool has_two = !fills_the_rest(lower[0]) && fills_the_rest(lower[1]);
    buckets_[collective][i] = {lower->last_byte, pick_of(lower->first),
                               has_two ? pick_of(lower[1].first) : search_pick};
  }
}

}  // namespace shunter
