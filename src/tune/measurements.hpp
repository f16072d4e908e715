#pragma once

#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shunter {

/// One size of one run of nccl-tests or rccl-tests.
struct SweepRow {
  std::string collective;  ///< as tables spell it; also "alltoall" and others that no tuner sees
  std::uint64_t bytes = 0;
  double time_us = 0;  ///< out of place, unless only in place was measured
  std::optional<double> in_place_us{};
  std::string data{};  ///< the type and the operation
  int ranks = -1;      ///< -1 where the file does not say, here and below
  int nodes = -1;
  bool are_nodes_certain = true;
  std::string algorithm{};  ///< in small letters; empty where the file does not say
  std::string protocol{};
  int channels = -1;  ///< only if they were forced
  int pipe_ops = -1;
  int reg_buff = -1;
};

/// One test from its banner to its summary. A file may hold several.
struct SweepTest {
  std::string place;  ///< "file:line"
  std::vector<SweepRow> rows{};
  std::string fault{};       ///< why its rows cannot be trusted
  std::string unfit{};       ///< why its rows, though right, say nothing about a table
  std::string algorithms{};  ///< NCCL_ALGO and NCCL_PROTO, where the file shows them
  std::string protocols{};
};

struct SweepFile {
  std::vector<SweepTest> tests;  ///< those with no fault
  Strings left_out;              ///< the others, with place and reason
  Strings warnings;
};

/// Text, JSON or CSV, told apart by their content. `collective` is for tests that do not name theirs, and may be empty.
Expected<SweepFile> parse_sweep(std::string_view text, const std::string& path, const std::string& collective);
Expected<SweepFile> read_sweep(const std::string& path, const std::string& collective);

/// "allreduce" for "AllReduce" or "/opt/all_reduce_perf_mpi"; empty for a name that is none of nccl-tests' programs.
std::string collective_in(std::string_view name);

}  // namespace shunter
