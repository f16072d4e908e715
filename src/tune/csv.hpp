#pragma once

#include "base/text.hpp"

namespace shunter {

/// Reads the rows under a header. Cells are divided by commas, semicolons or tabs, whichever the header uses, and may
/// be quoted. Empty rows and those that start with # are passed over.
class CsvReader {
 public:
  /// The header is the first of the first few lines that has a column of this name.
  CsvReader(std::string_view text, std::string_view key_column);

  [[nodiscard]] bool has_header() const { return !header_.empty(); }

  /// Names in small letters. The header's may differ in letter case, blanks and a leading #.
  [[nodiscard]] const Strings& header() const { return header_; }
  [[nodiscard]] bool has(std::string_view column) const;

  /// Moves to the next row; false at the end.
  bool next();

  [[nodiscard]] int line() const { return line_; }
  [[nodiscard]] bool is_whole() const { return cells_.size() == header_.size(); }

  /// True for a last row with no line end.
  [[nodiscard]] bool is_unended() const { return is_unended_; }

  /// Empty if the column or the cell is absent.
  [[nodiscard]] std::string_view operator[](std::string_view column) const;

  /// The same, but "12.5" for "12,5" between semicolons. Elsewhere a comma might divide thousands, and stays.
  std::string with_decimal_point(std::string_view column);

  /// Whether the numbers that were read so had both marks. One of the two then divides thousands.
  [[nodiscard]] bool mixes_decimal_marks() const { return has_read_comma_ && has_read_point_; }

 private:
  std::string_view take_line();
  void split_cells(std::string_view line);

  std::string_view rest_;
  Strings header_;
  std::vector<std::string_view> cells_;
  char separator_ = ',';
  int line_ = 0;
  bool is_unended_ = false;
  bool has_read_comma_ = false;
  bool has_read_point_ = false;
};

}  // namespace shunter
