#pragma once

#include <map>

#include "history/run_record.hpp"

namespace shunter {

/// A metric's samples in the order of the log. Neighbours are merged so that a log of any length fits a chart.
struct SampleCurve {
  struct Bucket {
    double mean = 0;
    double low = 0;
    double high = 0;
    std::size_t count = 0;
  };

  std::vector<Bucket> buckets{};
  std::size_t width = 1;  ///< samples in each bucket but the last
  std::size_t warm_up = 0;

  void add(double value);
};

/// By metric, from a run's log and the patterns on record. A run whose log is gone has none.
std::map<std::string, SampleCurve> read_curves(const RunRecord& run);

/// The end of a run's log.
Strings last_log_lines(const RunRecord& run);

}  // namespace shunter
