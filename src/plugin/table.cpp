#include "plugin/table.hpp"

#include <cstdio>

#include "plugin/scan.hpp"

namespace shunter {
namespace {

constexpr std::size_t least_fields = 8;
constexpr std::size_t most_fields = 10;
constexpr int most_channels = 127;  // NCCL keeps them in a signed byte
constexpr int most_int = std::numeric_limits<int>::max();
constexpr const char* rule_form =
    "a rule is collective,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks[,numPipeOps[,regBuff]]";

bool refuse(TableFault& fault, const char* message, const char* hint) {
  std::snprintf(fault.message.data(), fault.message.size(), "%s", message);
  std::snprintf(fault.hint.data(), fault.hint.size(), "%s", hint);
  return false;
}

/// `form` has one %s for the field's name and one for its text.
bool refuse_field(TableFault& fault, const char* form, const char* name, std::string_view text, const char* hint) {
  std::array<char, 41> shown{};
  for (std::size_t i = 0; i < std::min(text.size(), shown.size() - 1); ++i)
    shown[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
  refuse(fault, "", hint);
  std::snprintf(fault.message.data(), fault.message.size(), text.empty() ? "%s is empty%s" : form, name, shown.data());
  return false;
}

/// Single-letter edits between a word and a name of under 32 letters.
std::size_t edits_between(std::string_view word, std::string_view name) {
  std::array<std::size_t, 32> row{};
  for (std::size_t j = 0; j <= name.size(); ++j) row[j] = j;
  for (const char c : word) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= name.size(); ++j) {
      const std::size_t replaced = diagonal + (small_letter(c) == name[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row[name.size()];
}

template <class Names>
bool read_name(std::string_view text, const char* field, const Names& names, int& index, TableFault& fault) {
  index = index_of_name(text, names);
  if (index >= 0) return true;
  refuse_field(fault, "unknown %s '%s'", field, text, "");
  const char* nearest = nullptr;
  std::size_t fewest = text.size() > 32 ? 0 : std::min<std::size_t>(text.size() / 2, 3) + 1;
  for (const char* name : names) {
    if (const std::size_t edits = fewest == 0 ? 0 : edits_between(text, name); edits < fewest) {
      fewest = edits;
      nearest = name;
    }
  }
  auto& hint = fault.hint;
  if (nearest != nullptr) {
    std::snprintf(hint.data(), hint.size(), "did you mean '%s'?", nearest);
    return false;
  }
  int used = 0;
  for (const char* name : names)
    used += std::snprintf(&hint[used], hint.size() - used, "%s %s", used == 0 ? "choose one of" : ",", name);
  return false;
}

/// Removes the leading digits. None if there are none, or too many.
std::optional<std::uint64_t> take_number(std::string_view& text) {
  std::uint64_t value = 0;
  const std::size_t before = text.size();
  for (; !text.empty() && text.front() >= '0' && text.front() <= '9'; text.remove_prefix(1)) {
    if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, text.front() - '0', &value))
      return std::nullopt;
  }
  return text.size() < before ? std::optional(value) : std::nullopt;
}

bool read_size(std::string_view text, const char* field, std::uint64_t unlimited, std::uint64_t& size,
               TableFault& fault) {
  const bool is_open = text == "*" || (text == "-1" && unlimited == largest_size);
  const auto parsed = is_open ? unlimited : parse_size(text);
  if (parsed) size = *parsed;
  return parsed || refuse_field(fault, "%s '%s' is not a size", field, text,
                                "write whole bytes below 2^64, such as 4096, 64K, 16M or 2G, or * for no limit");
}

bool read_count(std::string_view text, const char* field, int least, int most, int& count, TableFault& fault) {
  std::string_view rest = text;
  const auto number = take_number(rest);
  const bool is_number = number && rest.empty() && *number >= std::uint64_t(least) && *number <= std::uint64_t(most);
  count = is_number ? static_cast<int>(*number) : -1;
  if (is_number || text == "*" || text == "-1") return true;
  std::array<char, 100> hint{};
  std::snprintf(hint.data(), hint.size(), "write a whole number from %d to %d, or -1 or * for any", least, most);
  return refuse_field(fault, "%s cannot be '%s'", field, text, hint.data());
}

bool read_rule(std::string_view line, TunerRule& rule, TableFault& fault) {
  if (line.find('\0') != std::string_view::npos)
    return refuse(fault, "the line is not text", "save the table as UTF-8");
  const auto count = static_cast<std::size_t>(std::count(line.begin(), line.end(), ',')) + 1;
  if (count == 1 && line.find_first_of(";\t") != std::string_view::npos)
    return refuse(fault, "the fields are divided by semicolons or tabs", "save the table with commas between them");
  if (count < least_fields || count > most_fields) {
    std::array<char, 100> message{};
    std::snprintf(message.data(), message.size(), "the line has %zu comma-separated field%s, and a rule has 8 to 10",
                  count, count == 1 ? "" : "s");
    return refuse(fault, message.data(), rule_form);
  }
  std::array<std::string_view, most_fields> fields;
  for (std::size_t i = 0; i < most_fields; ++i) fields[i] = i < count ? without_blanks(take_until(line, ',')) : "*";
  if (same_letters(fields[0], "collective") || same_letters(fields[0], "collective_type"))
    return refuse(fault, "the line is a header, not a rule", "put # in front of it");
  const bool is_read = read_name(fields[0], "collective", nccl::collective_names, rule.collective, fault) &&
                       read_size(fields[1], "min_bytes", 0, rule.min_bytes, fault) &&
                       read_size(fields[2], "max_bytes", largest_size, rule.max_bytes, fault) &&
                       read_name(fields[3], "algorithm", nccl::algorithm_names, rule.algorithm, fault) &&
                       read_name(fields[4], "protocol", nccl::protocol_names, rule.protocol, fault) &&
                       read_count(fields[5], "channels", 0, most_channels, rule.channels, fault) &&
                       read_count(fields[6], "nNodes", 1, most_int, rule.nodes, fault) &&
                       read_count(fields[7], "nRanks", 1, most_int, rule.ranks, fault) &&
                       read_count(fields[8], "numPipeOps", 0, most_int, rule.pipe_ops, fault) &&
                       read_count(fields[9], "regBuff", 0, 1, rule.reg_buff, fault);
  rule.channels = std::max(rule.channels, 0);
  return is_read;
}

bool begins_with(std::string_view text, std::string_view start) {
  return text.size() >= start.size() && std::string_view(text.data(), start.size()) == start;
}

/// A line ends in LF, CR or both.
std::string_view take_line(std::string_view& text) {
  const std::string_view line(text.data(), std::min(text.find_first_of("\r\n"), text.size()));
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(begins_with(text, "\r\n") ? 2 : 1);
  return line;
}

}  // namespace

std::optional<std::uint64_t> parse_size(std::string_view text) {
  const auto number = take_number(text);
  if (!number || text.empty()) return number;
  const int unit = index_of_name(text, std::array{"k", "m", "g", "kib", "mib", "gib"});
  const int shift = 10 * (unit % 3 + 1);
  return unit >= 0 && *number <= largest_size >> shift ? std::optional(*number << shift) : std::nullopt;
}

TableReader::TableReader(std::string_view text) : rest_(text) {
  if (begins_with(rest_, "\xEF\xBB\xBF")) rest_.remove_prefix(3);
}

TableReader::Found TableReader::next(TunerRule& rule, TableFault& fault) {
  if (line_ == 0 && (begins_with(rest_, "\xFF\xFE") || begins_with(rest_, "\xFE\xFF"))) {
    rest_ = {};
    fault.line = 1;
    refuse(fault, "the file is in UTF-16", "save it as UTF-8");
    return Found::fault;
  }
  while (!rest_.empty()) {
    std::string_view line = take_line(rest_);
    rule.line = fault.line = ++line_;
    line = without_blanks(take_until(line, '#'));
    if (!line.empty()) return read_rule(line, rule, fault) ? Found::rule : Found::fault;
  }
  return Found::end;
}

}  // namespace shunter
