#pragma once

#include "judge/diagnosis.hpp"
#include "judge/series.hpp"

namespace shunter {

/// Reads a case's logs as a stream and gives the verdict. It holds one line at a time.
class Judge {
 public:
  /// A diagnosis is shown every line too, which takes longer than judging does.
  explicit Judge(const Criteria& criteria, Diagnosis* diagnosis = nullptr);

  /// Ends the log before, so that its last line is not joined to the next one's first.
  void begin_log(std::string name);

  /// Any bytes, cut anywhere.
  void feed(std::string_view bytes);

  /// Feeds a whole file; "-" is standard input.
  Expected<void> read_log(const std::string& path);

  [[nodiscard]] const std::vector<Series>& series() const { return series_; }

  /// `failures` are known faults of the run. Where there is none, an exit code other than 0 is one.
  Result finish(std::string name, int exit_code, Strings failures = {});

  /// After finish(): the run ended well, and whatever is wrong is only a metric that is out of its bounds.
  [[nodiscard]] bool ran_well() const { return ran_well_; }

 private:
  struct Sighting {
    Pattern pattern;
    bool seen = false;
    std::string where{};
  };

  void end_log();
  void take_line(std::string_view line);
  void take_window();
  void scan(std::string_view text, std::size_t begin_before);

  std::vector<Sighting> expected_;
  std::vector<Sighting> forbidden_;
  std::vector<Series> series_;
  Diagnosis* diagnosis_;
  bool ran_well_ = false;
  std::string log_ = "log";
  std::size_t line_ = 1;
  std::string pending_;
  bool continues_line_ = false;  ///< the start of `pending_`'s line was scanned and dropped
  bool after_carriage_return_ = false;
};

}  // namespace shunter
