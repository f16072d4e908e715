#include "bind/line_relay.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/duration.hpp"

namespace shunter {

void LineRelay::pump() {
  constexpr std::size_t pipe_size = 1 << 16;
  constexpr std::size_t longest_line = 16 << 20;
  constexpr int most_reads = 32;  // a flood must not keep the caller from its other duties
  for (int i = 0; i < most_reads && source_.is_open(); ++i) {
    const std::size_t had = pending_.size();
    const long got = read_some(source_.get(), pending_, pipe_size);
    if (got < 0 && errno == EAGAIN) break;
    if (got <= 0) {
      source_.close();
      write_lines(pending_.size());
    } else if (const auto last = std::string_view(pending_).substr(had).rfind('\n'); last != std::string::npos) {
      write_lines(had + last + 1);
    } else if (pending_.size() > longest_line) {  // a progress bar that never ends its line
      const auto gap = pending_.rfind('\r');
      write_lines(gap != std::string::npos && gap > 0 ? gap : pending_.size());
    }
  }
  if (monotonic_seconds() >= next_publication_) publish();
}

void LineRelay::finish() {
  pump();
  source_.close();
  write_lines(pending_.size());
  publish();
}

/// NFS keeps writes on this machine, and keeps quiet about a full disk, until a descriptor of the file is closed.
void LineRelay::publish() {
  if (!is_shared_ || !std::exchange(is_unpublished_, false)) return;
  next_publication_ = monotonic_seconds() + 1;
  if (close(dup(log_)) != 0 && failure_.empty()) failure_ = std::strerror(errno);
}

void LineRelay::write_lines(std::size_t length) {
  std::string lines;
  for (std::string_view rest(pending_.data(), length); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    lines.append(prefix_).append(line).push_back('\n');
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  pending_.erase(0, length);
  is_unpublished_ = is_unpublished_ || length > 0;
  constexpr std::size_t kept = 4096;
  tail_.append(lines, lines.size() - std::min(lines.size(), kept));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kept));
  if (!write_all(log_, lines) && failure_.empty()) failure_ = std::strerror(errno);
}

}  // namespace shunter
