#include <hwloc.h>

#include <algorithm>
#include <memory>

#include "base/files.hpp"
#include "dumps/dumps.hpp"

namespace shunter {
namespace {

constexpr std::size_t largest_dump = 64 << 20;
constexpr double most_synthetic_cpus = 8192;

/// The product of the arities: the numbers that end a word, outside brackets.
double described_cpus(std::string_view description) {
  std::string bare;
  int depth = 0;
  for (const char c : description) {
    if (c == '(' || c == '[') ++depth;
    bare += depth == 0 ? c : ' ';
    if ((c == ')' || c == ']') && depth > 0) --depth;
  }
  double cpus = 1;
  for (const auto word : words(bare)) {
    const std::string arity(word.substr(word.rfind(':') + 1));
    cpus *= std::max(static_cast<double>(std::strtoull(arity.c_str(), nullptr, 0)), 1.0);
  }
  return cpus;
}

bool looks_synthetic(std::string_view text) {
  return !contains(text, "/") && !contains(text, "<") && !text.ends_with(".xml") &&
         (contains(text, ":") || all_digits(replace_all(text, " ", "")));
}

Expected<Machine> machine_from_synthetic(const std::string& description) {
  SHUNTER_TRY(const std::string xml, synthetic_xml(description));
  return machine_from_xml(xml, "--topology");
}

}  // namespace

Expected<std::string> synthetic_xml(const std::string& description) {
  if (described_cpus(description) > most_synthetic_cpus) {
    return fail(fmt::format("it describes more than the limit of {} CPUs", most_synthetic_cpus), "", "--topology");
  }
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return fail_errno("cannot start hwloc");
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(topology, hwloc_topology_destroy);
  char* buffer = nullptr;
  int length = 0;
  if (hwloc_topology_set_synthetic(topology, description.c_str()) != 0 || hwloc_topology_load(topology) != 0 ||
      hwloc_topology_export_xmlbuffer(topology, &buffer, &length, 0) != 0) {
    return fail(fmt::format("'{}' is neither a file nor an hwloc synthetic string", excerpt(description, 80)),
                "write one like 'pack:2 numa:1 l3:4 core:8 pu:2'", "--topology");
  }
  std::string xml = buffer;
  hwloc_free_xmlbuffer(topology, buffer);
  return xml;
}

Expected<Machine> load_topology(const std::string& file_or_description) {
  if (!path_exists(file_or_description) && looks_synthetic(file_or_description))
    return machine_from_synthetic(file_or_description);
  if (is_directory(file_or_description)) return fail("this is a folder", "give it to --sysroot", file_or_description);
  SHUNTER_TRY(const std::string bytes, read_file(file_or_description, largest_dump));
  const std::string_view text = starts_as_utf16(bytes) ? bytes : without_bom(bytes);
  if (text.starts_with("shunter-capture"))
    return fail("this is a capture, not hwloc XML", "give it to --sysroot", file_or_description);
  if (looks_synthetic(trim(text)) && !contains(trim(text), "\n") && !starts_as_utf16(text))
    return machine_from_synthetic(std::string(trim(text)));
  return machine_from_xml(text, file_or_description);
}

}  // namespace shunter
