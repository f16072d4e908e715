#include "plugin/counter.hpp"

namespace shunter {

bool RequestCounter::insert(TunerRequest request, std::uint16_t slot, std::uint32_t limit) {
  std::uint32_t index = used_.load();
  do {
    if (index >= limit) return false;
  } while (!used_.compare_exchange_weak(index, index + 1));
  rows_[index].request = request;
  for (;; ++slot) {
    std::uint16_t number = 0;
    if (slots_[slot].compare_exchange_strong(number, static_cast<std::uint16_t>(index + 1))) break;
    if (rows_[number - 1].request == request) {  // another thread was first; the new row stays at 0 and is never shown
      index = number - 1U;
      break;
    }
  }
  rows_[index].count.fetch_add(1, std::memory_order_release);
  return true;
}

void RequestCounter::add_rounded(TunerRequest request) {
  const int shift = 61 - __builtin_clzll(request.bytes | 4);
  request.bytes = request.bytes >> shift << shift;
  if (!add_within(request, most_rows)) dropped_.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace shunter
