#include <gtest/gtest.h>

#include "bind/node_logs.hpp"
#include "bind/preflight.hpp"
#include "judge/judge.hpp"
#include "judge/steps.hpp"
#include "launch/request.hpp"
#include "launch/slurm.hpp"

namespace shunter {
namespace {

/// "kind rank node line"
std::string cause_in(std::string_view log, const std::string& more = "") {
  Diagnosis diagnosis(load_signatures({{"more.toml", more}}).value());
  Judge judge({}, &diagnosis);
  judge.feed(log);
  judge.finish("", 1);
  const auto& cause = diagnosis.cause();
  if (!cause) return "none";
  return fmt::format("{} {} {} {}", cause->signature.kind, cause->rank.value_or(-1),
                     cause->node.empty() ? "?" : cause->node, cause->line);
}

const std::string timeout =
    " 5: [rank5]:[E1 x.cpp:1] [Rank 1] Watchdog caught collective operation timeout: WorkNCCL\n";
const std::string time_limit =
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO TIME LIMIT ***\n";

TEST(Diagnosis, KnowsEachKind) {
  EXPECT_EQ(cause_in("0: ok\n1: \x1b[31mtorch.OutOfMemoryError: HIP out of memory.\n"), "out-of-memory 1 ? 2");
  EXPECT_EQ(cause_in("srun: error: n3: task 9: Out Of Memory"), "host-out-of-memory -1 n3 1");
  EXPECT_EQ(cause_in("[1,4]<stdout>:lm loss: nan | x"), "nan-loss 4 ? 1");
  EXPECT_EQ(cause_in(timeout), "nccl-timeout 5 ? 1");
  EXPECT_EQ(cause_in(time_limit), "time-limit -1 ? 1");
  EXPECT_EQ(cause_in("srun: error: Node failure on n2\n"), "node-failure -1 n2 1");
  EXPECT_EQ(cause_in("*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO PREEMPTION ***"), "preemption -1 ? 1");
  EXPECT_EQ(cause_in("*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 ***"), "cancelled -1 ? 1");
}

TEST(Diagnosis, PassesOverHarmlessLines) {
  EXPECT_EQ(cause_in("number of nan iterations: 0\ncheck_for_nan_in_loss_and_grad ... True\nbest loss: inf\n"
                     "distributed_timeout_minutes .. 10\n*** STEP 7.1 ON n1 CANCELLED AT 2026-01-01T10:00:00 ***\n"),
            "none");
}

TEST(Diagnosis, ACauseBeatsASymptomButNotAfterTheEnd) {
  EXPECT_EQ(cause_in(timeout + "2: CUDA out of memory\n3: CUDA out of memory\n"), "out-of-memory 2 ? 2");
  EXPECT_EQ(cause_in(timeout + time_limit), "nccl-timeout 5 ? 1");
  EXPECT_EQ(cause_in(time_limit + timeout + "2: CUDA out of memory\n"), "time-limit -1 ? 1");
}

TEST(Diagnosis, FindsTheNodeInWhatLaunchersSayLater) {
  EXPECT_EQ(cause_in(timeout + "srun: error: n1: tasks 0-3: Killed\nsrun: error: n2: tasks 4-5,7: Killed\n"),
            "nccl-timeout 5 n2 1");
  EXPECT_EQ(cause_in("1: [rank6]: CUDA out of memory\n0:   host      : n1\n1:   host      : n2\n"),
            "out-of-memory 6 n2 1");
  EXPECT_EQ(cause_in("1: [default2]:CUDA out of memory\n"), "out-of-memory -1 ? 1");
}

TEST(Diagnosis, AFileReplacesAKindOrIsRefusedByLine) {
  EXPECT_EQ(cause_in(timeout, "[nccl-timeout]\npatterns = []"), "none");
  for (const auto* text :
       {"[a]\nsummary = 'x'", "[a]\npatterns = ['(']", "[a]\nrole = 'x'", "[a]\npatterns = 'x'", "\n[a]"})
    EXPECT_EQ(load_signatures({{"f", text}}).error().place, "f:2") << text;
}

TEST(Steps, AreFoundAndGiveAnEta) {
  EXPECT_EQ(last_step_count("step 1/9\n iteration        4/   15550 | tokens/s: 3/4\n").value().total, 15550);
  EXPECT_FALSE(last_step_count("/a/b rank 1/4 step 9/3 step /"));
  Pace pace;
  pace.add({10, 100}, 50);
  EXPECT_FALSE(pace.seconds_left(50));
  pace.add({20, 100}, 70);
  pace.add({19, 100}, 71);
  EXPECT_DOUBLE_EQ(pace.seconds_left(71).value(), 159);
}

TEST(Slurm, OnlyALostAnswerLeavesDoubt) {
  EXPECT_TRUE(leaves_doubt("Batch job submission failed: Socket timed out on send/recv operation"));
  EXPECT_TRUE(leaves_doubt("Zero Bytes were transmitted or received"));
  EXPECT_FALSE(leaves_doubt("Batch job submission failed: Requested time limit is invalid"));
}

TEST(Slurm, AJobIsFoundByItsScriptOrByIdAndName) {
  const auto listing =
      parse_queue({{}, "CLUSTER: a\n7|PENDING|2026-01-01T10:00:00|Priority|a|b|/r/job.sbatch\n", ""}).value();
  EXPECT_EQ(listing.front().text(), "PENDING (Priority), expected to start 2026-01-01 10:00:00");
  EXPECT_NE(find_job(listing, {"/r/job.sbatch", "other"}), nullptr);
  EXPECT_EQ(find_job(listing, {"/other/job.sbatch", "a|b"}), nullptr);
  EXPECT_NE(find_job(listing, {"/other/job.sbatch", "a|b", 0, 0, "", "7"}), nullptr);
  EXPECT_EQ(find_job(listing, {"/other/job.sbatch", "other", 0, 0, "", "7"}), nullptr);
  EXPECT_FALSE(parse_queue({{1}, "", "Socket timed out"}));
  EXPECT_EQ(directive(R"(--comment=a "b" #\)"), "#SBATCH --comment=\"a \\\"b\\\" #\\\\\"\n");
}

class InFolder : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(path.data()), nullptr); }
  void TearDown() override { remove_tree(path); }

  std::string path = testing::TempDir() + "shunter-XXXXXX";
};

