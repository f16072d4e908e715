#include "judge/judge.hpp"

#include <gtest/gtest.h>

#include "judge/log_line.hpp"

namespace shunter {
namespace {

Pattern pattern(const std::string& source) { return Pattern::compile(source).value(); }

Metric speed() { return {"speed", pattern(R"(speed: (\S+))")}; }

Result judge(const Criteria& criteria, std::string_view log, int exit_code = 0) {
  constexpr std::size_t chunk = 1 << 17;
  Judge judge(criteria);
  for (std::size_t at = 0; at < log.size(); at += chunk) judge.feed(log.substr(at, chunk));
  return judge.finish("case", exit_code);
}

Result measure(const Metric& metric, std::string_view log) { return judge({{}, {}, {metric}}, log); }

bool passes(const Metric& metric, std::string_view log) { return measure(metric, log).verdict == Verdict::pass; }

TEST(LogLine, LosesLauncherPrefixes) {
  for (const auto* prefix : {"55: ", " 5: ", "[default0]:", "[rank3]:", "[rank3]: ", "[1,0]<stdout>:", "[0]<stderr>:",
                             "[prterun-n1-77@1,3]<stdout>: ", "12: [default1]:[rank9]: "}) {
    EXPECT_EQ(without_prefixes(std::string(prefix) + "loss: 1"), "loss: 1") << prefix;
  }
}

TEST(LogLine, KeepsWhatOnlyLooksLikeAPrefix) {
  for (const auto* line :
       {"12:30:01 done", "[2026-01-01 10:00:00] x", "[INFO]: x", "[gpu0]: x", "[3]: x", "[", "[]:", "step 5: x"})
    EXPECT_EQ(without_prefixes(line), line);
}

TEST(LogLine, LosesColourAndLinks) {
  EXPECT_EQ(without_colour("\x1b[1;32ma\x1b[0m\x1b(B\x1b]8;;file\x1b\\b\x1b[K\x1b[12"), "ab[12");
}

TEST(Judge, Reductions) {
  const std::map<Reduce, double> expected{{Reduce::median, 3}, {Reduce::mean, 4}, {Reduce::min, 1},
                                          {Reduce::max, 9},    {Reduce::last, 2}, {Reduce::sum, 16}};
  for (const auto& [reduce, value] : expected) {
    Metric metric = speed();
    metric.skip = 1;
    metric.reduce = reduce;
    const Measurement measured = measure(metric, "speed: 100\nspeed: 9\nspeed: +1\nspeed: 4e0 speed: 2").metrics[0];
    EXPECT_EQ(measured.value, value);
    EXPECT_EQ(measured.samples, 4U);
  }
}

TEST(Judge, NeverPassesAMissingOrBrokenMetric) {
  Metric metric = speed();
  metric.skip = 1;
  EXPECT_TRUE(passes(metric, "speed: 1\nspeed: 1\n"));
  for (const auto* log : {"", "speed: 1\n", "speed: nan\nspeed: 1\n", "speed: 1\nspeed: 1\nspeed: -inf\nspeed: 1\n",
                          "speed: 1\nspeed: 1,5\n", "speed: 1\nspeed: 1e999\n"}) {
    const Result result = measure(metric, log);
    EXPECT_EQ(result.verdict, Verdict::fail) << log;
    EXPECT_FALSE(result.metrics[0].value) << log;
  }
}

TEST(Judge, APatternOfDigitsDoesNotHideANan) {
  const Metric metric{"loss", pattern(R"(loss: ([0-9]+\.[0-9]+) \|)")};
  EXPECT_FALSE(passes(metric, "loss: 1.5 |\nloss: NaN |\n"));
  EXPECT_FALSE(passes(metric, "loss: 1.5 |\nloss: -inf |\n"));
  EXPECT_TRUE(passes(metric, "loss: 1.5 | norm: nan |\nloss: info | norm: nan |\n"));
}

TEST(Judge, ANanIsFoundWhateverSurroundsIt) {
  const std::string long_line = std::string(9000, 'x') + " loss: nan " + std::string(9000, 'x');
  const std::vector<std::array<std::string, 3>> cases{
      {"MFU: ([0-9.]+)%", "MFU: 40%", "MFU: nan%"},
      {"time ([0-9.]+)ms", "time 4ms", "time infms"},
      {"loss: ([0-9.]+)", "loss: 4", "loss: nan."},
      {"([0-9.]+) loss", "4 loss", "0: nan loss"},
      {"([0-9.]+) ms", "4 ms", "took Infinity ms"},
      {R"-("loss": "([0-9.]+)")-", R"({"loss": "4"})", R"({"loss": "nan"})"},
      {"loss=([0-9.]+)", "loss=4", "loss=2.0 val_loss=nan"},
      {"loss=([0-9.]+)", "loss=4", "loss=nan val_loss=2.0"},
      {"loss: ([0-9.]+)", "loss: 4", long_line}};
  for (const auto& [source, good, bad] : cases) {
    const Metric metric{"m", pattern(source)};
    EXPECT_TRUE(passes(metric, good)) << good;
    EXPECT_FALSE(passes(metric, fmt::format("{}\n{}", good, bad))) << excerpt(bad, 40);
  }
}

TEST(Judge, AWordIsNoNan) {
  EXPECT_TRUE(passes({"m", pattern(R"((\d+) iterations)")}, "5 iterations\nnumber of nan iterations:   0 |"));
  EXPECT_TRUE(passes({"m", pattern("time ([0-9.]+)")}, "time 5\ntime nanoseconds\ntime inference"));
}

TEST(Judge, NotesANumberThatThePatternTakesInPartOrNotAtAll) {
  for (const auto* source : {"([0-9.]+) ms", "time: ([0-9.]+) ms", "time: ([0-9.]+)"}) {
    const Metric metric{"m", pattern(source)};
    for (const auto* number : {"1,234.5", "1.2e+03", "1E3", "512,7"}) {
      const Result result = measure(metric, fmt::format("time: 250.0 ms\ntime: {} ms\n", number));
      ASSERT_EQ(result.notes.size(), 1U) << source << " on " << number;
      EXPECT_TRUE(contains(result.notes[0], fmt::format("log:2, which has {};", number))) << result.notes[0];
    }
    EXPECT_TRUE(measure(metric, "step 1,000, time: 250.0 ms\n0.5,250.0 ms, then 1-2 ms").notes.empty()) << source;
  }
}

TEST(Judge, OnlyTheWorseDirectionFailsAndBoundsAreInclusive) {
  Metric metric = speed();
  metric.reference = 0.7;
  metric.tolerance = 0.1;
  EXPECT_TRUE(passes(metric, "speed: 0.63"));
  EXPECT_TRUE(passes(metric, "speed: 700"));
  EXPECT_FALSE(passes(metric, "speed: 0.6299"));
  metric.higher_is_better = false;
  EXPECT_TRUE(passes(metric, "speed: 0.77"));
  EXPECT_FALSE(passes(metric, "speed: 0.7701"));
  metric.reference = -10;
  EXPECT_TRUE(passes(metric, "speed: -9"));
  EXPECT_FALSE(passes(metric, "speed: -8.9"));
}

TEST(Judge, AbsoluteBounds) {
  Metric metric = speed();
  metric.min = 1;
  metric.max = 2;
  EXPECT_TRUE(passes(metric, "speed: 2"));
  EXPECT_FALSE(passes(metric, "speed: 0.9"));
  EXPECT_FALSE(passes(metric, "speed: 2.1"));
}

TEST(Judge, GivesEveryReason) {
  const Result result = judge({{pattern("done")}, {pattern("loss: nan")}, {speed()}}, "ok\n3: loss: nan\n", 1);
  ASSERT_EQ(result.reasons.size(), 4U);
  EXPECT_TRUE(contains(result.reasons[1], "log:2: loss: nan"));
}

TEST(Judge, AnchorsSeeTheCleanLine) {
  const Metric metric{"speed", pattern(R"(^speed: (\S+)$)"), "", 0, Reduce::sum};
  EXPECT_EQ(measure(metric, "\xEF\xBB\xBFspeed: 1\r\n0: \x1b[32m[default0]:speed: 2\x1b[0m\r\n10%\rspeed: 4")
                .metrics[0]
                .value,
            7);
}

TEST(Judge, BinaryBytesHideNothing) {
  EXPECT_EQ(judge({{}, {pattern("loss.*nan")}, {}}, std::string("loss \xFF\0\xC3 nan", 12)).verdict, Verdict::fail);
}

TEST(Judge, TheNamedGroupIsTheValue) {
  EXPECT_EQ(measure({"loss", pattern(R"((step|iter) \d+ loss (?P<value>\S+))")}, "step 3 loss 0.5").metrics[0].value,
            0.5);
  EXPECT_EQ(measure({"loss", pattern(R"(a=(\d)|b=(\d))")}, "b=7").metrics[0].value, 7);
}

TEST(Judge, AnEndlessLineCountsEachSampleOnce) {
  std::string log;
  for (int i = 0; i < 30000; ++i) log += "123 tok " + std::string(100, 'x') + " ";
  const Result result = judge({{}, {pattern("^x")}, {{"n", pattern(R"((\d+) tok)"), "", 0, Reduce::sum}}}, log);
  EXPECT_EQ(result.verdict, Verdict::pass);
  EXPECT_EQ(result.metrics[0].value, 123 * 30000);
}

}  // namespace
}  // namespace shunter
