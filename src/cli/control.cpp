#include <unistd.h>

#include <algorithm>

#include "base/table.hpp"
#include "cli/running.hpp"
#include "report/run_view.hpp"
#include "run/awaiting.hpp"
#include "run/call.hpp"

namespace shunter {
namespace {

using Folders = std::vector<RunFolder>;

bool is_finished(const RunFolder& folder) { return path_exists(folder.result()); }
bool is_run(const RunFolder& folder) { return path_exists(folder.stored_case()) || is_finished(folder); }

/// Oldest first.
Folders runs_under(const std::string& root) {
  Folders folders;
  for (const auto& name : list_directory(root)) {
    if (RunFolder folder(fmt::format("{}/{}", absolute_path(root), name)); is_run(folder))
      folders.push_back(std::move(folder));
  }
  return folders;
}

/// Picks from all the runs of a folder those that a command means when no run is named.
using Choice = std::function<Folders(Folders)>;

Folders unfinished(Folders all) {
  std::erase_if(all, is_finished);
  return all;
}

Folders latest(Folders all) { return {std::move(all.back())}; }

Folders unfinished_and_recent(Folders all) {
  constexpr long recent = 10;
  const auto first_recent = all.end() - std::min<long>(recent, std::ssize(all));
  all.erase(std::remove_if(all.begin(), first_recent, is_finished), first_recent);
  return all;
}

/// RUN is a run folder, its name under --out, a Slurm job's number, or a folder of runs.
Expected<Folders> find_runs(const std::string& word, const std::string& root, const Choice& choose) {
  for (const auto& path : {word, fmt::format("{}/{}", root, word)}) {
    if (RunFolder folder(absolute_path(path)); is_run(folder)) return Folders{std::move(folder)};
  }
  if (Folders all = runs_under(word); !all.empty()) return choose(std::move(all));
  Folders of_job = all_digits(word) ? runs_under(root) : Folders{};
  std::erase_if(of_job,
                [&](const RunFolder& folder) { return read_submission(folder).value_or(Submission{}).id != word; });
  if (!of_job.empty()) return of_job;
  if (word == root) return fail(fmt::format("there is no run in {}", root), "name the folder of runs with --out");
  return fail(fmt::format("'{}' is not a run", excerpt(word, 200)),
              "give a run folder or a Slurm job's number; 'shunter status' lists them");
}

Expected<Folders> chosen_runs(const Arguments& arguments, const Choice& choose) {
  const std::string root = runs_root(arguments);
  Folders folders;
  for (const auto& word : arguments.has("RUN") ? arguments.all("RUN") : Strings{root}) {
    SHUNTER_TRY(const Folders found, find_runs(word, root, choose));
    folders.insert(folders.end(), found.begin(), found.end());
  }
  return folders;
}

Expected<int> status(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const Folders folders, chosen_runs(arguments, unfinished_and_recent));
  const auto statuses = statuses_of(folders, env);
  Json runs = Json::array();
  std::vector<Strings> rows{{"state", "Slurm job", "run"}};
  for (std::size_t i = 0; i < folders.size(); ++i) {
    const RunStatus& each = statuses[i];
    runs.push(Json::object({{"name", each.name},
                            {"dir", folders[i].path()},
                            {"state", each.state},
                            {"slurm_job", each.slurm_job.empty() ? Json() : Json(each.slurm_job)},
                            {"detail", each.detail}}));
    rows.push_back(
        {each.state, each.slurm_job.empty() ? "-" : each.slurm_job, std::string(base_name(folders[i].path()))});
  }
  const Strings lines = format_rows(rows);
  std::string text = lines.front();
  for (std::size_t i = 0; i < statuses.size(); ++i) {
    text += lines[i + 1];
    if (!statuses[i].detail.empty()) text += wrapped(excerpt(statuses[i].detail, 220), "    ", "    ");
  }
  print(arguments.has("--json") ? Json::object({{"format", result_format}, {"runs", runs}}).pretty() : text);
  return exit_good;
}

Expected<int> wait_for_runs(const Arguments& arguments, const Environment& env) {
  SHUNTER_CHECK(check_junit_option(arguments));
  // A run that is named stands for itself, and one that is picked from a folder of runs for its whole call.
  Folders calls;
  const Choice set_calls_aside = [&](const Folders& all) {
    for (auto& member : open_calls_or_latest(all)) calls.push_back(std::move(member));
    return Folders{};
  };
  SHUNTER_TRY(const Folders folders, chosen_runs(arguments, set_calls_aside));
  std::vector<Result> results;
  {
    Interruptions interruptions;
    RunView view(Console::open(arguments.has("--json"), env), arguments.has("--quiet"), interruptions);
    const auto keep_waiting = [&] { return interruptions.count() == 0; };
    for (const auto& member : calls) {
      SHUNTER_TRY(const auto of_call, await_call(member, env, view, keep_waiting));
      results.insert(results.end(), of_call.begin(), of_call.end());
    }
    for (const auto& folder : folders) {
      SHUNTER_TRY(Result result, await_run(folder, env, view, keep_waiting));
      results.push_back(std::move(result));
    }
  }
  return report_results(results, arguments, env);
}

Expected<int> cancel(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const Folders folders, chosen_runs(arguments, unfinished));
  if (!arguments.has("RUN") && !arguments.has("--all") && folders.size() > 1)
    return fail(fmt::format("{} have not finished", counted(folders.size(), "run")), "name one, or give --all");
  if (folders.empty()) print("No run is going.\n");
  Errors errors;
  for (const auto& folder : folders) {
    const bool has_ended = is_finished(folder) || path_exists(folder.outcome());
    const Expected<std::string> warning = has_ended ? std::string() : cancel_run(folder, env);
    if (!warning) {
      errors.push_back(warning.error());
      continue;
    }
    if (!warning->empty()) warn({*warning});
    print(fmt::format("{} {}\n", has_ended ? "Already ended:" : "Cancelled", short_path(folder.path())));
  }
  return errors.empty() ? exit_good : refuse(errors);
}

