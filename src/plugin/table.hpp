#pragma once

#include <limits>
#include <optional>
#include <string_view>

#include "plugin/pairs.hpp"

namespace shunter {

inline constexpr std::size_t most_table_bytes = std::size_t{16} << 20;
inline constexpr std::uint64_t largest_size = std::numeric_limits<std::uint64_t>::max();

/// One line of a table. In the last four conditions -1 is "any".
struct TunerRule {
  std::uint64_t min_bytes = 0;
  std::uint64_t max_bytes = largest_size;  ///< inclusive
  int collective = 0;
  int algorithm = 0;
  int protocol = 0;
  int channels = 0;  ///< 0 leaves them to the library
  int nodes = -1;
  int ranks = -1;
  int pipe_ops = -1;
  int reg_buff = -1;
  int line = 0;

  [[nodiscard]] bool fits_shape(std::int64_t node_count, std::int64_t rank_count) const {
    return (nodes == -1 || nodes == node_count) && (ranks == -1 || ranks == rank_count);
  }
  [[nodiscard]] bool fits_call(int pipe_op_count, int is_registered) const {
    return (pipe_ops == -1 || pipe_ops == pipe_op_count) && (reg_buff == -1 || reg_buff == is_registered);
  }
  [[nodiscard]] bool fits_size(std::uint64_t bytes) const { return min_bytes <= bytes && bytes <= max_bytes; }
};

/// What is wrong with a line, and the next step.
struct TableFault {
  int line = 0;
  std::array<char, 160> message{};
  std::array<char, 160> hint{};
};

/// Digits, and perhaps K, M or G (or KiB, MiB, GiB) for a power of 1024.
std::optional<std::uint64_t> parse_size(std::string_view text);

/// Reads a table line by line, and allocates nothing.
class TableReader {
 public:
  enum class Found { rule, fault, end };

  explicit TableReader(std::string_view text);

  /// Fills in the one that it names. Reading can go on after a fault.
  Found next(TunerRule& rule, TableFault& fault);

 private:
  std::string_view rest_;
  int line_ = 0;
};

}  // namespace shunter
