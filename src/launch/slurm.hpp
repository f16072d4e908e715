#pragma once

#include <memory>

#include "base/capture.hpp"
#include "history/run_folder.hpp"

// Talking to Slurm, which may be slow, silent or forgetful.
namespace shunter {

/// A run folder's slurm.json: the job that is to run it.
struct Submission {
  std::string script;  ///< its path is unique, so a job can be found by it
  std::string name;
  int user = 0;
  double confirm_limit = 0;
  std::string next{};  ///< the run that follows in the same job
  std::string id{};    ///< empty until Slurm has named it
  std::string cluster{};
  std::string doubt{};  ///< what sbatch said in place of the id
};

Expected<void> write_submission(const RunFolder& folder, const Submission& submission);
std::optional<Submission> read_submission(const RunFolder& folder);

/// Calls sbatch once, and fills in the id or the doubt. An error is a refusal: no job exists.
Expected<void> submit(Submission& submission, const Strings& options, const Environment& env);

/// Whether sbatch's words leave it open that the controller got the job.
bool leaves_doubt(std::string_view words);

/// Whether a job's state is an end of Slurm's own doing, as opposed to the job's exit status.
bool is_imposed_end(std::string_view state);

/// Whether the job has ended, and this state stands in place of the one that says how.
bool hides_end(std::string_view state);

struct QueueEntry {
  std::string id;
  std::string state;
  std::string start;  ///< expected, for a job that waits
  std::string reason;
  std::string name_and_script;

  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] bool is_waiting() const;

  /// "PENDING (Priority), expected to start at 12:00"
  [[nodiscard]] std::string text() const;
};

using QueueListing = std::vector<QueueEntry>;

/// With an id it lists that job, else all of the user's.
Strings squeue_command(const Submission& submission);

/// Without the variables that would filter or format what Slurm's clients do.
Environment client_environment(Environment env);

/// An error, in squeue's words, if the controller did not answer or the answer cannot be read.
Expected<QueueListing> parse_queue(const Captured& squeue);

/// Null if it is not listed. An id alone is not trusted, because Slurm reuses them.
const QueueEntry* find_job(const QueueListing& listing, const Submission& submission);

/// Asks after one job, ever more rarely, and never holds up its caller.
class QueueWatch {
 public:
  explicit QueueWatch(const Environment& env) : env_(client_environment(env)) {}

  /// Now and then gives a new answer.
  std::optional<Expected<QueueListing>> poll(const Submission& submission);

  /// Something has happened, so the next answers are wanted soon.
  void hurry();

 private:
  Environment env_;
  std::unique_ptr<BackgroundCall> call_;
  double pause_ = 1;
  double next_ = 0;
};

/// The state of a job that squeue has forgotten; empty where there is no accounting.
std::string accounted_state(const Submission& submission, const Environment& env);

Expected<void> cancel_job(const Submission& submission, const Environment& env);

}  // namespace shunter
