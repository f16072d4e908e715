#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "tune/layouts.hpp"

namespace shunter {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::array<std::string_view, 7> operations{"sum", "prod", "max", "min", "avg", "mulsum", "none"};

std::optional<double> finite_number(std::string_view word) {
  if (word.ends_with('*')) word.remove_suffix(1);  // rccl-tests marks large errors
  const auto number = parse_double(word);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// 0 for a word that is not a type.
std::uint64_t bytes_of_type(std::string_view word) {
  static const std::map<std::string_view, std::uint64_t> sizes{
      {"char", 1},    {"int8", 1},  {"uint8", 1},    {"f8e", 1},    {"fp8", 1},
      {"bfloat8", 1}, {"half", 2},  {"bfloat16", 2}, {"int", 4},    {"int32", 4},
      {"uint32", 4},  {"float", 4}, {"int64", 8},    {"uint64", 8}, {"double", 8}};
  std::uint64_t bytes = 0;
  for (const auto& [name, size] : sizes) bytes = word.starts_with(name) ? size : bytes;  // the longest comes last
  return bytes;
}

/// Without colour codes and mpirun's tags, which can land in the middle of a row.
std::string without_markup(std::string_view line) {
  std::string text(line);
  for (const std::string_view tag : {"]<stdout>:", "]<stderr>:"}) {
    for (std::size_t end = text.find(tag); end != std::string::npos; end = text.find(tag, end)) {
      const std::size_t open = text.rfind('[', end);
      const std::size_t start = open == std::string::npos ? end : open;
      text.replace(start, end + tag.size() - start, end + tag.size() - start, ' ');
    }
  }
  for (std::size_t start = text.find("\x1b["); start != std::string::npos; start = text.find("\x1b[", start)) {
    const std::size_t length = std::min(text.find_first_not_of("0123456789;", start + 2), text.size() - 1) + 1 - start;
    text.replace(start, length, length, ' ');
  }
  return text;
}

std::string_view word_after(const Words& line, std::string_view key, std::size_t distance = 1) {
  const auto index = static_cast<std::size_t>(std::find(line.begin(), line.end(), key) - line.begin());
  return index + distance < line.size() ? line[index + distance] : "";
}

bool is_check(std::string_view column) { return column == "#wrong" || column == "error"; }

/// What the columns give away of a test that is not named.
struct Clues {
  bool reduces = false;
  bool has_root = false;
  bool counts_per_rank = false;
  bool is_checked = false;
  bool is_in_place_unchecked = false;
};

/// The collective, and another that would print the same.
std::pair<std::string, std::string> collective_of(const Clues& clues) {
  if (clues.has_root) return {clues.reduces ? "reduce" : clues.counts_per_rank ? "gather" : "broadcast", ""};
  if (clues.reduces && clues.counts_per_rank) return {"reducescatter", ""};
  if (!clues.reduces && !clues.counts_per_rank) return {"sendrecv", ""};
  const std::string untuned = clues.reduces ? "sendrecv" : "alltoall";
  if (clues.is_checked && clues.is_in_place_unchecked) return {untuned, ""};
  return {clues.reduces ? "allreduce" : "allgather", clues.is_checked ? "" : untuned};
}

class TextReader {
 public:
  TextReader(const std::string& path, const std::string& collective, SweepFile& file)
      : path_(path), given_collective_(collective), file_(file) {}

  void read_line(std::string_view raw) {
    constexpr std::size_t longest_of_interest = 4096;
    ++line_;
    const std::string line = without_markup(raw.substr(0, longest_of_interest));
    const Words all = words(line);
    if (!open_.columns.empty() && (start_row(all) || continue_row(all))) return;
    if (const auto mark = line.find('#');
        mark != std::string::npos && read_comment(words(std::string_view(line).substr(mark + 1))))
      return;
    if (contains(line, "NCCL_ALGO set by environment to ")) open_.test.algorithms = word_after(all, "NCCL_ALGO", 5);
    if (contains(line, "NCCL_PROTO set by environment to ")) open_.test.protocols = word_after(all, "NCCL_PROTO", 5);
    for (const auto word : all) {
      if (contains(word, "_perf")) mentioned_ = collective_in(word);
    }
  }

  void finish(bool is_complete) {
    drop_broken_row();
    if (!open_.test.place.empty()) {
      if (!is_complete && open_.test.fault.empty()) open_.test.fault = cut_off;
      set_shape(open_.test.rows, open_.devices, 1);
      const std::string collective = open_.test.fault.empty() ? name_collective() : "";
      for (auto& row : open_.test.rows) row.collective = collective;
      file_.tests.push_back(std::move(open_.test));
      mentioned_.clear();
    }
    open_ = {};
  }

  [[nodiscard]] std::size_t rows() const { return rows_ + file_.tests.size(); }
  [[nodiscard]] std::string place() const { return fmt::format("{}:{}", path_, line_); }

 private:
  struct OpenTest {
    SweepTest test{};
    std::string program;
    std::vector<SweepDevice> devices;
    std::set<std::string> hosts;
    Strings columns;
    std::size_t needed = 0;  ///< the columns up to the last check
    Clues clues;
    bool has_options = false;
  };

  void begin(bool ends_the_last) {
    if (ends_the_last) finish(false);
    if (open_.test.place.empty()) open_.test.place = place();
  }

  bool read_comment(const Words& line) {
    const auto starts = [&](std::initializer_list<std::string_view> start) {
      return line.size() >= start.size() && std::equal(start.begin(), start.end(), line.begin());
    };
    if (starts({"Collective", "test", "starting:"})) {
      begin(!open_.test.place.empty());
      open_.program = word_after(line, "starting:");
    } else if (starts({"nThread"})) {
      begin(open_.has_options || !open_.columns.empty());
      open_.has_options = true;
      if (parse_int(word_after(line, "agg", 2)).value_or(1) > 1) open_.test.unfit = is_aggregated;
    } else if (starts({"Rank"}) && !word_after(line, "on").empty()) {
      begin(!open_.columns.empty());
      ++rows_;
      open_.hosts.emplace(word_after(line, "on"));
      open_.devices.push_back({std::string(word_after(line, "Group")), std::string(word_after(line, "on")),
                               std::string(word_after(line, "Pid")),
                               fmt::format("{}{}", word_after(line, "device"), word_after(line, "device", 2))});
    } else if (starts({"size", "count", "type"})) {
      begin(!open_.columns.empty());
      read_header(line);
    } else if (starts({"(B)"}) && word_after(line, "(us)").empty()) {
      open_.test.fault = "its times are not in microseconds";
    } else if (starts({"Out", "of", "bounds"}) || starts({"Avg", "bus", "bandwidth"})) {
      if (starts({"Out"}) && parse_int(word_after(line, ":")).value_or(0) != 0) open_.test.fault = has_wrong_results;
      finish(true);
    } else {
      return starts({"Collective", "test", "concluded:"});
    }
    return true;
  }

  void read_header(const Words& line) {
    open_.columns.assign(line.begin(), line.end());
    for (std::size_t i = 0; i < line.size(); ++i) {
      if (line[i] == "cputime") open_.test.unfit = has_cpu_times;
      if (is_check(line[i]) || line[i] == "busbw") open_.needed = i + 1;
    }
  }

  bool start_row(const Words& line) {
    for (std::size_t i = 0; i + 2 < line.size(); ++i) {
      const std::string_view size = line[i].substr(line[i].rfind(':') + 1);
      if (!parse_uint64(size) || !parse_uint64(line[i + 1]) || bytes_of_type(line[i + 2]) == 0) continue;
      drop_broken_row();
      cells_ = {std::string(size), std::string(line[i + 1])};
      row_line_ = line_;
      row_has_comma_ = false;
      take_cells(line, i + 2);
      return true;
    }
    return false;
  }

  /// Rows are printed in pieces, and other output can come between them. Each later piece starts with three numbers.
  bool continue_row(const Words& line) {
    if (cells_.empty()) return false;
    constexpr std::size_t longest_prefix = 4;
    for (std::size_t i = 0; i + 3 < line.size() && i <= longest_prefix; ++i) {
      if (!finite_number(line[i]) || !contains(line[i + 1], ".") || !finite_number(line[i + 1]) ||
          !finite_number(line[i + 2]))
        continue;
      take_cells(line, i);
      return true;
    }
    return false;
  }

  /// A word without the start of a debug line, "host:pid:tid" or "[time]", that was printed right behind it.
  [[nodiscard]] std::string_view unglued(std::string_view word, std::string_view column) const {
    word = word.substr(0, word.find_first_of(":["));
    for (std::size_t i = 0; i < word.size() && word.size() < 300; ++i) {
      if (open_.hosts.contains(std::string(word.substr(i)))) return word.substr(0, i);
    }
    if (column == "type") return word;
    for (const auto operation : operations) {
      if (word.starts_with(operation)) return operation;
    }
    if (word.starts_with("N/A")) return "N/A";
    while (!word.empty() && !finite_number(word)) word.remove_suffix(1);
    return word;
  }

  void take_cells(const Words& line, std::size_t next) {
    while (next < line.size() && cells_.size() < open_.needed) {
      const std::string& column = open_.columns[cells_.size()];
      const std::string_view word = line[next];
      if (column == "redop" && finite_number(word)) {  // old tests leave it blank
        cells_.emplace_back("none");
        continue;
      }
      const bool is_name = column == "type" || column == "redop";
      if (is_name ? word.find_first_of(":[") == std::string_view::npos
                  : finite_number(word) || (word == "N/A" && is_check(column))) {
        cells_.emplace_back(word);
        ++next;
        continue;
      }
      row_has_comma_ = parse_double(replace_all(word, ",", ".")) && contains(word, ",");
      const bool ends_piece = is_name || column == "root" || is_check(column) || column == "i_cv%";
      if (const auto rest = unglued(word, column); ends_piece && !rest.empty()) cells_.emplace_back(rest);
      next = line.size();
    }
    if (cells_.size() >= open_.needed) add_row({line.begin() + static_cast<long>(next), line.end()});
  }

  void add_row(const Words& rest) {
    SweepRow row{"", *parse_uint64(cells_[0])};
    std::vector<double> times;
    Clues& clues = open_.clues;
    for (std::size_t i = 2; i < cells_.size(); ++i) {
      const std::string& column = open_.columns[i];
      const std::string& cell = cells_[i];
      if (column == "time" || column == "cputime") times.push_back(finite_number(cell).value_or(-1));
      if (column == "type") row.data = cell;
      if (column == "type") clues.counts_per_rank |= row.bytes > *parse_uint64(cells_[1]) * bytes_of_type(cell);
      if (column == "redop" && cell != "none") {
        clues.reduces = true;
        row.data.append(" ").append(cell);
      }
      if (column == "root" && cell != "-1") clues.has_root = true;
      if (is_check(column) && times.size() == 1 && cell != "N/A") clues.is_checked = true;
      if (is_check(column) && times.size() == 2 && cell == "N/A") clues.is_in_place_unchecked = true;
      if (column == "#wrong" && finite_number(cell).value_or(0) > 0) open_.test.fault = has_wrong_results;
    }
    if (times.empty() || std::ranges::min(times) < 0) return drop_broken_row();
    cells_.clear();
    row.time_us = times[0];
    if (times.size() > 1) row.in_place_us = times[1];
    if (is_among("algo", open_.columns)) {
      const auto name = std::find_if(rest.begin(), rest.end(), [](auto word) { return !is_digit(word[0]); });
      if (rest.end() - name >= 3 && name[0] != "N/A" && name[1] != "N/A" && !contains(name[0], ":")) {
        row.algorithm = lower(name[0]);
        row.protocol = lower(name[1]);
      }
    }
    open_.test.rows.push_back(std::move(row));
    ++rows_;
  }

  void drop_broken_row() {
    constexpr std::size_t most_warnings = 20;
    if (!cells_.empty() && file_.warnings.size() < most_warnings)
      file_.warnings.push_back(fmt::format("{}:{}: this row {}, and is left out", path_, row_line_,
                                           row_has_comma_ ? "has a decimal comma" : "is incomplete"));
    cells_.clear();
  }

  std::string name_collective() {
    if (std::string named = collective_in(open_.program); !named.empty()) return named;
    if (!given_collective_.empty()) return given_collective_;
    const auto [likely, other] = collective_of(open_.clues);
    const bool is_lookalike =
        (likely == "gather" && mentioned_ == "scatter") || (likely == "allgather" && mentioned_ == "hypercube");
    if (is_lookalike || (!other.empty() && mentioned_ == other)) return mentioned_;
    if (!other.empty() && mentioned_ != likely) {
      file_.warnings.push_back(
          fmt::format("{}: the test is not named, and is read as {}; if it is {}, pass --collective {}",
                      open_.test.place, likely, other, other));
    }
    return likely;
  }

  const std::string& path_;
  const std::string& given_collective_;
  SweepFile& file_;
  OpenTest open_;
  Strings cells_;          ///< of a row that is not yet whole
  std::string mentioned_;  ///< the test in a command line that the log shows
  std::size_t rows_ = 0;
  int line_ = 0;
  int row_line_ = 0;
  bool row_has_comma_ = false;
};

}  // namespace

Expected<void> read_text_layout(std::string_view text, const std::string& path, const std::string& collective,
                                SweepFile& file) {
  TextReader reader(path, collective, file);
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    reader.read_line(line);
    if (reader.rows() > most_sweep_rows) return too_many_rows(reader.place());
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  reader.finish(false);
  return {};
}

}  // namespace shunter
