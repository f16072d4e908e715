#include <gtest/gtest.h>

#include "megatron/yaml_tree.hpp"

namespace shunter {
namespace {

std::string reread(std::string_view text) {
  const auto root = parse_yaml(text, "c.yaml");
  return root ? inline_yaml(root->json()) : describe(root.error());
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Yaml, ScalarsAreTypedAsOmegaConfTypesThem) {
  EXPECT_EQ(reread("[1e-4, 1.0e-05, 3E2, -.inf, .nan, 1_000, 0x1F, 017, 0b11, +5, -5, 1:30, 2., 18446744073709551616]"),
            "[0.0001, 1.0e-05, 300.0, -.inf, .nan, 1000, 31, 15, 3, 5, -5, 90, 2.0, 1.8446744073709552e+19]");
  EXPECT_EQ(reread("[yes, No, ON, off, True, ~, null, NULL]"), "[true, false, true, false, true, null, null, null]");
  EXPECT_EQ(reread("['yes', \"1\", y, None, tRue, 09, 1e, 1.2.3, 2024-01-02, !!str 5, !!float 5, !!int '5', '']"),
            R"(["yes", "1", y, None, tRue, "09", "1e", "1.2.3", "2024-01-02", "5", 5.0, 5, ""])");
}

TEST(Yaml, OwnKeysBeatMergedOnesAndEarlierMergesLaterOnes) {
  EXPECT_EQ(reread("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}"),
            "{a: {x: 1, y: 1}, b: {y: 2, z: 2}, c: {x: 3, y: 1, z: 2}}");
}

TEST(Yaml, BadFilesAreRefusedWithTheirLine) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) bomb += fmt::format("a{0}: &a{0} [{1}]\n", i, repeated(fmt::format("*a{}, ", i - 1), 9));
  std::string chain = "a0: &a0 [x]\n";
  for (int i = 1; i < 40; ++i) chain += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  std::string wide;
  for (int i = 0; i < 2001; ++i) wide += fmt::format("k{}: 1\n", i);
  for (const auto& [text, start] : std::vector<std::pair<std::string, std::string>>{
           {bomb, "5: with its anchors and aliases expanded, the file passes the limit of 50000 values"},
           {fmt::format("a: &a {}\nb: [{}]", repeated("x", 50'000), repeated("*a, ", 100)), "2: with its anchors"},
           {chain, "32: lists and maps nest deeper than the limit of 32"},
           {repeated("[", 10'000), "1: lists and maps nest deeper"},
           {repeated("- 1\n", 250'000), "50000: with its anchors"},
           {wide, "1: a map has more keys"},
           {"a: &a [*a]", "1: an alias stands inside"},
           {"a: *b", "1: this is not valid YAML"},
           {"a: 1\nb: !!python/object/apply:os.getcwd []", "2: the tag !!python/object/apply:os.getcwd"},
           {"a: !include other.yaml", "1: the tag !include"},
           {"a: 1\na: 2", "2: the key 'a' stands twice"},
           {"a: 1\nb: \"open\nc: 2\n", "2: a quote opens"},
           {"a: 1\n---\nb: 2", "3: there is more"},
           {",", "1: there is more"},
           {"a: {{ b }}", "1: a list or a map stands where a key should"},
           {"<<: 1", "1: '<<' can merge only maps"},
           {"a: 1\nb: \x04", "2: the file has a control character"},
       }) {
    EXPECT_TRUE(reread(text).starts_with("c.yaml:" + start)) << excerpt(text, 40) << ": " << excerpt(reread(text), 200);
  }
}

TEST(YamlEdit, KeepsCommentsAndLayout) {
  for (const auto& [before, after] : std::vector<std::pair<const char*, const char*>>{
           {"# why\ns:\n    k: true  # so\n    z: 'it''s # so'\n", "# why\ns:\n    k: 5  # so\n    z: 'it''s # so'\n"},
           {"s:\n   é: [1,\n  2] # so\n\n# next\nt: 1", "s:\n   é: [1,\n  2] # so\n   k: 5\n\n# next\nt: 1\n"},
           {"s:\n  k:\n  - a\n  - b: 1\n  z: 1\n", "s:\n  k: 5\n  z: 1\n"},
           {"s:\n  k:\n  z: 1\n", "s:\n  k: 5\n  z: 1\n"},
           {"s: {k: \"a,}\", z: 1}\n", "s: {k: 5, z: 1}\n"},
           {"s: {z: [1, 2] }\n", "s: {z: [1, 2], k: 5 }\n"},
           {"s: {}\n", "s: {k: 5}\n"},
           {"s: # none\nt: 1\n", "s: # none\n  k: 5\nt: 1\n"},
           {"---\nt: 1\n...\n", "---\nt: 1\ns:\n  k: 5\n...\n"},
           {"{\"t\": 1}\n", "{\"t\": 1, s: {k: 5}}\n"},
           {"t: &t {k: 1}\ns: *t\n", "t: &t {k: 1}\ns: {<<: *t, k: 5}\n"},
           {"t: &t {k: 1}\ns:\n  <<: *t\n", "t: &t {k: 1}\ns:\n  <<: *t\n  k: 5\n"},
       }) {
    EXPECT_EQ(edit_yaml(before, {{{"s", "k"}, 5}}, "c.yaml").value().text, after);
  }
}

TEST(YamlEdit, CopesWithAKeyThatIsEmpty) {
  const EditedYaml edited = edit_yaml("? ", {{{"s", "k"}, 5}}, "c.yaml").value();
  EXPECT_EQ(parse_yaml(edited.text, "c.yaml").value().json()["s"]["k"], 5);
}

TEST(YamlEdit, NeverChangesAValueThroughItsAnchor) {
  const EditedYaml edited = edit_yaml("s: &s {k: 1, z: 'no'} # so\nt: *s\n", {{{"s", "k"}, 5}}, "c.yaml").value();
  EXPECT_FALSE(edited.keeps_layout);
  EXPECT_EQ(edited.text, "s:\n  k: 5\n  z: \"no\"\nt:\n  k: 1\n  z: \"no\"\n");
}

}  // namespace
}  // namespace shunter
