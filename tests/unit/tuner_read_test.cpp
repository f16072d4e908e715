#include <gtest/gtest.h>

#include "tune/measurements.hpp"

namespace shunter {
namespace {

const std::string devices =
    "# Using devices\n"
    "#  Rank  0 Group  0 Pid 11 on 10-0-0-1 device  0 [0000:1b:00] GPU\n"
    "#  Rank  1 Group  0 Pid 12 on 10-0-0-1 device  1 [0000:43:00] GPU\n"
    "#  Rank  2 Group  0 Pid 11 on nid2 device  0 [0000:1b:00] GPU\n"
    "#  Rank  3 Group  0 Pid 12 on nid2 device  1 [0000:43:00] GPU\n";
const std::string header =
    "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n";
const std::string row = "  1024  256  float  sum  -1  12.50  0.08  0.12  0  11.00  0.09  0.13  0\n";
const std::string footer = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1.5\n";
const std::string the_row = "allreduce 1024 12.5 4/2";

SweepFile parsed(const std::string& text) { return parse_sweep(text, "log", "").value(); }

std::string rows_of(const std::string& text) {
  Strings rows;
  for (const auto& test : parsed(text).tests) {
    for (const auto& each : test.rows) {
      rows.push_back(fmt::format("{} {} {} {}/{}{}", each.collective, each.bytes, format_number(each.time_us),
                                 each.ranks, each.nodes,
                                 each.algorithm.empty() ? "" : fmt::format(" {}/{}", each.algorithm, each.protocol)));
    }
  }
  return join(rows, ", ");
}

std::string log_of(const std::string& columns, const std::string& rows) { return devices + columns + rows + footer; }

TEST(SweepText, TellsAnUnnamedCollectiveByItsColumns) {
  const std::vector<std::array<std::string, 3>> old{
      {"redop", "256 float sum", "allreduce"}, {"redop", "64 float sum", "reducescatter"},
      {"root", "256 float 0", "broadcast"},    {"redop root", "512 half max 0", "reduce"},
      {"", "32 double", "allgather"},          {"redop root", "128 bfloat16 none -1", "allgather"}};
  for (const auto& [columns, cells, collective] : old) {
    EXPECT_EQ(
        rows_of(log_of(fmt::format("# size count type {} time algbw busbw error time algbw busbw error\n", columns),
                       fmt::format("1024 {} 1.2e+07 0.00 0.00 2e-07 9.0 0.00 0.00 2e-07\n", cells))),
        collective + " 1024 12000000 4/2");
  }
  EXPECT_EQ(rows_of(log_of(header, "1024 64 float none -1 5 0.1 0.1 0 5 0.1 0.1 N/A\n")), "alltoall 1024 5 4/2");
  const std::string unchecked = log_of(header, "1024 64 float none -1 5 0.1 0.1 N/A 5 0.1 0.1 N/A\n");
  EXPECT_TRUE(contains(parsed(unchecked).warnings.at(0), "--collective alltoall"));
  EXPECT_EQ(rows_of("$ srun ./alltoall_perf -c 0\n" + unchecked), "alltoall 1024 5 4/2");
  EXPECT_EQ(parse_sweep(unchecked, "log", "alltoall")->tests[0].rows[0].collective, "alltoall");
}

TEST(SweepText, ReadsLaterAndAmdLayouts) {
  EXPECT_EQ(rows_of(log_of(
                "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw busbw #wrong "
                "i_min i_max i_p99 i_cv% timestamp\n",
                "1024 256 float sum -1 12.5 0.1 0.1 0 9.0 19.0 18.0 7.5 11.0 0.1 0.1 0 9.0 19.0 18.0 7.5 2026-01-01 "
                "10:00:00\n")),
            the_row);
  EXPECT_EQ(
      rows_of(
          "rccl-tests: Version develop:1\nRCCL version : 2.21.5\n" +
          log_of("# size count type redop root time algbw busbw #wrong algo proto nchannels\n",
                 "1024 256 float sum -1 12.5 0.1 0.1 0 TREE LL 4\n2048 512 float sum -1 13 0.1 0.1 0 N/A N/A N/A\n")),
      the_row + " tree/ll, allreduce 2048 13 4/2");
}

TEST(SweepText, SeesThroughLaunchersPrefixes) {
  for (const char* prefix :
       {"0: ", " 12: ", "[1,0]<stdout>:", "[0] ", "[default0]:", "    ", "2026-01-01T10:00:00Z nid1: ", "\x1b[32m"})
    EXPECT_EQ(rows_of(prefix + replace_all(log_of(header, row), "\n", fmt::format("\n{}", prefix))), the_row) << prefix;
}

TEST(SweepText, MendsARowThatDebugLinesSplit) {
  for (const char* noise :
       {"nid2:11:30 [0] NCCL INFO Connected all rings 1 2 3 4\n", "10-0-0-1:11:30 [0] NCCL INFO Launch mode\n",
        "\n[2026-01-01 10:00:00] nid2:11:30 [0] net.cc:12 NCCL WARN slow\n\n", "RCCL version : 2.21.5\n",
        "[1,3]<stdout>:nid2:11:30 [0] NCCL INFO a\n[1,2]<stdout>:nid2:1:3 [0] NCCL INFO b\n[1,0]<stdout>:"}) {
    const std::string text = log_of(
        header,
        fmt::format("  1024  256  float  sum  -1{0}  12.50  0.08  0.12  0{0}  11.00  0.09  0.13  0{0}\n", noise));
    EXPECT_EQ(rows_of(text), the_row) << noise;
    EXPECT_TRUE(parsed(text).warnings.empty()) << noise;
  }
  const std::string broken = log_of(header, "  512  128  float  sum  -1\n" + row);
  EXPECT_EQ(rows_of(broken), the_row);
  EXPECT_EQ(parsed(broken).warnings, Strings{"log:7: this row is incomplete, and is left out"});
}

TEST(SweepText, LeavesOutARowWithANegativeTime) {
  for (const std::string time : {"12.50", "11.00"}) {
    const std::string text = log_of(header, replace_all(row, time, "-" + time).append(row));
    EXPECT_EQ(rows_of(text), the_row) << time;
    EXPECT_EQ(parsed(text).warnings.size(), 1U) << time;
  }
}

TEST(SweepText, CountsRanksInOneGroupAndDoubtsSharedGpus) {
  const std::string split = replace_all(replace_all(devices, "1 Group  0", "1 Group  1"), "3 Group  0", "3 Group  1");
  EXPECT_EQ(rows_of(split + header + row + footer), "allreduce 1024 12.5 2/2");
  EXPECT_TRUE(parsed(log_of(header, row)).tests[0].rows[0].are_nodes_certain);
  EXPECT_FALSE(parsed(replace_all(log_of(header, row), "nid2", "10-0-0-1")).tests[0].rows[0].are_nodes_certain);
}

TEST(SweepText, NamesAndLeavesOutCutOffAndWrongSweeps) {
  const std::string good = log_of(header, row);
  const SweepFile file =
      parsed(devices + header + row + good + log_of(header, "8 2 float sum -1 1.0 0.1 0.1 0 1.0 0.1 0.1 3e+06\n") +
             replace_all(good, "0 OK", "2 FAILED") + devices + header + "  1024  256  fl");
  EXPECT_EQ(file.tests.size(), 1U);
  EXPECT_EQ(file.left_out, (Strings{"log:2: this sweep is left out: it was cut off before its summary",
                                    "log:18: this sweep is left out: it computed wrong results",
                                    "log:27: this sweep is left out: it computed wrong results",
                                    "log:36: this sweep is left out: it was cut off before its summary"}));
  EXPECT_FALSE(parse_sweep("hello\n", "log", ""));
}

TEST(SweepText, MarksTimesThatSayNothingOfATable) {
  EXPECT_TRUE(contains(parsed(log_of(replace_all(header, "time", "cputime"), row)).tests[0].unfit, "CPU"));
  EXPECT_TRUE(contains(parsed("# nThread 1 iters: 20 agg iters: 4\n" + log_of(header, row)).tests[0].unfit, "-m"));
}

TEST(SweepRecords, ReadsTheJsonOfNcclTests) {
  const std::string report = R"({"args": ["/x/all_reduce_perf"], "env": ["TOKEN=secret", "NCCL_PROTO=LL"],
    "config": {"nthreads": 1, "ngpus": 2, "devices": [{"group": 0, "pid": 1, "hostname": "a", "device": 0},
                                                      {"group": 0, "pid": 1, "hostname": "b", "device": 0}]},
    "results": [{"size": 1024, "out_of_place": {"time": 12.5, "nwrong": null}, "in_place": {"time": 11, "nwrong": 0.0}}],
    "out_of_bounds": {"count": 0}, "end_time": "now"})";
  EXPECT_EQ(rows_of(report), the_row);
  EXPECT_EQ(parsed(report).tests[0].protocols, "LL");
  EXPECT_FALSE(parse_sweep(replace_all(report, ": 11,", ": -11,"), "log", ""));
  for (const auto& bad :
       {replace_all(report, "0.0", "1.0"), report.substr(0, 300), replace_all(report, "out_of_bounds", "errors")})
    EXPECT_EQ(parsed(bad).left_out.size(), 1U) << bad;
}