TEST_F(InFolder, NodeLogsAreMergedByWholeLinesAndOnceAcrossProcesses) {
  const RunFiles files(path);
  ASSERT_TRUE(make_directories(files.nodes()));
  ASSERT_TRUE(write_file(files.nodes() + "/n2.log", "1: a\n1: hal"));
  EXPECT_TRUE(NodeLogs(files).merge().value());
  ASSERT_TRUE(write_file(files.nodes() + "/n2.log", "1: a\n1: half\n"));
  EXPECT_TRUE(NodeLogs(files).finish());
  EXPECT_EQ(read_file(files.log(), 100).value(), "1: a\n1: half\n");
  EXPECT_FALSE(path_exists(files.nodes()));
}

TEST_F(InFolder, ThePreflightListsWhatANodeLacks) {
  const std::string table = path + "/table";
  ASSERT_TRUE(write_file(table, "rules"));
  const Sysroot root = Sysroot::open(path).value();
  EXPECT_EQ(check_node({{path}, {{table, stable_hash("rules")}}, "/bin/sh"}, root, {}).problems, Strings{});
  NodeReport report =
      check_node({{path + "/gone"}, {{table, stable_hash("other")}}, path + "/program", "", 4}, root, {});
  ASSERT_EQ(report.problems.size(), 4U);
  EXPECT_EQ(report.problems[1], table + " is not the file that was submitted");
  report.problems = {report.problems.back()};
  report.name = "n1";
  NodeReport second = report;
  second.name = "n2";
  EXPECT_EQ(preflight_failures({report, second}),
            Strings{"the preflight failed on n1, n2: it has 0 GPUs, but node.gpus is 4"});
}

}  // namespace
}  // namespace shunter
