// Trips every built-in rule of a command line. tests/data/trips/words.tsv explains the notation.
#include <algorithm>
#include <map>
#include <set>

#include "base/files.hpp"
#include "megatron/command_facts.hpp"
#include "megatron_check.hpp"
#include "rules/checking.hpp"

namespace shunter {
namespace {

using namespace testing_check;

/// The first field of each line of all the files, and the rest.
std::map<std::string, std::string> read_trips() {
  std::map<std::string, std::string> lines;
  for (const auto& name : list_directory(SHUNTER_TRIPS)) {
    const std::string text = read_text_file(fmt::format("{}/{}", SHUNTER_TRIPS, name), 1 << 20).value();
    for (const auto line : split(text, '\n')) {
      if (line.empty() || line.front() == '#') continue;
      const auto tab = line.find('\t');
      EXPECT_TRUE(lines.emplace(line.substr(0, tab), line.substr(tab + 1)).second) << "twice: " << line;
    }
  }
  return lines;
}

class Trip {
 public:
  Trip(std::string_view line, const std::map<std::string, std::string>& lines) : lines_(lines) {
    const auto arrow = line.find(" -> ");
    read("@base");
    read(line.substr(0, arrow));
    if (arrow != std::string_view::npos) derived_ = assignment(line.substr(arrow + 4));
  }

  /// Whether the rule shows itself: as a problem, as a correction, or in the value that it derives.
  bool shows(const Rule& rule, const Strings& waived) {
    request_.env = &env_;
    request_.waived = waived;
    const auto checked = fields_.empty() ? shared_checker().check(request_) : checker_with_fields().check(request_);
    if (!checked) {
      ADD_FAILURE() << describe(checked.error());
      return false;
    }
    if (derived_) return checked->args[derived_->first] == derived_->second;
    for (const auto& problem : checked->report.problems) {
      if (problem.rule != rule.id) continue;
      EXPECT_FALSE(contains(problem.message, "?") || contains(problem.fix, "?")) << problem.message << problem.fix;
      EXPECT_FALSE(contains(problem.message, "cannot be worked with") || contains(problem.fix, "far out of range"));
      EXPECT_TRUE(!problem.flags.empty() || !fields_.empty());
      return true;
    }
    const auto& corrections = checked->report.corrections;
    return std::any_of(corrections.begin(), corrections.end(), [&](const auto& each) { return each.rule == rule.id; });
  }

 private:
  static std::pair<std::string, Json> assignment(std::string_view text) {
    const auto equals = text.find('=');
    return {std::string(text.substr(0, equals)), Json::parse(text.substr(equals + 1)).value()};
  }

  /// The fields are set in the place of the last rule before those of the configs.
  [[nodiscard]] MegatronChecker checker_with_fields() const {
    Rule setter{built_in_rules("configs").back().id};
    setter.set = fields_;
    setter.is_routine = true;
    return MegatronChecker({setter});
  }

  void read(std::string_view line) {
    Strings& flags = request_.flags;
    for (const auto word : words(line)) {
      const auto equals = word.find('=');
      if (word.front() == '@') {
        read(lines_.at(std::string(word)));
      } else if (word.front() == '!') {
        const auto flag = std::find(flags.begin(), flags.end(), word.substr(1));
        ASSERT_NE(flag, flags.end()) << word;
        flags.erase(flag, std::find_if(flag + 1, flags.end(), [](const auto& next) { return next.starts_with("--"); }));
      } else if (word.starts_with("set:")) {
        fields_.push_back(assignment(word.substr(4)));
      } else if (word.starts_with("WORLD_SIZE=")) {
        request_.world_size = parse_int64(word.substr(equals + 1));
      } else if (word.starts_with("GPU=")) {
        request_.gpu = word.substr(equals + 1);
      } else if (equals != std::string_view::npos) {
        env_.set(word.substr(0, equals), word.substr(equals + 1));
      } else {
        flags.emplace_back(word);
      }
    }
  }

  const std::map<std::string, std::string>& lines_;
  CheckRequest request_;
  Environment env_;
  std::vector<std::pair<std::string, Json>> fields_;
  std::optional<std::pair<std::string, Json>> derived_;
};

TEST(MegatronRules, EachHasATripThatNeedsIt) {
  const auto lines = read_trips();
  std::set<std::string> ids;
  for (const Rule* rule : megatron_rules()) {
    SCOPED_TRACE(rule->id);
    EXPECT_TRUE(ids.insert(rule->id).second) << "two rules have this id";
    if (!lines.contains(rule->id)) {
      ADD_FAILURE() << "add a line for it to tests/data/trips";
      continue;
    }
    Trip trip(lines.at(rule->id), lines);
    EXPECT_TRUE(trip.shows(*rule, {}));
    if (contains(lines.at(rule->id), " -> ")) {
      EXPECT_FALSE(trip.shows(*rule, {rule->id})) << "the value does not come from this rule";
    }
  }
  for (const auto& line : lines) EXPECT_TRUE(line.first.front() == '@' || ids.contains(line.first)) << line.first;
}

TEST(MegatronRules, NameOnlyWhatExists) {
  CommandFacts facts(std::make_shared<const CommandSettings>(FlagTable::built_in()), {});
  Evaluator evaluator;
  define_megatron_functions(evaluator);
  for (const Rule* rule : megatron_rules()) {
    const auto valid = validate_rule(*rule, facts, evaluator);
    EXPECT_TRUE(valid) << (valid ? "" : describe(valid.error()));
    for (const auto* keys : {&rule->blame, &rule->spoils}) {
      for (const auto& key : *keys) EXPECT_TRUE(facts.settings().find_key(key)) << rule->id << " " << key;
    }
    const std::string text = fmt::format("{} {}", rule->because, rule->fix);
    for (const auto word : words(text)) {
      const auto name = word.substr(0, word.find_last_not_of(",.;:") + 1);
      const bool is_key = name.starts_with("model.") || name.starts_with("optimizer.") || name.starts_with("ddp.");
      if (name.starts_with("--") && FlagTable::built_in()->find(name) == nullptr) ADD_FAILURE() << rule->id << name;
      if (is_key && !contains(name, ")") && !facts.settings().find_key(name)) ADD_FAILURE() << rule->id << name;
    }
  }
}

TEST(MegatronRules, ThoseOfTheCoreConfigsReadNoFlags) {
  for (const auto* folder : {"model", "optimizer", "ddp"}) {
    for (const auto& rule : built_in_rules(folder)) {
      std::string text = join({rule.when, rule.require, rule.because, rule.fix}, " ");
      for (const auto& entry : rule.derive) text += entry.second;
      EXPECT_FALSE(contains(text, "args.") || contains(text, " --")) << rule.id;
    }
  }
}

}  // namespace
}  // namespace shunter
