// hwloc's XML is read here and not by hwloc, which names no line for a broken file and refuses
// formats newer than its own.
#include <algorithm>
#include <climits>
#include <cmath>

#include "dumps/devices.hpp"
#include "dumps/dumps.hpp"
#include "machine/limits.hpp"

namespace shunter {
namespace {

/// What an object takes from those above it.
struct Context {
  IdSet cpus;
  int l3 = -1;
  Strings bridges{};
  bool is_located = false;  ///< below something smaller than the machine
};

struct DumpedNode {
  NumaNode node;
  IdSet near_cpus;  ///< HBM, CXL and GPU memory have the CPUs of the DRAM beside them
  bool is_ordinary = true;
};

class Reader {
 public:
  explicit Reader(std::string source) : source_(std::move(source)) {}

  Expected<Machine> read(const XmlElement& top) && {
    const auto root =
        std::find_if(top.children.begin(), top.children.end(), [](const XmlElement& e) { return e.name == "object"; });
    if (top.name != "topology" || root == top.children.end()) return broken(top, "this is not an hwloc topology");
    if (const auto version = top["version"]; !version.empty() && parse_double(version).value_or(4) >= 4) {
      return broken(top,
                    fmt::format("hwloc XML format {} is unknown; formats 1 to 3 can be read", excerpt(version, 20)));
    }
    SHUNTER_TRY(machine_.cpus, mask(*root, "cpuset", {}));
    if (machine_.cpus.last() >= most_cpus) return past_limit(*root, most_cpus, "CPUs");
    SHUNTER_TRY(const IdSet online, mask(*root, "online_cpuset", machine_.cpus));
    machine_.cpus &= online;
    SHUNTER_TRY(machine_.allowed_cpus, mask(*root, "allowed_cpuset", machine_.cpus));
    machine_.allowed_cpus &= machine_.cpus;
    if (machine_.allowed_cpus.empty()) return broken(*root, "the machine has no permitted CPU");
    SHUNTER_CHECK(walk(*root, {machine_.cpus}));
    SHUNTER_CHECK(read_format_1_distances(*root));
    settle_nodes();
    SHUNTER_TRY(machine_.allowed_mems, mask(*root, "allowed_nodeset", {}));
    if (machine_.allowed_mems.empty()) machine_.allowed_mems = IdSet::range(0, machine_.nodes.back().id);
    settle_cores();
    for (const auto& child : top.children) {
      if (child.name == "distances2") SHUNTER_CHECK(read_distances(child));
      if (child.name == "cpukind") SHUNTER_CHECK(read_cpu_kind(child));
    }
    settle_distances();
    std::move(devices_).move_into(machine_);
    return std::move(machine_);
  }

 private:
  [[nodiscard]] tl::unexpected<Error> broken(const XmlElement& element, std::string message) const {
    return fail(std::move(message), "dump the machine again: lstopo --whole-io --of xml FILE",
                fmt::format("{}:{}", source_, element.line));
  }

  [[nodiscard]] tl::unexpected<Error> past_limit(const XmlElement& element, std::size_t limit,
                                                 std::string_view noun) const {
    return broken(element, fmt::format("the machine has more than the limit of {} {}", limit, noun));
  }

  [[nodiscard]] tl::unexpected<Error> no_number(const XmlElement& element, std::string_view what,
                                                std::string_view text) const {
    return broken(element, fmt::format("{} '{}' is not a number", what, excerpt(text, 40)));
  }

  [[nodiscard]] Expected<IdSet> mask(const XmlElement& element, std::string_view attribute,
                                     const IdSet& otherwise) const {
    const std::string_view text = element[attribute];
    if (text.empty() || text.starts_with("0xf...f")) return otherwise;  // hwloc's "and all above"
    if (auto set = IdSet::parse_mask(text)) return std::move(*set);
    return broken(element, fmt::format("{}=\"{}\" is not a bitmap", attribute, excerpt(text, 40)));
  }

