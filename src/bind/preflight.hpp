#pragma once

#include "base/environment.hpp"
#include "bind/watch_plan.hpp"
#include "machine/sysroot.hpp"

namespace shunter {

/// What one node found when it was checked.
struct NodeReport {
  int index = 0;
  std::string name;
  std::string host;  ///< its own name for itself, which may differ from Slurm's
  int free_port = 0;
  Strings problems{};
  Json versions = Json::object();
};

NodeReport check_node(const NodeNeeds& needs, const Sysroot& root, const Environment& env);

/// `shunter-bind --preflight RUN`: prints this node's report, as one line.
Expected<int> report_node(const RunFiles& files, const Environment& env);

/// Gives a rank the GPUs that srun would. mpirun may have copied the first node's variables to all nodes.
void take_gpu_variables(const RunFiles& files, Environment& env);

/// The reports among the lines that srun printed, in the order of the nodes.
std::vector<NodeReport> parse_node_reports(std::string_view output);

/// One line for each problem, with the nodes that have it.
Strings preflight_failures(const std::vector<NodeReport>& reports);

/// Each name with the different versions that the nodes have.
Json merged_versions(const std::vector<NodeReport>& reports);

/// A TCP port that nothing on this machine listens on at the moment.
Expected<int> find_free_port();

}  // namespace shunter
