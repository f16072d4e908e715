#include "tune/csv.hpp"

#include <algorithm>

namespace shunter {
namespace {

constexpr std::size_t longest_header = 4096;

std::string column_name(std::string_view cell) {
  return replace_all(lower(trim(cell.substr(cell.starts_with('#') ? 1 : 0))), " ", "_");
}

}  // namespace

CsvReader::CsvReader(std::string_view text, std::string_view key_column) : rest_(text) {
  constexpr int most_title_lines = 20;
  while (!rest_.empty() && line_ < most_title_lines) {
    const std::string_view line = take_line().substr(0, longest_header);
    const auto first_separator = line.find_first_of(",;\t");
    if (first_separator == std::string_view::npos) continue;
    separator_ = contains(line, ",") ? ',' : line[first_separator];
    split_cells(line);
    header_.resize(cells_.size());
    std::transform(cells_.begin(), cells_.end(), header_.begin(), column_name);
    while (!header_.empty() && header_.back().empty()) header_.pop_back();
    if (has(key_column)) return;
    header_.clear();
  }
  rest_ = {};
}

bool CsvReader::has(std::string_view column) const { return is_among(column, header_); }

bool CsvReader::next() {
  while (!rest_.empty()) {
    const std::string_view line = take_line();
    if (trim(line).starts_with('#')) continue;
    split_cells(line);
    while (cells_.size() > header_.size() && cells_.back().empty()) cells_.pop_back();
    const bool is_header_again = std::equal(cells_.begin(), cells_.end(), header_.begin(), header_.end(),
                                            [](auto cell, const auto& name) { return column_name(cell) == name; });
    if (!is_header_again && std::any_of(cells_.begin(), cells_.end(), [](auto cell) { return !cell.empty(); }))
      return true;
  }
  return false;
}

std::string_view CsvReader::operator[](std::string_view column) const {
  const auto index = static_cast<std::size_t>(std::find(header_.begin(), header_.end(), column) - header_.begin());
  return index < std::min(header_.size(), cells_.size()) ? cells_[index] : "";
}

std::string CsvReader::with_decimal_point(std::string_view column) {
  const std::string_view cell = (*this)[column];
  std::string pointed = replace_all(cell, ",", ".");
  if (separator_ != ';' || !parse_double(pointed)) return std::string(cell);
  has_read_comma_ = has_read_comma_ || contains(cell, ",");
  has_read_point_ = has_read_point_ || contains(cell, ".");
  return pointed;
}

std::string_view CsvReader::take_line() {
  const std::string_view line = rest_.substr(0, rest_.find('\n'));
  is_unended_ = line.size() == rest_.size();
  rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
  ++line_;
  return line;
}

void CsvReader::split_cells(std::string_view line) {
  cells_.clear();
  bool is_quoted = false;
  for (std::size_t start = 0, i = 0; i <= line.size(); ++i) {
    if (i < line.size() && line[i] == '"') is_quoted = !is_quoted;
    if (i < line.size() && (is_quoted || line[i] != separator_)) continue;
    std::string_view cell = trim(line.substr(start, i - start));
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') cell = trim(cell.substr(1, cell.size() - 2));
    // One cell more than any header has is enough to tell that the row is wrong.
    if (cells_.size() <= longest_header || (!cell.empty() && cells_.back().empty())) cells_.push_back(cell);
    start = i + 1;
  }
}

}  // namespace shunter
