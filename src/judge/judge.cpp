#include "judge/judge.hpp"

#include <algorithm>
#include <cstring>

#include "base/files.hpp"
#include "judge/log_line.hpp"
#include "judge/misread.hpp"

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
  if (!continues_line_) line = without_prefixes(without_bom(line));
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
    std::size_t unmatched = start;
    const auto look_between_matches = [&](std::size_t to) {
      for (const auto number : numbers_passed_over(pattern, text, unmatched, to)) {
        if (is_digit(number.front())) {
          series.doubt("", number, log_, line_);
        } else {
          series.add(number, log_, line_);
        }
      }
    };
    for (auto match = find(pattern, start); match; match = find(pattern, std::max(match->end, match->begin + 1))) {
      look_between_matches(match->begin);
      series.add(match->value, log_, line_);
      if (const auto whole = longer_number(*match, text); !whole.empty())
        series.doubt(match->value, whole, log_, line_);
      unmatched = match->end;
    }
    look_between_matches(std::min(text.size(), begin_before));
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
    series.judge(result);
    ran_well_ = ran_well_ && result.metrics.back().value;
  }
  if (result.reasons.empty()) result.verdict = Verdict::pass;
  return result;
}

}  // namespace shunter