  Expected<void> walk(const XmlElement& object, Context context) {
    SHUNTER_TRY(context.cpus, mask(object, "cpuset", context.cpus));
    context.cpus &= machine_.cpus;
    const std::string_view type = object["type"];
    context.is_located = context.is_located || context.cpus != machine_.cpus || type == "Package" || type == "Socket";
    if (machine_.cpu_model.empty()) machine_.cpu_model = info_of(object, "CPUModel");
    if ((type == "Package" || type == "Socket") && !in_packages_.contains(context.cpus)) {
      machine_.packages.push_back(context.cpus - in_packages_);
      in_packages_ |= context.cpus;
    } else if (type == "L3Cache" || (type == "Cache" && object["depth"] == "3")) {
      context.l3 = context.cpus.first();
    } else if ((type == "Core" || type == "PU") && !in_cores_.contains(context.cpus)) {
      machine_.cores.push_back({context.cpus - in_cores_, context.l3});
      in_cores_ |= context.cpus;
    } else if (type == "NUMANode") {
      SHUNTER_CHECK(add_node(object, context.cpus));
    } else if (type == "Bridge") {
      context.bridges.push_back(std::to_string(bridges_seen_++));
    } else if (type == "PCIDev") {
      // hwloc hangs a device of unknown locality from the whole machine.
      const PciDevice pci{lower(object["pci_busid"]), context.is_located ? context.cpus : IdSet{}, context.bridges,
                          context.is_located && context.cpus.empty()};
      if (!devices_.add(object, pci)) return broken(object, "a PCI device has no valid pci_busid and pci_type");
      if (devices_.is_past_limit()) return past_limit(object, most_devices, "GPUs or NICs");
    }
    for (const auto& child : object.children) {
      if (child.name == "object") SHUNTER_CHECK(walk(child, context));
    }
    return {};
  }

  Expected<void> add_node(const XmlElement& object, const IdSet& cpus) {
    const int id = parse_int(object["os_index"]).value_or(-1);
    const bool repeated =
        std::any_of(nodes_.begin(), nodes_.end(), [&](const DumpedNode& n) { return n.node.id == id; });
    if (id < 0 || repeated) return broken(object, "a NUMA node has no os_index of its own");
    if (id >= most_numa_nodes) return past_limit(object, most_numa_nodes, "NUMA nodes");
    const std::string_view kind = object["subtype"].empty() ? info_of(object, "Type") : object["subtype"];
    const std::string_view size = trim(object["local_memory"]);
    if (!size.empty() && !parse_uint64(size)) return no_number(object, "local_memory", size);
    const std::uint64_t bytes = parse_uint64(size).value_or(0);
    nodes_.push_back({{.id = id, .has_memory = bytes > 0, .is_gpu_memory = kind == "GPUMemory", .bytes = bytes},
                      cpus,
                      kind.empty() || kind == "DRAM"});
    return {};
  }

  /// Gives each CPU to one node, as Linux does: to ordinary memory before other kinds, the closest first.
  void settle_nodes() {
    if (nodes_.empty()) nodes_.push_back({{}, machine_.cpus});  // format 1 leaves out a lone node
    const bool sizes_known =
        std::any_of(nodes_.begin(), nodes_.end(), [](const DumpedNode& n) { return n.node.bytes > 0; });
    std::sort(nodes_.begin(), nodes_.end(), [](const DumpedNode& a, const DumpedNode& b) {
      const auto key = [](const DumpedNode& n) {
        return std::tuple(n.node.is_gpu_memory, !n.is_ordinary, n.near_cpus.count(), n.node.id);
      };
      return key(a) < key(b);
    });
    IdSet taken;
    for (auto& [node, near_cpus, is_ordinary] : nodes_) {
      if (!node.is_gpu_memory) node.cpus = near_cpus - taken;
      node.has_memory = node.has_memory || !sizes_known;
      taken |= node.cpus;
      machine_.nodes.push_back(std::move(node));
    }
    std::sort(machine_.nodes.begin(), machine_.nodes.end(),
              [](const NumaNode& a, const NumaNode& b) { return a.id < b.id; });
  }

