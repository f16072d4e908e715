#include "report/run_view.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>

#include "base/duration.hpp"
#include "base/table.hpp"
#include "report/placement.hpp"
#include "report/result_text.hpp"

namespace shunter {
namespace {

std::size_t terminal_width(int fd) {
  winsize size{};
  return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 10 ? size.ws_col : screen_width;
}

}  // namespace

void RunView::on_notice(std::string_view text) {
  clear_status();
  show(excerpt(text, 1000) + "\n");
}

void RunView::on_start(const Case& resolved, const RunFolder& folder) {
  const auto nodes = static_cast<std::size_t>(resolved.nodes);
  const std::string how =
      resolved.launcher == "none"
          ? "once, unbound"
          : fmt::format("{}{}, launcher {}", counted(nodes * static_cast<std::size_t>(resolved.ranks_per_node), "rank"),
                        nodes > 1 ? " on " + counted(nodes, "node") : "", resolved.launcher);
  show(wrapped(fmt::format("{}: {}", excerpt(resolved.name, 200), how), "Running ", "  "));
  show(fmt::format("  in {}\n", short_path(folder.path())));
  limit_ = resolved.time_limit;
  next_progress_ = 1;
  pace_ = {};
}

void RunView::on_placement(const Json& ranks) {
  constexpr std::size_t most_rows = 16;
  if (ranks.items().empty()) return;
  Json shown = Json::array();
  for (const auto& rank : ranks.items()) {
    if (ranks.items().size() <= most_rows || rank["host"] == ranks.items().front()["host"]) shown.push(rank);
  }
  std::string text = rank_table(shown, "  ");
  if (const std::size_t rest = ranks.items().size() - shown.items().size(); rest > 0)
    text += fmt::format("  and {} on other nodes; see placement.json\n", counted(rest, "rank"));
  std::set<std::string> warnings;
  for (const auto& rank : ranks.items()) {
    for (const auto& warning : rank["warnings"].items()) warnings.insert(warning.text());
  }
  // Otherwise they are in the output, from the ranks themselves.
  for (const auto& warning : quiet_ ? warnings : std::set<std::string>{})
    text += wrapped(warning, "  warning: ", "    ");
  show(text);
}

void RunView::on_output(std::string_view lines) {
  constexpr std::size_t searched = 1 << 14;
  if (const auto count = last_step_count(lines.substr(lines.size() - std::min(lines.size(), searched))))
    pace_.add(*count, monotonic_seconds());
  if (quiet_) return;
  if (status_shown_) next_progress_ = 0;
  clear_status();
  constexpr std::size_t most_unshown = 4 << 20;
  if (unshown_.size() > most_unshown) show("", has_skipped_ ? 0 : 0.2);
  if (unshown_.size() <= most_unshown) {
    has_skipped_ = false;
    show(lines);
  } else if (!std::exchange(has_skipped_, true)) {
    show("[output is not being read, so some is left out here; the log has all of it]\n");
  }
}

std::string RunView::status_line(double seconds, const std::vector<Series>& series) const {
  std::string status = fmt::format("[{}{}]", format_duration(static_cast<int>(seconds)),
                                   limit_ ? " of " + format_duration(*limit_) : "");
  if (const auto& count = pace_.latest()) status += fmt::format("  step {}/{}", count->done, count->total);
  if (const auto left = pace_.seconds_left(monotonic_seconds())) {
    status += fmt::format(", ETA {}{}", format_duration(std::ceil(*left)),
                          limit_ && seconds + *left > *limit_ ? " (past the limit)" : "");
  }
  for (const auto& each : series) {
    if (each.latest())
      status += fmt::format("  {} {}", each.metric().name, measurement_text({"", each.latest(), each.metric().unit}));
  }
  return status;
}

void RunView::on_progress(double seconds, const std::vector<Series>& series) {
  show("");
  if (!console_.is_terminal || seconds < next_progress_ || !unshown_.empty()) return;
  next_progress_ = seconds + 0.5;
  clear_status();
  status_shown_ = true;
  show(excerpt(status_line(seconds, series), terminal_width(console_.fd) - 4));
}

void RunView::on_result(const Result& result, double seconds, const Strings& last_lines) {
  clear_status();
  std::string text = result_text(result, console_.colour, seconds);
  if (!last_lines.empty()) text += "  Last lines:\n";
  for (const auto& line : last_lines) text += fmt::format("    {}\n", excerpt(line, 300));
  if (result.verdict == Verdict::fail && result.dir)
    text += fmt::format("  The whole log: {}\n", short_path(RunFolder(*result.dir).log()));
  show_all(text + "\n");
}

void RunView::show(std::string_view text, double patience) {
  unshown_ += text;
  std::string_view rest = unshown_;
  // A pipe that polls as writable takes PIPE_BUF bytes without blocking.
  for (pollfd reader{console_.fd, POLLOUT, 0};
       !rest.empty() && poll(&reader, 1, static_cast<int>(1000 * patience)) > 0;) {
    const std::string_view piece = rest.substr(0, PIPE_BUF);
    console_.write(piece);
    rest.remove_prefix(piece.size());
  }
  unshown_.erase(0, unshown_.size() - rest.size());
}

void RunView::show_all(std::string_view text) {
  show(text, 0.5);
  while (!unshown_.empty() && interruptions_.count() == 0) show("", 0.5);
}

void RunView::clear_status() {
  if (std::exchange(status_shown_, false)) show("\r\x1b[K");
}

}  // namespace shunter
