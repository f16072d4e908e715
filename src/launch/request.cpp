#include "launch/request.hpp"

#include <algorithm>
#include <array>

#include "launch/software.hpp"

namespace shunter {
namespace {

struct Spelling {
  std::string_view name;
  char letter = 0;
  std::string_view variables{};
  std::string_view instead{};  ///< for one that slurm.options may not hold
};

constexpr std::string_view kept_by_shunter = "shunter needs it to follow the job; leave it out";
constexpr std::string_view use_ranks = "set resources.nodes and resources.ranks_per_node instead";

constexpr std::array<Spelling, 30> spellings{{
    {"--account", 'A', "SBATCH_ACCOUNT"},
    {"--array", 'a', "SBATCH_ARRAY_INX", "use a [matrix] instead"},
    {"--chdir", 'D', "", "start shunter in that folder instead"},
    {"--clusters", 'M', "SBATCH_CLUSTERS SLURM_CLUSTERS"},
    {"--constraint", 'C', "SBATCH_CONSTRAINT"},
    {"--cpus-per-task", 'c', "SBATCH_CPUS_PER_GPU SBATCH_TRES_PER_TASK", "set slurm.cpus_per_node instead"},
    {"--error", 'e', "SBATCH_ERROR", kept_by_shunter},
    {"--exclusive", 0, "SBATCH_EXCLUSIVE"},
    {"--export", 0, "SBATCH_EXPORT SBATCH_GET_USER_ENV", "set variables under [env] instead"},
    {"--gpus", 'G', "SBATCH_GPUS"},
    {"--gpus-per-node", 0, "SBATCH_GPUS_PER_NODE SBATCH_GPUS SBATCH_GPUS_PER_TASK SBATCH_TRES_PER_TASK SBATCH_GRES"},
    {"--gres", 0, "SBATCH_GRES SBATCH_GPUS SBATCH_GPUS_PER_NODE SBATCH_GPUS_PER_TASK SBATCH_TRES_PER_TASK"},
    {"--job-name", 'J', "SBATCH_JOB_NAME"},
    {"--mem", 0, "SBATCH_MEM_PER_NODE SBATCH_MEM_PER_CPU SBATCH_MEM_PER_GPU"},
    {"--no-requeue", 0, "SBATCH_REQUEUE"},
    {"--nodes", 'N', "", use_ranks},
    {"--ntasks", 'n', "", use_ranks},
    {"--ntasks-per-node", 0, "SBATCH_DISTRIBUTION SBATCH_GPU_BIND SBATCH_MEM_BIND SBATCH_TRES_BIND", use_ranks},
    {"--open-mode", 0, "SBATCH_OPEN_MODE", kept_by_shunter},
    {"--output", 'o', "SBATCH_OUTPUT SBATCH_ERROR", kept_by_shunter},
    {"--partition", 'p', "SBATCH_PARTITION"},
    {"--qos", 'q', "SBATCH_QOS"},
    {"--quiet", 'Q', "", kept_by_shunter},
    {"--requeue", 0, "", "set launch.retries instead"},
    {"--reservation", 0, "SBATCH_RESERVATION"},
    {"--segment", 0, "SBATCH_SEGMENT_SIZE"},
    {"--test-only", 0, "", "use --dry-run instead"},
    {"--time", 't', "SBATCH_TIMELIMIT", "set resources.time_limit instead"},
    {"--wait", 'W', "SBATCH_WAIT", kept_by_shunter},
    {"--wrap", 0, "", kept_by_shunter},
}};

/// sbatch takes any start of an option's name that no other has.
std::string_view spelt_out(std::string_view name) {
  const auto fits = [&](const Spelling& each) { return each.name.starts_with(name); };
  return std::count_if(spellings.begin(), spellings.end(), fits) == 1
             ? std::find_if(spellings.begin(), spellings.end(), fits)->name
             : name;
}

const Spelling* spelling_of(std::string_view option) {
  const std::string name = long_option_name(option);
  const auto* found =
      std::find_if(spellings.begin(), spellings.end(), [&](const Spelling& each) { return each.name == name; });
  return found == spellings.end() ? nullptr : found;
}

/// "--mem=1G", "--mem 1G" and "--mem", "1G" are one option.
Strings extra_options(const Case& resolved) {
  Strings options;
  const auto add_value = [&](std::string_view value) {
    options.back() += fmt::format("{}{}", options.back().starts_with("--") ? "=" : "", value);
  };
  for (const auto& text : resolved.texts("slurm.options")) {
    const std::string_view item = has_control_character(text) ? text : trim(text);
    const auto gap = item.find_first_of(" =");
    if (!item.starts_with('-') && !options.empty() && options.back().starts_with('-') &&
        !contains(options.back(), "=")) {
      add_value(item);
    } else if (item.starts_with('-') && gap != std::string_view::npos && item[gap] == ' ') {
      options.emplace_back(item.substr(0, gap));
      add_value(item.substr(std::min(item.find_first_not_of(' ', gap), item.size())));
    } else if (!item.empty()) {
      options.emplace_back(item);
    }
  }
  return options;
}

/// "5" of "--time=5" and of "-t5".
std::string_view attached_value(std::string_view option) {
  const std::size_t at = option.starts_with("--") ? std::min(option.find('='), option.size() - 1) + 1 : 2;
  return option.substr(std::min(at, option.size()));
}

}  // namespace

std::string long_option_name(std::string_view word) {
  if (word.starts_with("--")) return std::string(spelt_out(word.substr(0, word.find('='))));
  if (!word.starts_with('-') || word.size() < 2) return "";
  for (const auto& spelling : spellings) {
    if (spelling.letter == word[1]) return std::string(spelling.name);
  }
  return std::string(word.substr(0, 2));
}

bool asks_for_all_gpus(const Case& resolved) {
  const Strings options = extra_options(resolved);
  return resolved.text("slurm.gres").empty() &&
         std::none_of(options.begin(), options.end(), [](const std::string& option) {
           return long_option_name(option).starts_with("--gpus") || option.starts_with("--gres=");
         });
}

int tasks_per_node(const Case& resolved) { return resolved.launcher == "torchrun" ? 1 : resolved.ranks_per_node; }

std::optional<int> cpus_per_task(const Case& resolved, int tasks) {
  const auto cpus = parse_int(resolved.text("slurm.cpus_per_node"));
  return cpus ? std::optional(std::max(*cpus / tasks, 1)) : std::nullopt;
}

std::vector<SbatchOption> site_options(const Case& resolved) {
  std::vector<SbatchOption> options;
  for (const std::string_view name :
       {"account", "partition", "qos", "reservation", "constraint", "gres", "segment", "nodelist"}) {
    const std::string key = fmt::format("slurm.{}", name);
    const std::string value = resolved.text(key);
    if (!value.empty() && (name != "gres" || value != "none"))
      options.push_back({fmt::format("--{}={}", name, value), key});
  }
  // The wrapper can place ranks only on what the job has, so by default it has the whole node.
  const int gpus = parse_int(resolved.text("node.gpus")).value_or(0);
  if (!has_script(resolved) && gpus > 0 && asks_for_all_gpus(resolved))
    options.push_back({fmt::format("--gpus-per-node={}", gpus), "node.gpus"});
  const std::string exclusive = resolved.text("slurm.exclusive");
  if (exclusive == "true" || (exclusive.empty() && !has_script(resolved) && !cpus_per_task(resolved, 1)))
    options.push_back({"--exclusive", "slurm.exclusive"});
  // Where srun starts the ranks, it mounts the uenv.
  const std::string launcher = launcher_of(resolved, Venue::batch);
  if (launcher != "srun" && launcher != "torchrun") {
    for (auto& option : uenv_options(resolved)) options.push_back({std::move(option), "launch.uenv"});
  }
  for (auto& option : extra_options(resolved)) options.push_back({std::move(option), "slurm.options"});
  return options;
}

std::string directive(std::string_view option) {
  const std::string_view value = attached_value(option);
  if (value.find_first_of(" \t\"'\\#") == std::string_view::npos) return fmt::format("#SBATCH {}\n", option);
  return fmt::format("#SBATCH {}\"{}\"\n", option.substr(0, option.size() - value.size()),
                     replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\""));
}

