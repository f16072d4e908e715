#include "base/id_set.hpp"

#include <algorithm>
#include <bit>

#include "base/format.hpp"
#include "base/text.hpp"

namespace shunter {
namespace {

constexpr int word_bits = 64;

std::size_t word_of(int id) { return static_cast<std::size_t>(id / word_bits); }
std::uint64_t bit_of(int id) { return std::uint64_t{1} << (id % word_bits); }

}  // namespace

IdSet::IdSet(std::initializer_list<int> ids) {
  for (const int id : ids) insert(id);
}

IdSet IdSet::range(int first, int last) {
  IdSet set;
  first = std::max(first, 0);
  last = std::min(last, limit - 1);
  if (first > last) return set;
  set.words_.resize(word_of(first));
  set.words_.resize(word_of(last) + 1, ~std::uint64_t{0});
  set.words_[word_of(first)] &= ~(bit_of(first) - 1);
  set.words_.back() &= bit_of(last) | (bit_of(last) - 1);
  return set;
}

IdSet IdSet::from_words(std::vector<std::uint64_t> words) {
  IdSet set;
  set.words_ = std::move(words);
  set.shrink();
  return set;
}

std::optional<IdSet> IdSet::parse_list(std::string_view text) {
  IdSet set;
  for (const auto part : split(trim(text), ',')) {
    const auto dash = part.find('-');
    const auto first = parse_int(trim(part.substr(0, dash)));
    const auto last = dash == std::string_view::npos ? first : parse_int(trim(part.substr(dash + 1)));
    if (!first || !last || *first > *last || *last >= limit) return std::nullopt;
    set |= range(*first, *last);
  }
  return set;
}

std::optional<IdSet> IdSet::parse_mask(std::string_view text) {
  const auto parts = split(trim(text), ',');
  if (parts.empty() || parts.size() > limit / 32) return std::nullopt;
  IdSet set;
  int base = static_cast<int>(parts.size()) * 32;
  for (auto part : parts) {
    base -= 32;
    if (part.starts_with("0x") || part.starts_with("0X")) part.remove_prefix(2);
    if (part.size() > (parts.size() == 1 ? limit / 4 : 8)) return std::nullopt;
    for (std::size_t i = 0; i < part.size(); ++i) {
      const auto digit = parse_int(part.substr(i, 1), 16);
      if (!digit) return std::nullopt;
      for (int bit = 0; bit < 4; ++bit) {
        if ((*digit >> bit & 1) != 0) set.insert(base + 4 * static_cast<int>(part.size() - 1 - i) + bit);
      }
    }
  }
  return set;
}

void IdSet::insert(int id) {
  if (id < 0 || id >= limit) return;
  if (words_.size() <= word_of(id)) words_.resize(word_of(id) + 1);
  words_[word_of(id)] |= bit_of(id);
}

bool IdSet::contains(int id) const {
  return id >= 0 && word_of(id) < words_.size() && (words_[word_of(id)] & bit_of(id)) != 0;
}

bool IdSet::contains(const IdSet& other) const {
  if (other.words_.size() > words_.size()) return false;
  for (std::size_t i = 0; i < other.words_.size(); ++i) {
    if ((other.words_[i] & ~words_[i]) != 0) return false;
  }
  return true;
}

bool IdSet::intersects(const IdSet& other) const {
  for (std::size_t i = 0; i < words_.size() && i < other.words_.size(); ++i) {
    if ((words_[i] & other.words_[i]) != 0) return true;
  }
  return false;
}

int IdSet::count() const {
  int total = 0;
  for (const auto word : words_) total += std::popcount(word);
  return total;
}

int IdSet::first() const {
  for (std::size_t i = 0; i < words_.size(); ++i) {
    if (words_[i] != 0) return static_cast<int>(i) * word_bits + std::countr_zero(words_[i]);
  }
  return -1;
}

int IdSet::last() const {
  return empty() ? -1 : static_cast<int>(words_.size()) * word_bits - 1 - std::countl_zero(words_.back());
}

std::vector<int> IdSet::ids() const {
  std::vector<int> result;
  for (std::size_t i = 0; i < words_.size(); ++i) {
    for (auto word = words_[i]; word != 0; word &= word - 1) {
      result.push_back(static_cast<int>(i) * word_bits + std::countr_zero(word));
    }
  }
  return result;
}

std::string IdSet::list() const {
  std::string text;
  const auto all = ids();
  for (std::size_t start = 0, end = 0; start < all.size(); start = ++end) {
    while (end + 1 < all.size() && all[end + 1] == all[end] + 1) ++end;
    text.append(start == 0 ? "" : ",").append(std::to_string(all[start]));
    if (end > start) text.append("-").append(std::to_string(all[end]));
  }
  return text;
}

std::string IdSet::hex() const {
  if (empty()) return "0";
  std::string text = fmt::format("{:x}", words_.back());
  for (auto word = words_.rbegin() + 1; word != words_.rend(); ++word) text += fmt::format("{:016x}", *word);
  return text;
}

IdSet& IdSet::operator|=(const IdSet& other) {
  if (words_.size() < other.words_.size()) words_.resize(other.words_.size());
  for (std::size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  return *this;
}

IdSet& IdSet::operator&=(const IdSet& other) {
  for (std::size_t i = 0; i < words_.size(); ++i) words_[i] &= i < other.words_.size() ? other.words_[i] : 0;
  shrink();
  return *this;
}

IdSet& IdSet::operator-=(const IdSet& other) {
  for (std::size_t i = 0; i < words_.size() && i < other.words_.size(); ++i) words_[i] &= ~other.words_[i];
  shrink();
  return *this;
}

void IdSet::shrink() {
  while (!words_.empty() && words_.back() == 0) words_.pop_back();
}

}  // namespace shunter
