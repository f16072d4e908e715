#include <gtest/gtest.h>

#include "base/duration.hpp"
#include "base/environment.hpp"
#include "base/id_set.hpp"
#include "base/json.hpp"
#include "base/late_text.hpp"
#include "base/process.hpp"
#include "base/table.hpp"

namespace shunter {
namespace {

TEST(IdSet, ListsAreNormalised) {
  EXPECT_EQ(IdSet::parse_list("64-79, 0-15,16\n")->list(), "0-16,64-79");
  EXPECT_TRUE(IdSet::parse_list("")->empty());
}

TEST(IdSet, BadListsAreRefused) {
  for (const auto* text : {"1-", "-1", "3-2", "a", "1,,2", "0-99999999", "1--2", "0x1"})
    EXPECT_FALSE(IdSet::parse_list(text)) << text;
}

TEST(IdSet, ReadsTheMasksOfSlurmSysfsAndHwloc) {
  EXPECT_EQ(IdSet::parse_mask("0xF00000000000000001")->list(), "0,68-71");
  EXPECT_EQ(IdSet::parse_mask("00000001,0000000f")->list(), "0-3,32");
  EXPECT_EQ(IdSet::parse_mask("0x00000003,,0x0")->list(), "64-65");
  EXPECT_FALSE(IdSet::parse_mask("0xfg"));
  EXPECT_EQ((IdSet{0, 68}).hex(), "100000000000000001");
}

TEST(IdSet, EqualSetsCompareEqualWhateverTheirHistory) {
  EXPECT_EQ((IdSet{1, 200} - IdSet{200}), IdSet{1});
  EXPECT_EQ((IdSet{1, 200} & IdSet{1, 300}).last(), 1);
  EXPECT_EQ(IdSet{}.first(), -1);
  EXPECT_FALSE(IdSet{1}.contains(IdSet{1, 64}));
}

TEST(IdSet, RangesHoldExactlyTheirIds) {
  for (const int first : {0, 1, 63, 64, 130}) {
    for (const int last : {0, 62, 63, 64, 127, 200}) {
      IdSet expected;
      for (int id = first; id <= last; ++id) expected.insert(id);
      EXPECT_EQ(IdSet::range(first, last), expected) << first << "-" << last;
    }
  }
  EXPECT_EQ(IdSet::range(-5, 2'000'000'000).list(), "0-65535");
}

TEST(Duration, EndsAtTenThousandDays) {
  EXPECT_EQ(parse_duration("10000d"), 864e6);
  for (const auto& text : Strings{"10001d", "10000-00:00:01", std::string(400, '9') + ":30", "1,5h"})
    EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Duration, ReadsUnitsAndSlurmsForms) {
  const std::map<std::string, double> expected{{"90s", 90},        {"10 min", 600},       {"1h30m", 5400},
                                               {"1.5H", 5400},     {"500ms", 0.5},        {"05:30", 330},
                                               {"01:00:00", 3600}, {"1-00:00:00", 86400}, {"1-12", 129600}};
  for (const auto& [text, seconds] : expected) EXPECT_EQ(parse_duration(text), seconds) << text;
  for (const auto* text : {"", "10", "m", "-5s", "1:2:3:4", "10 parsecs", "1h30"})
    EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Text, SuggestsOnlyNearNames) {
  EXPECT_EQ(suggest("ranks_per_nod", {"nodes", "ranks_per_node"}), "did you mean 'ranks_per_node'?");
  EXPECT_EQ(suggest("naem", {"name"}), "did you mean 'name'?");
  EXPECT_EQ(suggest("colour", {"nodes"}, "no idea"), "no idea");
}

TEST(Text, EscapedLinesHoldAnyBytes) {
  const std::string text = "a\\n\n\tb\r\\";
  EXPECT_EQ(escape_line(text).find_first_of("\n\r\t"), std::string::npos);
  EXPECT_EQ(unescape_line(escape_line(text)), text);
}

TEST(Text, RepairsUtf8AndKeepsExcerptsHarmless) {
  EXPECT_EQ(valid_utf8("\xC3\xA9\xFF\xC0\x80\xE2\x82"), "\xC3\xA9?????");
  EXPECT_EQ(excerpt("\xC3\xA9\x1b[31mred", 4), "\xC3\xA9?[3...");
}

TEST(Text, QuotesForAShell) { EXPECT_EQ(shell_line({"a", "", "it's", "$(x)"}), R"(a '' 'it'\''s' '$(x)')"); }

TEST(Environment, TellsEmptyFromUnsetAndPrependsWithoutAStrayColon) {
  Environment env({"EMPTY=", "PATH=/bin", "PATHS=x"});
  EXPECT_EQ(env.get("EMPTY"), "");
  EXPECT_FALSE(env.get("PAT"));
  env.prepend("PATH", "/opt");
  env.prepend("EMPTY", "/opt");
  EXPECT_EQ(env.text("PATH"), "/opt:/bin");
  EXPECT_EQ(env.text("EMPTY"), "/opt");
}

TEST(LateText, FilledValuesAreNeverSyntax) {
  LateText text("$");
  text.add_hole("run_dir");
  text.add_hole("rank");
  text.add_literal("${rank}");
  const std::string sent = text.filled({{"run_dir", "/a${rank}$$"}}).encoded();
  EXPECT_EQ(LateText::decode(sent).filled({{"rank", "3"}}).str(), "$/a${rank}$$3${rank}");
}

TEST(Json, SurvivesBadBytesAndRefusesEndlessNesting) {
  const Json json = Json::parse(Json::object({{"text", "a\xFF"}, {"n", 2}, {"x", 0.5}}).line()).value();
  EXPECT_EQ(json["text"].text(), "a\xEF\xBF\xBD");
  EXPECT_EQ(json["n"].integer(), 2);
  EXPECT_EQ(json["x"].number(), 0.5);
  EXPECT_FALSE(Json::parse(std::string(5000, '[') + std::string(5000, ']')));
}

TEST(Json, KeepsOrderAndTheLaterOfTwoEqualKeys) {
  EXPECT_EQ(Json::parse(R"({"b": 1, "a": [{}, [], null, true], "b": {"c": -2.5}})").value().line(),
            R"({"b":{"c":-2.5},"a":[{},[],null,true]})"
            "\n");
  EXPECT_EQ(Json::parse("18446744073709551615").value().number(), 18446744073709551615.0);
}

TEST(Json, NamesTheCauseOfARefusal) {
  EXPECT_EQ(Json::parse("[1,\n2,\nx]").error().message, "not valid JSON at line 3");
  EXPECT_EQ(Json::parse("[1,\n2").error().message, "not valid JSON: it is cut off");
  EXPECT_TRUE(Json::parse(std::string(64, '[') + std::string(64, ']')));
  EXPECT_EQ(Json::parse(std::string(200'000, '[')).error().message, "the JSON is nested deeper than the limit of 64");
}

TEST(Text, NamesSmallSizes) {
  EXPECT_EQ(format_bytes(256 << 10), "256 KiB");
  EXPECT_EQ(format_bytes(1 << 20), "1 MiB");
}

TEST(Table, AlignsByCharactersAndDropsEmptyColumns) {
  EXPECT_EQ(format_table({{"\xC3\xA9", "", "x"}, {"abc", "", "y"}}), "\xC3\xA9    x\nabc  y\n");
}

TEST(Process, FindsTheParentBehindAnAwkwardName) { EXPECT_EQ(parent_in_stat("12 (a) R 9 (b) S 34 5"), 34); }

}  // namespace
}  // namespace shunter
