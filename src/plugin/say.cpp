#include "plugin/say.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>

namespace shunter {

void tuner_says(const char* format, ...) {
  std::array<char, 4096> line{};
  int length = std::snprintf(line.data(), line.size(), "shunter tuner: ");
  const int room = static_cast<int>(line.size()) - length;
  va_list values;
  va_start(values, format);
  length += std::clamp(std::vsnprintf(&line[length], room, format, values), 0, room - 1);
  va_end(values);
  line[length++] = '\n';
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), length);
}

}  // namespace shunter
