#pragma once

#include <optional>

#include "base/text.hpp"
#include "tune/table_file.hpp"

namespace shunter {

/// One kind of request, with its calls summed over all processes.
struct RecordedRequest {
  std::string collective;  ///< a name, or the number of one that tables cannot tune
  int nodes = 0;
  int ranks = 0;
  std::uint64_t bytes = 0;
  int pipe_ops = 1;
  int reg_buff = -1;
  int rule_line = -1;  ///< 0 if no rule applied; -1 if the recording does not say
  std::uint64_t calls = 0;

  [[nodiscard]] double traffic() const { return static_cast<double>(bytes) * static_cast<double>(calls); }
};

struct Recording {
  std::vector<RecordedRequest> requests;  ///< the most traffic first
  std::size_t files = 0;
  std::string table_path;  ///< the table that a run folder keeps beside its recordings
  Strings warnings;
};

/// Merges files, folders of them, and run folders.
Expected<Recording> read_recording(const Strings& paths);

/// Gives each request the first rule of this table that could apply to it, in place of the one recorded.
void predict_rules(Recording& recording, const std::vector<TunerRule>& rules);

/// The same size under one collective and shape, whatever else differs. The most traffic first.
std::vector<RecordedRequest> merged_by_size(const std::vector<RecordedRequest>& requests);

/// "16 MiB" for a whole number of units, else the bytes in full.
std::string size_text(std::uint64_t bytes);

/// "allreduce, 16 ranks on 2 nodes"; a count of -1 is left out.
std::string shape_text(std::string_view collective, int nodes, int ranks);

}  // namespace shunter
