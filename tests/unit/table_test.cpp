#include "base/table.hpp"

#include <gtest/gtest.h>

namespace shunter {
namespace {

std::string letters(std::size_t count, char letter = 'x') { return std::string(count, letter); }

TEST(Wrapped, CountsColumnsAndNotBytes) {
  const std::string line = "\xC3\xA9" + letters(74) + " abc";
  EXPECT_EQ(wrapped(line + " d", "\x1b[1m>\x1b[0m", "  "), "\x1b[1m>\x1b[0m" + line + "\n  d\n");
}

TEST(Wrapped, KeepsAQuotedCommandWhole) {
  EXPECT_EQ(wrapped(letters(70) + " 'shunter wait RUN', then"), letters(70) + "\n'shunter wait RUN', then\n");
  EXPECT_EQ(wrapped(letters(70) + " 'tis no quotation"), letters(70) + " 'tis no\nquotation\n");
}

TEST(Wrapped, MovesALongPathLeftAndNeverCutsIt) {
  EXPECT_EQ(wrapped(letters(76), "  note: ", "        "), "  note:\n    " + letters(76) + "\n");
  EXPECT_EQ(wrapped(letters(90) + " b", "note: ", "  "), "note: " + letters(90) + "\n  b\n");
}

TEST(Table, WrapsItsWidestCell) {
  EXPECT_EQ(format_table({{"a", letters(40) + " " + letters(40), "z"}, {"b", "c", "d"}}),
            "a  " + letters(40) + letters(36, ' ') + "z\n   " + letters(40) + "\nb  c" + letters(75, ' ') + "d\n");
}

TEST(Table, PutsWordsThatCannotShareALineOnTheirOwn) {
  EXPECT_EQ(format_table({{letters(60), letters(60, 'y')}}),
            letters(60) + "\n" + letters(20, ' ') + letters(60, 'y') + "\n");
}

}  // namespace
}  // namespace shunter
