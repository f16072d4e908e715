#include "judge/judge.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/files.hpp"
#include "judge/log_line.hpp"

namespace shunter {
namespace {

// A longer line is scanned in windows that overlap, so only a match longer than the overlap can be missed.
constexpr std::size_t longest_line = 1 << 20;
constexpr std::size_t overlap = 1 << 14;
constexpr auto npos = std::string_view::npos;

bool is_ascii(std::string_view text) {
  std::uint64_t bits = 0;
  for (; text.size() >= sizeof bits; text.remove_prefix(sizeof bits)) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data(), sizeof word);
    bits |= word;
  }
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return (bits & 0x8080808080808080) == 0;
}

/// A byte-order mark and then plain characters; the mark alone could be any binary junk.
bool is_utf16_text(std::string_view bytes) {
  constexpr std::size_t characters = 6;
  if (!starts_as_utf16(bytes) || bytes.size() < 2 + 2 * characters) return false;
  const std::size_t high = bytes.front() == '\xFF' ? 1 : 0;
  for (std::size_t i = 2; i < 2 + 2 * characters; i += 2) {
    if (bytes[i + high] != '\0' || bytes[i + 1 - high] < '\t') return false;
  }
  return true;
}

/// A pattern such as "loss: ([0-9.]+)" would pass over "loss: nan" in silence. Returns a nan or inf that
/// follows ':' or '=' and stands where the pattern would have taken a number.
std::string_view hidden_non_number(const Pattern& pattern, std::string_view line) {
  constexpr std::size_t longest_checked = 4096;
  if (line.size() > longest_checked) return {};
  for (std::size_t sign = 0; sign < line.size(); ++sign) {
    if (line[sign] != ':' && line[sign] != '=') continue;
    const auto at = line.find_first_not_of(" \t", sign + 1);
    if (at == npos || is_digit(line[at])) continue;
    const std::string_view word = line.substr(at, line.find_first_of(" \t,;|)]}", at) - at);
    if (std::isfinite(parse_double(word).value_or(0))) continue;
    for (const auto* number : {"1", "1.0", "1.0E+00", "1.0e+00"}) {
      const std::string mended = fmt::format("{}{}{}", line.substr(0, at), number, line.substr(at + word.size()));
      if (const auto match = pattern.find(mended, 0); match && match->value.data() == mended.data() + at) return word;
    }
  }
  return {};
}

}  // namespace

Judge::Judge(const Criteria& criteria, Diagnosis* diagnosis) : diagnosis_(diagnosis) {
  for (const auto& pattern : criteria.expect) expected_.push_back({pattern});
  for (const auto& pattern : criteria.forbid) forbidden_.push_back({pattern});
  for (const auto& metric : criteria.metrics) series_.emplace_back(metric);
}

void Judge::begin_log(std::string name) {
  end_log();
  log_ = std::move(name);
}

void Judge::end_log() {
  if (!pending_.empty()) take_line(pending_);
  pending_.clear();
  line_ = 1;
  after_carriage_return_ = false;
}

void Judge::feed(std::string_view bytes) {
  // A progress bar ends its lines with CR alone, so either character ends one.
  std::size_t next_return = bytes.find('\r');
  std::size_t next_feed = bytes.find('\n');
  std::size_t start = 0;
  for (std::size_t end = std::min(next_return, next_feed); end != npos; end = std::min(next_return, next_feed)) {
    std::string_view line = bytes.substr(start, end - start);
    if (!pending_.empty()) line = pending_.append(line);
    const bool is_feed = end == next_feed;
    if (!line.empty() || (is_feed && !after_carriage_return_)) take_line(line);
    pending_.clear();
    after_carriage_return_ = !is_feed;
    start = end + 1;
    line_ += is_feed ? 1 : 0;
    (is_feed ? next_feed : next_return) = bytes.find(is_feed ? '\n' : '\r', start);
  }
  pending_ += bytes.substr(start);
  if (pending_.size() > longest_line) take_window();
}

void Judge::take_line(std::string_view line) {
  // A crash or a network file system pads a log with NULs.
  while (line.starts_with('\0')) line.remove_prefix(1);
  while (line.ends_with('\0')) line.remove_suffix(1);
  std::string plain;
  if (line.find('\x1b') != npos) line = plain = without_colour(line);
  if (diagnosis_ != nullptr) diagnosis_->take(line, log_, line_);
  if (!continues_line_) line = without_prefixes(line_ == 1 ? without_bom(line) : line);
  scan(line, npos);
  continues_line_ = false;
}

