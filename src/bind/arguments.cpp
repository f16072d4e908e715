#include "bind/arguments.hpp"

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/table.hpp"

namespace shunter {
namespace {

constexpr std::size_t largest_arguments_file = 16 << 20;
constexpr long most_arguments = 1'000'000;

struct Switch {
  std::string_view name;
  bool BindArguments::*member;
  std::string_view help;
};

constexpr std::array<Switch, 8> switches{{
    {"--dry-run", &BindArguments::dry_run, "print the placement and run nothing"},
    {"--json", &BindArguments::json, "with --dry-run: print it as JSON"},
    {"--strict", &BindArguments::strict, "fail where it would warn"},
    {"--unbound", &BindArguments::unbound, "place nothing; the program is not a rank"},
    {"--export-ranks", &BindArguments::export_ranks, "set RANK, LOCAL_RANK and the sizes as torchrun does"},
    {"--expand", &BindArguments::expand, "replace ${rank} and ${local_rank}; $$ is a dollar"},
    {"--help", &BindArguments::show_help, "print this text"},
    {"--version", &BindArguments::show_version, "print the version"},
}};

Expected<void> set_count(std::optional<int>& count, const std::string& value) {
  count = parse_int(trim(value));
  if (count >= 0) return {};
  return fail(fmt::format("'{}' is not a whole number from 0 up", excerpt(value, 40)));
}

Expected<void> add_assignment(Strings& assignments, const std::string& value) {
  if (!contains(value, "=") || value.starts_with('='))
    return fail(fmt::format("'{}' is not NAME=VALUE", excerpt(value, 40)));
  assignments.push_back(value);
  return {};
}

Expected<void> set_path(std::string& path, const std::string& value) {
  if (value.empty()) return fail("the path is empty");
  path = value;
  return {};
}

struct ValueOption {
  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  Expected<void> (*set)(BindArguments&, const std::string&);
};

constexpr std::array<ValueOption, 6> value_options{{
    {"--local-rank", "N", "this rank's number on its node, over any launcher's",
     [](BindArguments& a, const std::string& v) { return set_count(a.local_rank, v); }},
    {"--local-size", "N", "the number of ranks on this node",
     [](BindArguments& a, const std::string& v) { return set_count(a.local_size, v); }},
    {"--sysroot", "DIR", "read the machine from a folder or a capture",
     [](BindArguments& a, const std::string& v) { return set_path(a.sysroot, v); }},
    {"--set-env", "NAME=TEXT", "set a variable before placing",
     [](BindArguments& a, const std::string& v) { return add_assignment(a.set_env, v); }},
    {"--prepend-env", "NAME=TEXT", "put TEXT at the front of a list such as PATH",
     [](BindArguments& a, const std::string& v) { return add_assignment(a.prepend_env, v); }},
    {"--record", "DIR", "write what was applied to DIR/RANK.json",
     [](BindArguments& a, const std::string& v) { return set_path(a.record_dir, v); }},
}};

class Parser {
 public:
  Parser(Strings words, bool called_as_gpurun) : words_(std::move(words)) {
    if (called_as_gpurun) arguments_.gpurun.emplace();
  }

  Expected<BindArguments> parse() && {
    while (next_ < words_.size() && words_[next_].starts_with('-')) {
      const std::string word = words_[next_++];
      if (word == "--") break;
      SHUNTER_CHECK(take_option(word));
    }
    arguments_.command.assign(words_.begin() + static_cast<long>(next_), words_.end());
    return std::move(arguments_);
  }

 private:
  Expected<void> take_option(const std::string& word) {
    if (arguments_.gpurun && is_gpurun_flag(word)) {
      SHUNTER_TRY(const std::string value, gpurun_flag_takes_value(word) ? value_of(word) : std::string());
      return set_gpurun_flag(*arguments_.gpurun, word, value);
    }
    for (const auto& each : switches) {
      if (word != each.name) continue;
      arguments_.*each.member = true;
      return {};
    }
    if (word == "-h" || word == "-help") {
      arguments_.show_help = true;
    } else if (word == "-version") {
      arguments_.show_version = true;
    } else if (word == "-v" || word == "--verbose") {
      ++arguments_.verbosity;
    } else if (word == "--gpurun") {
      arguments_.gpurun.emplace();
    } else {
      return take_value_option(word);
    }
    return {};
  }

