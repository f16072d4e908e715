#include "base/files.hpp"
#include "dumps/dumps.hpp"

namespace shunter {
namespace {

constexpr std::size_t largest_dump = 64 << 20;

bool looks_synthetic(std::string_view text) {
  return !contains(text, "/") && !contains(text, "<") && !text.ends_with(".xml") &&
         (contains(text, ":") ||
          (!trim(text).empty() && text.find_first_not_of("0123456789 \t\r\n") == std::string_view::npos));
}

Expected<Machine> machine_from_synthetic(const std::string& description) {
  SHUNTER_TRY(const std::string xml, synthetic_xml(description));
  return machine_from_xml(xml, "--topology");
}

}  // namespace

Expected<Machine> load_topology(const std::string& file_or_description) {
  if (!path_exists(file_or_description) && looks_synthetic(file_or_description))
    return machine_from_synthetic(file_or_description);
  if (is_directory(file_or_description)) return fail("this is a folder", "give it to --sysroot", file_or_description);
  SHUNTER_TRY(const std::string bytes, read_file(file_or_description, largest_dump));
  const std::string_view text = without_bom(bytes);
  if (text.starts_with("shunter-capture"))
    return fail("this is a capture, not hwloc XML", "give it to --sysroot", file_or_description);
  if (looks_synthetic(trim(text)) && !contains(trim(text), "\n") && !starts_as_utf16(text))
    return machine_from_synthetic(std::string(trim(text)));
  return machine_from_xml(text, file_or_description);
}

}  // namespace shunter
