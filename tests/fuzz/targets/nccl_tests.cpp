#include <cmath>

#include "fuzz.hpp"
#include "tune/measurements.hpp"

void shunter::fuzz(std::string_view text) {
  const auto file = parse_sweep(text, "sweep", "allreduce");
  if (!file) return;
  for (const auto& test : file->tests) {
    for (const auto& row : test.rows) {
      for (const double time : {row.time_us, row.in_place_us.value_or(0)})
        require(std::isfinite(time) && time >= 0, "a time is finite and not negative");
      require(row.ranks == -1 || row.ranks > 0, "the ranks are unknown or positive");
      require(row.nodes == -1 || row.nodes > 0, "the nodes are unknown or positive");
      require(!row.collective.empty(), "a row has a collective");
    }
  }
}
