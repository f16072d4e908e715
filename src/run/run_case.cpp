#include "run/run_case.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/duration.hpp"
#include "bind/arguments.hpp"
#include "bind/preflight.hpp"
#include "launch/container.hpp"
#include "launch/request.hpp"
#include "run/follower.hpp"

namespace shunter {
namespace {

/// New run folders, which are removed again unless their runs start.
class NewFolders {
 public:
  NewFolders() = default;
  NewFolders(const NewFolders&) = delete;
  NewFolders& operator=(const NewFolders&) = delete;
  ~NewFolders() {
    for (const auto& folder : folders_) {
      if (!is_kept_) remove_tree(folder.path());
    }
  }

  Expected<void> add(const std::string& root, const Case& resolved) {
    auto folder = RunFolder::create(root, resolved.name, std::time(nullptr));
    if (!folder) return fail(folder.error().message, "choose another place with --out");
    folders_.push_back(std::move(*folder));
    return {};
  }

  void keep() { is_kept_ = true; }
  [[nodiscard]] const std::vector<RunFolder>& all() const { return folders_; }

 private:
  std::vector<RunFolder> folders_;
  bool is_kept_ = false;
};

Error first_error(const Errors& errors) { return errors.front(); }

/// `commands` are for people to read. case.json comes last, since it is what makes the folder a run.
Expected<StoredCase> prepare(const PlannedRun& run, const std::string& commands, const Strings& notes, CallRecord& call,
                             const Environment& env) {
  const RunFolder& folder = run.folder;
  StoredCase stored{*run.resolved, {}, notes, std::time(nullptr)};
  stored.resolved.launcher = launcher_of(*run.resolved, run.launch.venue);
  stored.resolved.secrets = secrets_of(*run.resolved, env);
  stored.image_path = image_path(*run.resolved);
  SHUNTER_TRY(stored.signatures, read_signature_files(run.resolved->texts("launch.signatures")));
  SHUNTER_CHECK(write_file(folder.job(), resolved_toml(*run.resolved)));
  SHUNTER_CHECK(write_file(folder.command(), fmt::format("cd {}\n{}", shell_quote(absolute_path(".")), commands)));
  SHUNTER_CHECK(write_file(folder.rank_arguments(), arguments_file(run.launch.rank_arguments)));
  SHUNTER_CHECK(write_file(folder.plan(), to_json(run.launch.watch).pretty()));
  for (const auto& [path, text] : run.launch.files) {
    SHUNTER_CHECK(make_directories(parent_path(path)));
    SHUNTER_CHECK(write_file(path, text));
  }
  SHUNTER_CHECK(write_file(folder.log(), ""));
  SHUNTER_CHECK(make_directories(folder.placement_reports()));
  SHUNTER_CHECK(call.write(folder, *run.resolved, notes.size()));
  SHUNTER_CHECK(store_case(folder, stored));
  return stored;
}

}  // namespace

Expected<Result> run_case(const Case& resolved, const Strings& notes, CallRecord& call, const std::string& root,
                          LaunchContext context, Interruptions& interruptions, RunObserver& observer) {
  if (resolved.launcher != "none" && !resolved.env.contains("MASTER_PORT")) {
    SHUNTER_TRY(context.port, find_free_port());
  }
  NewFolders folders;
  SHUNTER_CHECK(folders.add(root, resolved));
  const RunFolder& folder = folders.all().front();
  SHUNTER_TRY(const Fd lock, folder.try_lock());
  SHUNTER_TRY(Launch launch, plan_launch(resolved, folder, context).map_error(first_error));
  SHUNTER_TRY(auto processes, processes_of(resolved, launch, context));
  const PlannedRun run{&resolved, folder, std::move(launch)};
  SHUNTER_TRY(const StoredCase stored, prepare(run, describe(resolved, run.launch, context), notes, call, context.env));
  folders.keep();

  RunFollower follower(folder, stored, observer);
  follower.start_clock(0);
  return follower.finish(
      watch_run(run.launch.watch, folder, std::move(processes), interruptions, [&] { return follower.follow(); }));
}

Checked<std::vector<PlannedRun>> plan_batch(const std::vector<const Case*>& cases,
                                            const std::vector<RunFolder>& folders, LaunchContext context) {
  for (const Case* each : cases) context.shared_nodes = std::max(context.shared_nodes, each->nodes);
  std::vector<PlannedRun> runs;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    SHUNTER_TRY(Launch launch, plan_launch(*cases[i], folders[i], context));
    runs.push_back({cases[i], folders[i], std::move(launch)});
  }
  if (const auto shared = check_shared_job(runs); !shared) return tl::make_unexpected(Errors{shared.error()});
  return runs;
}

Expected<std::vector<RunFolder>> submit_cases(const std::vector<const Case*>& cases, const Strings& notes,
                                              CallRecord& call, const Strings& options, const std::string& root,
                                              const LaunchContext& context) {
  constexpr double usual_confirm_limit = 45;
  NewFolders folders;
  for (const Case* each : cases) SHUNTER_CHECK(folders.add(root, *each));
  SHUNTER_TRY(const auto runs, plan_batch(cases, folders.all(), context).map_error(first_error));
  const BatchScript script = batch_script(runs, context);
  const Case& first = *cases.front();
  Submission submission{runs.front().folder.batch_script(), script.name, static_cast<int>(getuid()),
                        parse_duration(first.text("slurm.confirm_limit")).value_or(usual_confirm_limit)};
  // If sbatch's answer is lost, the job must be looked for there.
  submission.cluster = cluster_asked_for(runs.front().launch.directives, script.options, context.env);
  const auto note_submission = [&]() -> Expected<void> {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      submission.next = i + 1 < runs.size() ? runs[i + 1].folder.path() : "";
      SHUNTER_CHECK(write_submission(runs[i].folder, submission));
    }
    return {};
  };
  // Before sbatch too, so that a shunter that is killed during the call leaves a run that can be found.
  SHUNTER_CHECK(note_submission());
  SHUNTER_CHECK(write_file(submission.script, script.text));
  for (const auto& run : runs)
    SHUNTER_CHECK(prepare(run, fmt::format("sbatch {}\n", shell_quote(submission.script)), notes, call, context.env));

  LaunchContext shared = context;
  for (const Case* each : cases) shared.env = inherited_environment(*each, shared);
  Environment& env = shared.env;
  forget_overriding_variables(env, script.options);
  if (auto submitted = submit(submission, options, env); !submitted)
    return fail(submitted.error().message, submitted.error().hint, first.job_file);
  folders.keep();
  // The job exists now. If this fails it is still found, by its script.
  if (const auto noted = note_submission(); !noted) write_err(describe(noted.error(), "warning"));
  return folders.all();
}

}  // namespace shunter
