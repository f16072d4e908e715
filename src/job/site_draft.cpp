#include "job/site_draft.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "machine/priority_cores.hpp"
#include "megatron/gpus.hpp"
#include "rules/settings.hpp"

namespace shunter {
namespace {

struct NodeKind {
  int gpus = 0;
  std::string gpu{};

  bool operator<(const NodeKind& other) const { return std::tie(gpus, gpu) < std::tie(other.gpus, other.gpu); }
};

struct SeenPartition {
  std::string name;
  bool is_default = false;
  std::set<NodeKind> kinds{};
};

/// The known GPU that a text such as "nvidia_gh200_120gb" names as a word of its own.
std::string gpu_named_in(std::string_view text) {
  std::string spaced = fmt::format(" {} ", lower(text));
  std::replace_if(
      spaced.begin(), spaced.end(), [](char c) { return !is_digit(c) && (c < 'a' || c > 'z'); }, ' ');
  std::string found;
  for (const auto& model : gpu_models()) {
    const auto parts = split(model.name, '-');
    if (std::all_of(parts.begin(), parts.end(),
                    [&](std::string_view part) { return contains(spaced, fmt::format(" {} ", part)); }) &&
        model.name.size() > found.size()) {
      found = model.name;
    }
  }
  return found;
}

/// From "gpu:h100:4(S:0,1),nic:4" and the node's features.
NodeKind kind_of(std::string_view gres, std::string_view features) {
  std::string bare;
  bool in_brackets = false;
  for (const char c : gres) {
    if (c == '(' || c == ')') {
      in_brackets = c == '(';
    } else if (!in_brackets) {
      bare += c;
    }
  }
  NodeKind kind;
  std::string type;
  for (const auto entry : split(bare, ',')) {
    const auto parts = split(entry, ':');
    if (parts.size() < 2 || parts[0] != "gpu") continue;
    kind.gpus += std::clamp(parse_int(parts.back()).value_or(1), 0, 1 << 10);
    if (parts.size() > 2) type = lower(parts[1]);
  }
  kind.gpu = gpu_named_in(type);
  if (kind.gpu.empty()) kind.gpu = gpu_named_in(features);
  if (kind.gpu.empty()) kind.gpu = type;
  return kind;
}

std::vector<SeenPartition> partitions_in(std::string_view sinfo) {
  std::vector<SeenPartition> partitions;
  for (const auto line : split(sinfo, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() < 3 || trim(fields[0]).empty()) continue;
    std::string_view name = trim(fields[0]);
    const bool is_default = name.ends_with('*');
    if (is_default) name.remove_suffix(1);
    auto seen = std::find_if(partitions.begin(), partitions.end(),
                             [&](const SeenPartition& each) { return each.name == name; });
    if (seen == partitions.end()) seen = partitions.insert(seen, {std::string(name), is_default});
    seen->kinds.insert(kind_of(trim(fields[1]), fields[2]));
  }
  return partitions;
}

std::string node_keys(const NodeKind& kind, std::string_view prefix) {
  std::string text = fmt::format("{}gpus = {}\n", prefix, kind.gpus);
  if (is_one_of(kind.gpu, "gh200 gb200 gb300")) text += fmt::format("{}arch = \"aarch64\"  # Grace\n", prefix);
  if (!kind.gpu.empty()) return text + fmt::format("{}gpu = {}\n", prefix, toml_string(kind.gpu));
  return kind.gpus == 0
             ? text
             : text + fmt::format("# {}gpu = \"h100\"  # not reported; policies and checks need it\n", prefix);
}

std::string partition_table(const SeenPartition& partition) {
  if (contains(partition.name, "."))
    return fmt::format("\n# {} is left out: a table's name cannot hold a dot.\n", excerpt(partition.name, 60));
  std::string text = fmt::format("\n[partitions.{}]\n", toml_key(partition.name));
  if (partition.kinds.size() > 1) {
    Strings kinds;
    for (const auto& kind : partition.kinds)
      kinds.push_back(fmt::format("{} x {}", kind.gpus, kind.gpu.empty() ? "GPU" : excerpt(kind.gpu, 40)));
    text += fmt::format("# Its nodes differ ({}); choose with slurm.constraint or slurm.gres.\n", join(kinds, ", "));
  }
  return text + node_keys(*partition.kinds.rbegin(), "node.");
}

std::string this_node(const Machine& machine, bool is_compute_node) {
  const NodeKind kind{static_cast<int>(machine.gpus.size()),
                      machine.gpus.empty() ? "" : gpu_named_in(machine.gpus.front().model)};
  const PriorityCores priority = find_priority_cores(machine, {});
  std::string text =
      fmt::format("\n[node]\n# This node: {}, {}, {}.\n", excerpt(machine.cpu_model, 60),
                  counted(static_cast<std::size_t>(machine.cpus.count()), "CPU"), counted(machine.gpus.size(), "GPU"));
  if (is_compute_node) text += node_keys(kind, "");
  if (!priority.cpus.empty())
    text += fmt::format("# priority_cpus = \"{}\"  # as found on this node\n", priority.cpus.list());
  return text;
}

}  // namespace

std::string draft_site(const SiteSurvey& survey) {
  std::string text =
      fmt::format("# A draft by `shunter site init`. Check it before you rely on it.\nname = {}\nscheduler = \"{}\"\n",
                  toml_string(survey.name), survey.sinfo ? "slurm" : "local");
  text += this_node(survey.machine, !survey.sinfo);
  if (!survey.container_engine.empty())
    text += fmt::format(
        "\n[container]\nengine = \"{}\"  # for jobs that name an image\n# mounts = [\"/shared/datasets\"]\n",
        survey.container_engine);
  if (!survey.sinfo) return text;
  const auto partitions = partitions_in(*survey.sinfo);
  const auto rank = [](const SeenPartition& each) { return std::pair(each.kinds.rbegin()->gpus > 0, each.is_default); };
  const auto best = std::max_element(partitions.begin(), partitions.end(),
                                     [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  text += "\n[slurm]\n# account = \"my-project\"\n";
  if (best != partitions.end()) text += fmt::format("partition = {}\n", toml_string(best->name));
  for (const auto& partition : partitions) text += partition_table(partition);
  return text;
}

}  // namespace shunter