Strings directive_words(std::string_view line) {
  const std::string_view text = line.substr(std::string_view("#SBATCH").size());
  Strings found{""};
  char quote = 0;
  for (std::size_t i = 0; i < text.size() && (quote != 0 || text[i] != '#'); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size()) {
      found.back() += text[++i];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else if (quote != 0 || (c != ' ' && c != '\t')) {
      found.back() += c;
    } else if (!found.back().empty()) {
      found.emplace_back();
    }
  }
  return found;
}

std::string cluster_asked_for(const Strings& directives, const Strings& options, const Environment& env) {
  std::string cluster;
  for (const auto& line : directives) {
    const Strings all = directive_words(line);
    for (std::size_t at = 0; at < all.size(); ++at) {
      if (long_option_name(all[at]) != "--clusters") continue;
      cluster = attached_value(all[at]);
      if (cluster.empty() && at + 1 < all.size()) cluster = all[at + 1];
    }
  }
  for (const auto* name : {"SBATCH_CLUSTERS", "SLURM_CLUSTERS"}) {
    if (env.has_text(name)) cluster = env.text(name);
  }
  for (const auto& option : options) {
    if (long_option_name(option) == "--clusters") cluster = attached_value(option);
  }
  return cluster == "all" || contains(cluster, ",") ? "" : cluster;
}

void forget_overriding_variables(Environment& env, const Strings& options) {
  Strings all = options;
  all.insert(all.end(), {"--array", "--wait"});
  for (const auto& option : all) {
    const Spelling* spelling = spelling_of(option);
    for (const auto name : words(spelling == nullptr ? "" : spelling->variables)) env.unset(name);
    // Most variables are spelt as their option is.
    std::string name = "SBATCH_" + replace_all(long_option_name(option).substr(2), "-", "_");
    for (char& c : name) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    env.unset(name);
  }
}

void check_request(const Case& resolved, const RunFolder& folder, Errors& errors) {
  for (const auto& option : site_options(resolved)) {
    const auto reject = [&](std::string_view why, std::string_view hint) {
      errors.push_back({fmt::format("'{}' in {} {}", excerpt(option.text, 100), option.key, why), std::string(hint),
                        resolved.settings.origin(option.key)});
    };
    const Spelling* spelling = spelling_of(option.text);
    const std::string name = long_option_name(option.text);
    if (has_control_character(option.text)) {
      reject("holds a line break or another control character", "remove it");
    } else if (name.empty() || name == "--" || name.find_first_of(" \"'\\#") != std::string::npos) {
      reject("is not an option", R"(write each like "--mem=0")");
    } else if (spelling != nullptr && !spelling->instead.empty()) {
      reject("cannot be given", spelling->instead);
    }
  }
  if (has_control_character(folder.path()) || contains(folder.path(), "\\")) {
    errors.push_back({fmt::format("Slurm cannot write to {}", excerpt(parent_path(folder.path()), 200)),
                      "choose a folder with no backslash or control character in its name", "--out"});
  }
}

}  // namespace shunter
