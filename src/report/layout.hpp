#pragma once

#include "place/plan.hpp"

namespace shunter {

/// A core, GPU or NIC in a picture of a machine.
struct Part {
  std::string label{};
  std::string detail{};
  bool available = true;  ///< else the job may not use it
  bool priority = false;
  IdSet ranks{};
};

struct NodeBox {
  std::string title;
  std::string detail{};
  std::vector<std::vector<Part>> l3_groups{};  ///< of cores
  std::vector<Part> gpus{};
  std::vector<Part> nics{};
};

struct SocketBox {
  std::string title;
  std::vector<NodeBox> nodes{};
};

/// A machine arranged for drawing, in text or SVG: sockets hold NUMA nodes, which hold the parts.
struct Layout {
  std::string title;
  std::vector<SocketBox> sockets{};
  Strings footnotes{};
  int ranks = 0;
  std::string legend{};  ///< what a square is, if not a core
};

/// With no ranks, it shows the machine alone.
Layout lay_out(const Machine& machine, const Visibility& visibility, const std::vector<RankPlan>& ranks);

/// From the RANK objects of a run, which know nothing of the rest of the machine. Nodes placed alike share a layout.
std::vector<Layout> lay_out_reports(const Json& ranks);

std::string draw_text(const Layout& layout, bool colour);
std::string draw_svg(const Layout& layout);

}  // namespace shunter