TEST(SweepRecords, ReadsTheRecordsOfRcclTests) {
  const std::string half =
      R"({"name":"AllReduce", "nodes":2, "ranks":2, "gpusPerRank":2, "size":1024, "inPlace":0, "time":12.5, "wrong":"N/A"})";
  const std::string other = replace_all(replace_all(half, "12.5", "11"), "Place\":0", "Place\":1");
  EXPECT_EQ(rows_of(fmt::format("[\n{},\n{}\n]\n", half, other)), the_row);
  EXPECT_EQ(rows_of(fmt::format("{}\n{}\n", half, other)), the_row);
  const std::string csv =
      "numCycle,collective,gpus,size,type,redop,inplace,time,algbw,busbw,#wrong\n"
      "0,\"AllGather\",8,1024,\"float\",\"none\",0,12.5,0.1,0.1,\"0\"\n0,\"AllGather\",8,1024,\"float\",\"none\",1,11,"
      "0.1,0.1,\"N/A\"\n";
  EXPECT_EQ(rows_of(csv), "allgather 1024 12.5 8/1");
  EXPECT_EQ(parsed(replace_all(csv, "N/A", "5")).left_out.size(), 1U);
  EXPECT_EQ(parsed(csv.substr(0, csv.size() - 16)).left_out.size(), 1U);
}

TEST(SweepRecords, ReadsTheCsvOfNvidiasOptimiser) {
  const std::string columns =
      "collective,size_bytes,algorithm,protocol,channels,nodes,ranks,extra,bandwidth_gbps,latency_us\n";
  const std::string csv = columns + "allreduce,1024,Tree,LL,2,2,4,x,9,12.5\nreduce,8000,ring,ll,-1,2,4,x,2,\n";
  EXPECT_EQ(rows_of(csv), the_row + " tree/ll, reduce 8000 4 4/2 ring/ll");
  EXPECT_EQ(rows_of("Results\n" + replace_all(csv, ",", " ; ")), rows_of(csv));
  EXPECT_EQ(describe(parse_sweep(replace_all(csv, "Tree", "tere"), "log", "").error()),
            describe({"algorithm cannot be 'tere'", "did you mean 'tree'?", "log:2"}));
  EXPECT_EQ(parse_sweep(replace_all(csv, "12.5", "12,5"), "log", "").error().place, "log:2");
  EXPECT_FALSE(parse_sweep(replace_all(csv, "12.5", "nan"), "log", ""));
}

}  // namespace
}  // namespace shunter