/// Prints the log from `offset` to its present end. False if standard output takes no more.
Expected<bool> print_log(const RunFolder& folder, long& offset) {
  constexpr std::size_t chunk = 1 << 18;
  SHUNTER_TRY(const Fd log, open_to_read(folder.log()));
  lseek(log.get(), offset, SEEK_SET);
  for (std::string text;; text.clear()) {
    const long got = read_some(log.get(), text, chunk);
    if (got < 0) return fail_errno(fmt::format("cannot read {}", folder.log()));
    if (got == 0) return true;
    offset += got;
    if (!print(text)) return false;
  }
}

Expected<int> logs(const Arguments& arguments, const Environment& env) {
  constexpr int looks_between_questions = 60;
  SHUNTER_TRY(const Folders folders, chosen_runs(arguments, latest));
  for (const auto& folder : folders) {
    long offset = 0;
    for (int look = 0; arguments.has("--follow") && !is_finished(folder) && !path_exists(folder.outcome()); ++look) {
      SHUNTER_TRY(const bool is_read, print_log(folder, offset));
      if (!is_read) return exit_good;
      const std::string state = look % looks_between_questions == 0 ? statuses_of({folder}, env).front().state : "";
      if (is_one_of(state, "ended cancelled unconfirmed")) break;
      wait_for_input({}, 0.5);
    }
    SHUNTER_CHECK(print_log(folder, offset));
  }
  return exit_good;
}

}  // namespace

Subcommands control_subcommands() {
  const Parameter runs{"RUN", "", "a run folder, or a Slurm job's number", Parameter::Count::any};
  const Parameter out = runs_folder_option();
  const Parameter json = json_option();
  return {
      {"status", "Show the runs that are going, and the latest results", {runs, out, json}, {"shunter status"}, status},
      {"logs",
       "Print a run's output; by default the latest run's",
       {runs, out, {"-f,--follow", "", "go on until the run ends"}},
       {"shunter logs -f", "shunter logs 4711"},
       logs},
      {"wait",
       "Follow unfinished runs to their end, and judge them",
       {runs, out, quiet_option(), junit_option(), json},
       {"shunter wait", "shunter wait shunter-runs/20260101-120000-llama --junit results.xml"},
       wait_for_runs},
      {"cancel",
       "End runs, or take them out of the queue",
       {runs, out, {"--all", "", "every run that has not finished"}},
       {"shunter cancel 4711", "shunter cancel --all"},
       cancel}};
}

}  // namespace shunter