  Expected<void> take_value_option(const std::string& word) {
    const std::string name = word.substr(0, word.find('='));
    const auto named = [&](Expected<void> outcome) {
      if (!outcome) outcome.error().message.insert(0, name + ": ");
      return outcome;
    };
    if (const auto* option = name.starts_with("--") ? find_placement_option(name.substr(2)) : nullptr) {
      arguments_.placement_given = true;
      SHUNTER_TRY(const std::string value, value_of(word));
      return named(option->set(arguments_.placement, value));
    }
    for (const auto& option : value_options) {
      if (name != option.name) continue;
      SHUNTER_TRY(const std::string value, value_of(word));
      return named(option.set(arguments_, value));
    }
    if (name == "--args-from" && !std::exchange(has_read_file_, true)) return insert_file(word);
    return fail(fmt::format("unknown option '{}'", excerpt(word, 60)),
                suggest(name, known_names(), "see --help; the program comes after --"));
  }

  Expected<std::string> value_of(const std::string& word) {
    if (const auto equals = word.find('='); equals != std::string::npos) return word.substr(equals + 1);
    if (next_ == words_.size() || words_[next_] == "--")
      return fail(fmt::format("{} needs a value", word), "see --help");
    return words_[next_++];
  }

  Expected<void> insert_file(const std::string& word) {
    SHUNTER_TRY(const std::string path, value_of(word));
    SHUNTER_TRY(const std::string text, read_text_file(path, largest_arguments_file));
    if (std::count(text.begin(), text.end(), '\n') > most_arguments) {
      return fail(fmt::format("the file has more than the limit of {} lines", most_arguments), "is it the right file?",
                  path);
    }
    Strings inserted;
    for (const auto line : split(text, '\n')) inserted.push_back(unescape_line(line));
    if (text.ends_with('\n')) inserted.pop_back();
    words_.insert(words_.begin() + static_cast<long>(next_), inserted.begin(), inserted.end());
    return {};
  }

  [[nodiscard]] Strings known_names() const {
    Strings names = arguments_.gpurun ? gpurun_flag_names() : Strings{"--gpurun"};
    for (const auto& each : switches) names.emplace_back(each.name);
    for (const auto& each : value_options) names.emplace_back(each.name);
    for (const auto& each : placement_options()) names.push_back(fmt::format("--{}", each.name));
    return names;
  }

  Strings words_;
  std::size_t next_ = 0;
  bool has_read_file_ = false;
  BindArguments arguments_;
};

}  // namespace

Expected<BindArguments> parse_bind_arguments(Strings words, bool called_as_gpurun, const Environment& env) {
  SHUNTER_TRY(BindArguments arguments, Parser(std::move(words), called_as_gpurun).parse());
  if (arguments.gpurun) {
    Gpurun& gpurun = *arguments.gpurun;
    arguments.unbound = arguments.unbound || env.text("GPURUN_BYPASS") == "1";
    if (!arguments.unbound) {
      SHUNTER_CHECK(read_gpurun_variables(gpurun, env));
      SHUNTER_CHECK(translate_gpurun(gpurun, arguments.placement));
    }
    arguments.dry_run = arguments.dry_run || gpurun.dry_run;
    arguments.verbosity = std::max(arguments.verbosity, gpurun.verbosity.value_or(0));
  }
  if (arguments.show_help || arguments.show_version) return arguments;
  if (arguments.json && !arguments.dry_run)
    return fail("--json goes with --dry-run", "to record a real run, use --record DIR");
  if (arguments.command.empty() && !arguments.dry_run && !(arguments.gpurun && arguments.gpurun->show_topology)) {
    return fail("no program given", "usage: shunter-bind [OPTIONS] -- PROGRAM ARGS...");
  }
  return arguments;
}

std::string arguments_file(const Strings& words) {
  std::string text;
  for (const auto& word : words) text.append(escape_line(word)).append("\n");
  return text;
}

std::string bind_help() {
  std::vector<Strings> placement;
  for (const auto& each : placement_options())
    placement.push_back({fmt::format("--{} {}", each.name, each.value_name), std::string(each.help)});
  std::vector<Strings> other{{"-v", "say what was applied"},
                             {"--gpurun FLAGS", "behave as AMD's gpurun; see --gpurun -h"},
                             {"--args-from FILE", "read more arguments, one a line"}};
  for (const auto& each : value_options)
    other.push_back({fmt::format("{} {}", each.name, each.value_name), std::string(each.help)});
  for (const auto& each : switches) other.push_back({std::string(each.name), std::string(each.help)});
  return fmt::format(
      "Usage: shunter-bind [OPTIONS] -- PROGRAM ARGS...\n\n"
      "Binds this rank to the cores and memory beside its GPU, then becomes PROGRAM.\n\n"
      "Placement (the first value is the default):\n{}\nOther options:\n{}\n"
      "Examples:\n"
      "  srun --cpu-bind=none shunter-bind -- python train.py\n"
      "  torchrun --nproc-per-node 8 --no-python shunter-bind -- python train.py\n"
      "  mpirun -np 8 shunter-bind --visible own -- ./solver\n",
      format_table(placement, "  "), format_table(other, "  "));
}

}  // namespace shunter
