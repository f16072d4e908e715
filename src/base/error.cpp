#include "base/error.hpp"

#include <cerrno>
#include <cstring>

namespace shunter {

tl::unexpected<Error> fail(std::string message, std::string hint, std::string place) {
  return tl::make_unexpected(Error{std::move(message), std::move(hint), std::move(place)});
}

tl::unexpected<Error> fail_errno(const std::string& message, std::string hint) {
  const char* cause = std::strerror(errno);
  return fail(message + ": " + cause, std::move(hint));
}

std::string describe(const Error& error, std::string_view speaker) {
  std::string text = fmt::format("{}: {}\n", error.place.empty() ? speaker : error.place, error.message);
  if (!error.hint.empty()) text += fmt::format("  {}\n", error.hint);
  return text;
}

}  // namespace shunter
