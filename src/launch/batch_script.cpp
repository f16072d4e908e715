#include "launch/batch_script.hpp"

#include <algorithm>
#include <cmath>

#include "launch/architecture.hpp"
#include "launch/request.hpp"
#include "launch/user_script.hpp"

namespace shunter {
namespace {

/// Slurm counts whole minutes.
std::string slurm_time(double seconds) {
  const auto minutes = static_cast<long long>(std::ceil(seconds / 60));
  return fmt::format("{:02}:{:02}:00", minutes / 60, minutes % 60);
}

std::vector<SbatchOption> size_options(const std::vector<PlannedRun>& runs) {
  int nodes = 0;
  int tasks = 0;
  std::optional<double> seconds = 0;
  for (const auto& run : runs) {
    nodes = std::max(nodes, run.resolved->nodes);
    tasks = std::max(tasks, tasks_per_node(*run.resolved));
    seconds = seconds && run.resolved->time_limit ? std::optional(*seconds + *run.resolved->time_limit) : std::nullopt;
  }
  const Case& first = *runs.front().resolved;
  std::vector<SbatchOption> options{{fmt::format("--nodes={}", nodes), "resources.nodes"},
                                    {fmt::format("--ntasks-per-node={}", tasks), "resources.ranks_per_node"}};
  if (const auto cpus = cpus_per_task(first, tasks))
    options.push_back({fmt::format("--cpus-per-task={}", *cpus), "slurm.cpus_per_node"});
  // A script has a size of its own, unless the job gives one.
  if (has_script(first))
    std::erase_if(options, [&](const SbatchOption& option) { return !overrides_script(first, option.key); });
  if (seconds) options.push_back({"--time=" + slurm_time(*seconds), "resources.time_limit"});
  return options;
}

/// The words on lines of about 100 columns, with a new line where another program begins.
std::string folded(const Strings& words, const std::string& run_folder) {
  constexpr std::size_t width = 100;
  std::string text;
  std::size_t column = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string word = script_word(words[i]);
    if (word == words[i] && contains(word, run_folder))
      word = fmt::format("\"{}\"", replace_all(word, run_folder, "$SHUNTER_RUN_DIR"));
    const bool breaks =
        i > 1 && (column + word.size() >= width || words[i - 1] == "--" || word.ends_with("/shunter-bind"));
    text += i == 0 ? "" : breaks ? " \\\n  " : " ";
    column = (breaks ? 2 : column + 1) + word.size();
    text += word;
  }
  return text + "\n";
}

std::string body(const PlannedRun& run, const LaunchContext& context) {
  Strings words{"exec", node_wrapper(*run.resolved, context), "--watch", run.folder.path(), "--"};
  const Strings& launcher = run.launch.commands.front().words;
  words.insert(words.end(), launcher.begin(), launcher.end());
  return fmt::format("{}\n# The watcher checks every node, starts the launcher, and keeps the limits.\n{}{}",
                     environment_lines(*run.resolved, run.launch, context), rank_comment(run.launch),
                     folded(words, run.folder.path()));
}

Strings request_of(const PlannedRun& run) {
  Strings request = run.launch.directives;
  for (auto& option : site_options(*run.resolved)) request.push_back(std::move(option.text));
  if (const std::string cpus = run.resolved->text("slurm.cpus_per_node"); !cpus.empty())
    request.push_back(cpus + " CPUs");
  if (const std::string other = foreign_architecture(*run.resolved); !other.empty())
    request.push_back("node.arch " + other);
  return request;
}

}  // namespace

BatchScript batch_script(const std::vector<PlannedRun>& runs, const LaunchContext& context) {
  const PlannedRun& first = runs.front();
  const Case& resolved = *first.resolved;
  BatchScript script{
      excerpt(runs.size() == 1 ? resolved.name : resolved.settings.text("name"), 200), "#!/bin/bash\n", {}};
  std::vector<SbatchOption> options{{"--job-name=" + script.name}};
  for (auto& option : size_options(runs)) options.push_back(std::move(option));
  for (auto& option : site_options(resolved)) options.push_back(std::move(option));

  // Of two directives the later wins, so a script's own stand between those of the site and those of the job.
  const auto add = [&](const std::string& option) {
    script.text += directive(option);
    script.options.push_back(option);
  };
  for (const auto& option : options) {
    if (!has_script(resolved) || !overrides_script(resolved, option.key)) add(option.text);
  }
  for (const auto& line : first.launch.directives) script.text.append(line).append("\n");
  for (const auto& option : options) {
    if (has_script(resolved) && overrides_script(resolved, option.key)) add(option.text);
  }
  if (!first.launch.watch.echoes_log) {
    add("--output=" +
        replace_all(runs.size() == 1 ? first.folder.log() : first.folder.path() + "/slurm.out", "%", "%%"));
    add("--open-mode=append");
  }
  if (!has_script(resolved)) add("--export=ALL");
  add("--no-requeue");

  if (runs.size() == 1) {
    script.text += "\n" + body(first, context);
    return script;
  }
  script.text += "\ntrap 'exit 143' TERM  # once the case that is running has ended\n";
  for (const auto& run : runs) {
    const std::string log = run.launch.watch.echoes_log ? "" : fmt::format(" >>{} 2>&1", script_word(run.folder.log()));
    script.text += fmt::format("\n# {}\n(\n{}){}\n", excerpt(run.resolved->name, 200), body(run, context), log);
  }
  return script;
}

Expected<void> check_shared_job(const std::vector<PlannedRun>& runs) {
  const Strings wanted = request_of(runs.front());
  for (const auto& run : runs) {
    const Strings other = request_of(run);
    if (other == wanted && run.resolved->secrets == runs.front().resolved->secrets) continue;
    const auto [a, b] = std::mismatch(wanted.begin(), wanted.end(), other.begin(), other.end());
    const std::string what = b != other.end() ? *b : a != wanted.end() ? *a : "their secrets";
    return fail(fmt::format("{} and {} must share one Slurm job, but differ in {}", runs.front().resolved->name,
                            run.resolved->name, excerpt(what, 100)),
                "run them one by one with 'shunter run'", run.resolved->job_file);
  }
  return {};
}

}  // namespace shunter
