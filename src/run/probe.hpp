#pragma once

#include "base/error.hpp"
#include "base/id_set.hpp"

namespace shunter {

struct TriadResult {
  double gigabytes_per_second = 0;  ///< the median pass, counting 24 bytes an element as STREAM does
  std::size_t passes = 0;
  bool is_correct = false;
};

/// STREAM's triad, a = b + s * c, with one thread on each CPU. `bytes` is all the memory that it uses.
Expected<TriadResult> run_triad(const IdSet& cpus, std::size_t bytes, double seconds);

}  // namespace shunter