  void settle_cores() {
    const IdSet coreless = machine_.cpus - in_cores_;
    for (const int cpu : coreless.ids()) machine_.cores.push_back({{cpu}});
    if (!coreless.empty())
      machine_.faults.push_back(
          fmt::format("the dump has no cores for CPUs {}; each counts as a core of its own", coreless.list()));
    std::sort(machine_.cores.begin(), machine_.cores.end(),
              [](const Core& a, const Core& b) { return a.cpus.first() < b.cpus.first(); });
    if (const IdSet outside = machine_.cpus - in_packages_; !outside.empty()) machine_.packages.push_back(outside);
  }

  Expected<void> read_cpu_kind(const XmlElement& kind) {
    SHUNTER_TRY(const IdSet cpus, mask(kind, "cpuset", {}));
    // As the sysfs reader ranks its evidence: the core's type, its capacity, its top frequency.
    const std::string_view type = info_of(kind, "CoreType");
    std::optional<int> speed = type.empty() ? std::nullopt : std::optional(type == "IntelCore" ? 2 : 1);
    for (const auto* name : {"LinuxCapacity", "FrequencyMaxMHz"}) {
      if (!speed) speed = parse_int(info_of(kind, name));
    }
    for (auto& core : machine_.cores) {
      if (cpus.intersects(core.cpus)) core.speed = speed.value_or(0);
    }
    return {};
  }

  void store_distances(const std::vector<int>& ids, const std::vector<int>& values) {
    if (ids.size() > most_numa_nodes || values.size() != ids.size() * ids.size()) return;
    for (std::size_t i = 0; i < values.size(); ++i)
      distances_.emplace(std::pair(ids[i / ids.size()], ids[i % ids.size()]), values[i]);
  }

  /// Rows follow the nodes' order in the file.
  Expected<void> read_format_1_distances(const XmlElement& root) {
    std::vector<int> ids;
    ids.reserve(nodes_.size());
    for (const auto& dumped : nodes_) ids.push_back(dumped.node.id);
    for (const auto& matrix : root.children) {
      if (matrix.name != "distances") continue;
      std::vector<int> values;
      for (const auto& cell : matrix.children) {
        const auto value = parse_double(trim(cell["value"]));
        if (!value || std::isnan(*value)) return no_number(cell, "the distance", cell["value"]);
        values.push_back(static_cast<int>(std::lround(10 * std::clamp(*value, 0.0, 1e6))));
      }
      store_distances(ids, values);
    }
    return {};
  }

  Expected<void> read_distances(const XmlElement& matrix) {
    if (matrix["type"] != "NUMANode" || (!matrix["name"].empty() && matrix["name"] != "NUMALatency")) return {};
    std::vector<int> ids;
    std::vector<int> values;
    for (const auto& part : matrix.children) {
      for (const auto word : words(part.text)) {
        const auto number = parse_uint64(word);
        if (!number) return no_number(part, "the distance", word);
        (part.name == "indexes" ? ids : values).push_back(static_cast<int>(std::min<std::uint64_t>(*number, INT_MAX)));
      }
    }
    store_distances(ids, values);
    return {};
  }

  void settle_distances() {
    for (auto& from : machine_.nodes) {
      for (const auto& to : machine_.nodes) {
        if (const auto found = distances_.find({from.id, to.id}); found != distances_.end())
          from.distances.push_back(found->second);
      }
      if (from.distances.size() != machine_.nodes.size()) from.distances.clear();
    }
  }

  std::string source_;
  Machine machine_;
  std::vector<DumpedNode> nodes_;
  DumpDevices devices_;
  std::map<std::pair<int, int>, int> distances_;
  IdSet in_cores_;
  IdSet in_packages_;
  int bridges_seen_ = 0;
};

}  // namespace

Expected<Machine> machine_from_xml(std::string_view text, const std::string& source) {
  SHUNTER_TRY(const XmlElement top, parse_xml(text, source));
  return Reader(source).read(top);
}

}  // namespace shunter
