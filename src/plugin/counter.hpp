#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace shunter {

/// One call of getCollInfo, and what came of it.
struct TunerRequest {
  std::uint64_t bytes;
  std::int32_t nodes;
  std::int32_t ranks;
  std::int32_t pipe_ops;
  std::int32_t rule_line;  ///< 0 if no rule applied
  std::int32_t collective;
  std::int32_t reg_buff;  ///< -1 where the ABI does not tell

  bool operator==(const TunerRequest&) const = default;
};

/// Counts requests from any number of threads, in fixed memory and with no lock. All zeros is an empty counter.
class RequestCounter {
 public:
  /// Further kinds of request are counted with their size rounded down to three binary digits.
  static constexpr std::uint32_t exact_rows = 16384;
  static constexpr std::uint32_t most_rows = 2 * exact_rows;

  struct Row {
    TunerRequest request;
    std::atomic<std::uint64_t> count;  ///< the request may be read only once this is above 0
  };

  [[gnu::always_inline]] void add(const TunerRequest& request) {
    if (!add_within(request, exact_rows)) [[unlikely]]
      add_rounded(request);
  }

  [[nodiscard]] std::span<const Row> rows() const { return {rows_.data(), used_.load()}; }

  /// Calls that found no row even with a rounded size.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_.load(); }

 private:
  static constexpr int slot_bits = 16;

  static std::uint16_t slot_of(const TunerRequest& request) {
    const auto wide = [](std::int32_t value) { return std::uint64_t{static_cast<std::uint32_t>(value)}; };
    const std::uint64_t rest = wide(request.ranks) << 40 ^ wide(request.nodes) << 20 ^ wide(request.pipe_ops) << 6 ^
                               wide(request.collective) << 2 ^ (wide(request.reg_buff) & 3);
    const std::uint64_t mixed = request.bytes * 0x9e3779b97f4a7c15 + rest * 0xc2b2ae3d27d4eb4f;
    return static_cast<std::uint16_t>((mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> (64 - slot_bits));
  }

  [[gnu::always_inline]] bool add_within(const TunerRequest& request, std::uint32_t limit) {
    for (std::uint16_t slot = slot_of(request);; ++slot) {
      const std::uint16_t number = slots_[slot].load(std::memory_order_acquire);
      if (number == 0) return insert(request, slot, limit);
      if (Row& row = rows_[number - 1]; row.request == request) {
        row.count.fetch_add(1, std::memory_order_release);
        return true;
      }
    }
  }

  bool insert(TunerRequest request, std::uint16_t slot, std::uint32_t limit);
  void add_rounded(TunerRequest request);

  std::array<std::atomic<std::uint16_t>, 1 << slot_bits> slots_;  ///< a row's number from 1; never over half full
  std::array<Row, most_rows> rows_;
  std::atomic<std::uint32_t> used_;
  std::atomic<std::uint64_t> dropped_;
};

}  // namespace shunter