void Judge::take_window() {
  const std::string plain = without_colour(pending_);
  const std::string_view text = continues_line_ ? plain : without_prefixes(plain);
  if (text.size() <= 2 * overlap) {
    pending_ = text;
    return;
  }
  // Cut after a blank where there is one, so that no number is read a second time from its middle.
  const std::size_t blank = text.substr(text.size() - 2 * overlap, overlap).rfind(' ');
  const std::size_t cut = text.size() - 2 * overlap + (blank == npos ? overlap : blank + 1);
  scan(text, cut);
  pending_ = text.substr(cut - 1);  // one character more, so that ^ and \b see that the line began earlier
  continues_line_ = true;
}

void Judge::scan(std::string_view text, std::size_t begin_before) {
  // Binary bytes would stop '.' from matching. They are looked for only in lines that may match.
  std::string repaired;
  bool checked = false;
  const auto find = [&](const Pattern& pattern, std::size_t from) -> std::optional<Pattern::Match> {
    if (from > text.size()) return std::nullopt;
    if (!std::exchange(checked, true) && !is_ascii(text)) text = repaired = valid_utf8(text);
    const auto match = pattern.find(text, from);
    return match && match->begin < begin_before ? match : std::nullopt;
  };
  const std::size_t start = continues_line_ ? 1 : 0;
  for (auto* sightings : {&expected_, &forbidden_}) {
    for (auto& sighting : *sightings) {
      const auto match =
          !sighting.seen && sighting.pattern.may_match(text) ? find(sighting.pattern, start) : std::nullopt;
      if (!match) continue;
      constexpr std::size_t lead = 40;
      sighting.seen = true;
      sighting.where = fmt::format("{}:{}: {}", log_, line_,
                                   excerpt(trim(text.substr(match->begin > lead ? match->begin - lead : 0)), 120));
    }
  }
  for (auto& series : series_) {
    const Pattern& pattern = series.metric().pattern;
    if (!pattern.may_match(text)) continue;
    bool matched = false;
    for (auto match = find(pattern, start); match; match = find(pattern, std::max(match->end, match->begin + 1))) {
      series.add(match->value, log_, line_);
      matched = true;
    }
    if (const auto word = matched ? "" : hidden_non_number(pattern, text); !word.empty()) series.add(word, log_, line_);
  }
}

Expected<void> Judge::read_log(const std::string& path) {
  constexpr std::size_t chunk = 1 << 17;
  const bool is_stdin = path == "-";
  SHUNTER_TRY(const Fd file, is_stdin ? Fd(dup(STDIN_FILENO)) : open_to_read(path));
  begin_log(is_stdin ? "stdin" : path);
  std::string buffer(chunk, '\0');
  for (bool first = true;; first = false) {
    const long got = read(file.get(), buffer.data(), buffer.size());
    if (got == 0) return {};
    if (got < 0) return fail_errno(fmt::format("cannot read {}", log_));
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(got));
    // No pattern could match in these, so a forbidden line would go unseen.
    if (first && is_utf16_text(bytes)) {
      return fail("the log is in UTF-16", "convert it: iconv -f utf-16 -t utf-8", log_);
    }
    if (first && bytes.starts_with("\x1f\x8b\x08"))
      return fail("the log is compressed", "pipe it in: zcat LOG | shunter judge JOB -", log_);
    feed(bytes);
  }
}

Result Judge::finish(std::string name, int exit_code, Strings failures) {
  end_log();
  Result result{std::move(name), Verdict::fail, std::move(failures), exit_code};
  if (exit_code != 0 && result.reasons.empty())
    result.reasons.push_back(fmt::format("the exit status is {}, not 0", exit_code));
  for (const auto& sighting : forbidden_) {
    if (sighting.seen)
      result.reasons.push_back(
          fmt::format("forbidden pattern '{}' matches {}", sighting.pattern.source(), sighting.where));
  }
  for (const auto& sighting : expected_) {
    if (!sighting.seen)
      result.reasons.push_back(fmt::format("expected pattern '{}' matches no line", sighting.pattern.source()));
  }
  ran_well_ = result.reasons.empty();
  for (auto& series : series_) {
    result.metrics.push_back(series.judge(result.reasons));
    ran_well_ = ran_well_ && result.metrics.back().value;
  }
  if (result.reasons.empty()) result.verdict = Verdict::pass;
  return result;
}

}  // namespace shunter
