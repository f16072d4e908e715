#include <gtest/gtest.h>

#include <random>

#include "stack/build_report.hpp"
#include "stack/building.hpp"

namespace shunter {
namespace {

TEST(StackVersions, CompareByNumbers) {
  for (const auto& [older, newer] : {std::pair{"1.9", "1.10"},
                                     {"1.10", "1.10.1"},
                                     {"2021a", "2021b"},
                                     {"2021", "2021a"},
                                     {"2025b", "2026.1"},
                                     {"", "2018a"}}) {
    EXPECT_TRUE(std::is_lt(compare_versions(older, newer))) << older;
    EXPECT_TRUE(std::is_gt(compare_versions(newer, older))) << older;
  }
  EXPECT_TRUE(std::is_eq(compare_versions("1.5", "1.05.0")));
}

TEST(StackReport, HoldsNoSecrets) {
  const Environment env({"HF_TOKEN=hf_abc", "MY_Password=hf_abcdef", "HOME=/home/a", "API_LEVEL=3"});
  EXPECT_EQ(without_secrets("hf_abcdef and hf_abc in /home/a, 3", env), "*** and *** in /home/a, 3");
  EXPECT_EQ(without_secrets("get https://me:pw@site/a.tgz?sig=1 --github-token=x N=1", env),
            "get https://***@site/a.tgz?*** --github-token=*** N=1");
}

TEST(StackReport, DescribesTheHostInOneLine) {
  BuildHost host{"n1", "Rocky Linux 9", "aarch64", "", "4 x GH200", "550.54", "", ""};
  add_easybuild_facts("This is EasyBuild 5.1.0 (framework: 5.1.0) on host n1.\n",
                      "* CPU:\n  -> model: Grace\n* software:\n  -> Python version: 3.9.18\n", host);
  EXPECT_EQ(build_host_from(to_json(host)).line(),
            "n1 - Rocky Linux 9, aarch64, Grace, 4 x GH200, driver 550.54, Python 3.9.18, EasyBuild 5.1.0");
}

TEST(StackOutput, GivesTheLastModuleAndTheCause) {
  const auto output = read_easybuild_output(
      "  >> generating module file @ /m/a/1.lua\n  >> generating module file @ /m/b/1.lua\n"
      "== \x1b[31mFAILED: Installation ended unsuccessfully: no bin/b\x1b[0m\nERROR: Installation failed\n");
  EXPECT_EQ(output.module_file, "/m/b/1.lua");
  EXPECT_EQ(output.error, "no bin/b");
  EXPECT_FALSE(output.was_installed);
}

TEST(StackReader, GivesAFileOrAPlacedFaultForAnyDamage) {
  const std::string whole =
      "name = 'a'\nversion = '1.2'\ntoolchain = {'name': 'GCC', 'version': f'{version[:1]}'}\n"
      "def f(x=1):\n  global y\nfor k, v in {'a': (1,)}.items():\n  if k in ARCH or not v: y = -v[0] * 2\n"
      "dependencies = [('b', '%s' % x, '{}'.format(k), SYSTEM) for x in version.split('.')]\n"
      "try:\n  dependencies += [lambda: 0][1:]\nexcept E as e:\n  del y\nmulti_deps = {'P': ['1', '%(pyver)s']}\n";
  ASSERT_FALSE(read_easyconfig(whole, "a.eb", "x86_64").fault);
  std::mt19937 random(1);
  int faults = 0;
  constexpr int rounds = 3000;
  for (int round = 0; round < rounds; ++round) {
    std::string text = whole;
    const std::string piece = whole.substr(random() % whole.size(), random() % 8);
    text.replace(random() % whole.size(), round % 10 == 0 ? whole.size() : random() % 8, piece);
    const Easyconfig config = read_easyconfig(text, "a.eb", "x86_64");
    if (!config.fault) {
      EXPECT_EQ(EasyconfigTemplates(config, nullptr, "x86_64").apply().dependencies.size(), config.dependencies.size());
      continue;
    }
    ++faults;
    EXPECT_TRUE(config.fault->place.starts_with("a.eb:")) << text;
  }
  EXPECT_GT(faults, 0);
  EXPECT_LT(faults, rounds);
}

}  // namespace
}  // namespace shunter
