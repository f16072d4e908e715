#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "dumps/dumps.hpp"
#include "machine/limits.hpp"

namespace shunter {
namespace {

constexpr std::size_t longest_description = 64 << 10;
constexpr std::string_view example = "write one like 'pack:2 numa:1 l3:4 core:8 pu:2'";

/// As hwloc reads one: "0x10" is 16.
double leading_number(std::string_view text) {
  return static_cast<double>(std::strtoull(std::string(text).c_str(), nullptr, 0));
}

struct Size {
  double cpus = 1;
  double nodes = 0;
};

/// Each count outside brackets multiplies the objects. "[numa]" hangs a node from each so far.
Size described_size(std::string_view description) {
  std::string bare;
  int depth = 0;
  for (const char c : description) {
    if (depth == 0 && c != '(') bare += c == '[' ? std::string(" [ ") : std::string(1, c);
    if (c == '(' || c == '[') ++depth;
    if ((c == ')' || c == ']') && depth > 0 && --depth == 0) bare += ' ';
  }
  Size size;
  const std::string levels = lower(bare);
  // A level is "type:count" or a count alone, and needs no blank before the next.
  for (std::size_t at = levels.find_first_not_of(' '); at < levels.size(); at = levels.find_first_not_of(' ', at)) {
    if (levels[at] == '[') {
      size.nodes += size.cpus;
      ++at;
      continue;
    }
    const bool is_node = levels.compare(at, 2, "nu") == 0 || levels.compare(at, 2, "no") == 0;
    if (!is_digit(levels[at])) at = std::min(levels.find(':', at), levels.size() - 1) + 1;
    char* end = nullptr;
    size.cpus *= std::max(static_cast<double>(std::strtoull(levels.c_str() + at, &end, 0)), 1.0);
    at = static_cast<std::size_t>(end - levels.c_str());
    if (is_node) size.nodes += size.cpus;
  }
  return size;
}

/// hwloc makes room for every CPU up to the highest in "(indexes=0,4)".
double highest_index(std::string_view description) {
  constexpr std::string_view key = "indexes=";
  double highest = 0;
  for (auto at = description.find(key); at != std::string_view::npos; at = description.find(key, at + 1)) {
    const std::string_view rest = description.substr(at + key.size());
    for (const auto index : split(rest.substr(0, rest.find_first_of(" )=")), ','))
      highest = std::max(highest, leading_number(index));
  }
  return highest;
}

/// hwloc has no limits of its own, and builds whatever is described.
Expected<void> check_size(std::string_view description) {
  const auto refuse = [](std::size_t limit, std::string_view noun) {
    return fail(fmt::format("the synthetic string has more than the limit of {} {}", limit, noun), std::string(example),
                "--topology");
  };
  if (description.size() > longest_description) return refuse(longest_description, "characters");
  const Size size = described_size(description);
  if (size.cpus > most_cpus || highest_index(description) >= most_cpus) return refuse(most_cpus, "CPUs");
  if (size.nodes > most_numa_nodes) return refuse(most_numa_nodes, "NUMA nodes");
  return {};
}

}  // namespace

Expected<std::string> synthetic_xml(const std::string& description) {
  std::string spaced(trim(description));
  std::replace_if(
      spaced.begin(), spaced.end(), [](char c) { return c == '\t' || c == '\r' || c == '\n'; }, ' ');
  SHUNTER_CHECK(check_size(spaced));
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return fail_errno("cannot start hwloc");
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(topology, hwloc_topology_destroy);
  char* buffer = nullptr;
  int length = 0;
  if (hwloc_topology_set_synthetic(topology, spaced.c_str()) != 0 || hwloc_topology_load(topology) != 0 ||
      hwloc_topology_export_xmlbuffer(topology, &buffer, &length, 0) != 0) {
    return fail(fmt::format("'{}' is neither a file nor an hwloc synthetic string", excerpt(description, 80)),
                std::string(example), "--topology");
  }
  std::string xml = buffer;
  hwloc_free_xmlbuffer(topology, buffer);
  return xml;
}

}  // namespace shunter
