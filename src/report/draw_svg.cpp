#include <algorithm>
#include <array>

#include "report/escape.hpp"
#include "report/layout.hpp"

namespace shunter {
namespace {

constexpr int margin = 16;
constexpr int pad = 10;
constexpr int heading = 24;
constexpr int core_size = 20;
constexpr int core_step = 22;
constexpr int group_gap = 10;
constexpr int chip_width = 94;
constexpr int chip_gap = 6;
constexpr int inner_width = 4 * chip_width + 3 * chip_gap;
constexpr int node_width = inner_width + 2 * pad;
constexpr int socket_width = node_width + 2 * pad;
constexpr int page_width = 2 * socket_width + pad + 2 * margin;

constexpr std::string_view ink = "#1f2933";
constexpr std::string_view faint_ink = "#52606d";
constexpr std::string_view idle = "#e4e7eb";

/// Light enough for dark text. Every part also carries its rank's number, so colour is never the only sign.
std::string_view rank_colour(int rank) {
  constexpr std::array colours{"#8ec1f0", "#ffc078", "#8fd6a0", "#f5a3a3", "#c5b0f0", "#f2e285",
                               "#86dcd8", "#f4b0dc", "#c9b29b", "#bfdc7a", "#a8b4e8", "#ffab8f"};
  return colours.at(static_cast<std::size_t>(rank) % colours.size());
}

/// Machines that number their CPUs in turn across sockets have lists of hundreds of characters.
std::string shortened(const std::string& detail) {
  constexpr std::size_t longest = 58;
  return detail.size() <= longest ? detail : detail.substr(0, detail.rfind(',', longest - 4)) + ",...";
}

class SvgPicture {
 public:
  explicit SvgPicture(const Layout& layout) : layout_(layout) {}

  std::string draw() {
    label(margin, margin + 14,
          layout_.ranks > 0
              ? fmt::format("{}; {}", layout_.title, counted(static_cast<std::size_t>(layout_.ranks), "rank"))
              : layout_.title,
          15, ink, R"( font-weight="bold")");
    int y = margin + heading + 4;
    // Two columns: of sockets, or of the nodes of a lone socket.
    const bool lone = layout_.sockets.size() == 1;
    for (std::size_t i = 0; i < layout_.sockets.size(); i += 2) {
      int bottom = y;
      for (std::size_t column = 0; column < 2 && i + column < layout_.sockets.size(); ++column) {
        const SocketBox& socket = layout_.sockets[i + column];
        bottom = std::max(bottom, draw_socket(socket, margin + static_cast<int>(column) * (socket_width + pad), y,
                                              lone && socket.nodes.size() > 1 ? 2 : 1));
      }
      y = bottom + pad;
    }
    Strings notes{
        fmt::format("A square is a core{}; gaps separate L3 caches.", layout_.ranks > 0 ? " and shows its rank" : "")};
    if (!layout_.legend.empty()) notes.front() = layout_.legend;
    if (has_idle_) notes.front() += " Grey: idle.";
    if (has_shared_) notes.front() += " Striped: shared.";
    if (has_withheld_) notes.front() += " Dashed: not available.";
    if (has_priority_) notes.front() += " Bold edge: priority core.";
    notes.insert(notes.end(), layout_.footnotes.begin(), layout_.footnotes.end());
    for (const auto& note : notes) label(margin, y += 16, note, 12, faint_ink);
    return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                       R"(font-family="Helvetica, Arial, sans-serif" role="img">)"
                       "\n<title>{2}</title>\n"
                       R"(<rect width="{0}" height="{1}" fill="#ffffff"/>)"
                       "\n{3}</svg>\n",
                       page_width, y + margin, xml_text(layout_.title), body_);
  }

 private:
  static std::string box(int x, int y, int width, int height, std::string_view fill, std::string_view style,
                         std::string_view tip = "") {
    const std::string open =
        fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}"{})", x, y, width, height, fill, style);
    return tip.empty() ? open + "/>\n"
                       : fmt::format("{}><title>{}</title></rect>\n", open, xml_text(excerpt(tip, 2000)));
  }

  void label(int x, int y, std::string_view text, int size, std::string_view colour, std::string_view style = "") {
    body_ += fmt::format(R"(<text x="{}" y="{}" font-size="{}" fill="{}"{}>{}</text>)"
                         "\n",
                         x, y, size, colour, style, xml_text(text));
  }

  void centred(int x, int y, std::string_view text, int size) {
    label(x, y, text, size, ink, R"( text-anchor="middle" pointer-events="none")");
  }

  /// One stripe for each rank that uses the part.
  void draw_part(const Part& part, int x, int y, int width, int height) {
    constexpr std::size_t most_stripes = 8;
    auto ranks = part.ranks.ids();
    ranks.resize(std::min(ranks.size(), most_stripes));
    const int stripes = static_cast<int>(ranks.size());
    for (int i = 0; i < stripes; ++i) {
      const int left = width * i / stripes;
      body_ += box(x + left, y, width * (i + 1) / stripes - left, height,
                   rank_colour(ranks[static_cast<std::size_t>(i)]), "");
    }
    has_shared_ = has_shared_ || stripes > 1;
    has_idle_ = has_idle_ || (layout_.ranks > 0 && stripes == 0 && part.available);
    has_withheld_ = has_withheld_ || !part.available;
    has_priority_ = has_priority_ || part.priority;
    const std::string_view edge = !part.available ? R"( stroke="#9aa5b1" stroke-dasharray="3 2")"
                                  : part.priority ? R"( stroke="#1f2933" stroke-width="2")"
                                                  : R"( stroke="#9aa5b1" stroke-width="0.6")";
    const std::string tip = stripes == 0 ? part.detail : fmt::format("{}: rank {}", part.detail, part.ranks.list());
    body_ += box(x, y, width, height, stripes > 0 || !part.available ? "none" : idle,
                 fmt::format(R"({} pointer-events="all")", edge), tip);
  }

  /// Like the functions below, returns the y of its lower edge.
  int draw_cores(const NodeBox& node, int left, int y) {
    constexpr int cores_in_row = 16;
    int x = left;
    for (const auto& group : node.l3_groups) {
      if (x > left && x + group_gap + static_cast<int>(group.size()) * core_step > left + inner_width) {
        x = left;
        y += core_step + group_gap / 2;
      } else if (x > left) {
        x += group_gap;
      }
      for (std::size_t i = 0; i < group.size(); ++i, x += core_step) {
        if (i > 0 && i % cores_in_row == 0) {
          x = left;
          y += core_step;
        }
        draw_part(group[i], x, y, core_size, core_size);
        if (group[i].ranks.count() == 1)
          centred(x + core_size / 2, y + 14, std::to_string(group[i].ranks.first()),
                  group[i].ranks.first() > 99 ? 8 : 11);
      }
      if (group.size() > cores_in_row) x = left + inner_width;
    }
    return node.l3_groups.empty() ? y : y + core_step + chip_gap;
  }

  int draw_chips(const std::vector<Part>& parts, int left, int y, bool with_address) {
    const int height = 20 + (with_address ? 13 : 0) + (layout_.ranks > 0 ? 13 : 0);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Part& part = parts[i];
      const int x = left + static_cast<int>(i % 4) * (chip_width + chip_gap);
      const int top = y + static_cast<int>(i / 4) * (height + chip_gap);
      draw_part(part, x, top, chip_width, height);
      centred(x + chip_width / 2, top + 14, part.label, with_address ? 12 : 11);
      if (with_address) centred(x + chip_width / 2, top + 27, part.detail.substr(0, part.detail.find(' ')), 10);
      if (!part.ranks.empty())
        centred(x + chip_width / 2, top + height - 6, excerpt("rank " + part.ranks.list(), 15), 10);
    }
    return y + static_cast<int>((parts.size() + 3) / 4) * (height + chip_gap);
  }

  int draw_node(const NodeBox& node, int x, int top) {
    const std::size_t behind = body_.size();
    label(x + pad, top + 17, node.title, 12, ink, R"( font-weight="bold")");
    label(x + node_width - pad, top + 17, shortened(node.detail), 11, faint_ink, R"( text-anchor="end")");
    int y = draw_cores(node, x + pad, top + heading + 2);
    y = draw_chips(node.gpus, x + pad, y, true);
    y = draw_chips(node.nics, x + pad, y, false) + pad - chip_gap;
    body_.insert(behind, box(x, top, node_width, y - top, "#ffffff", R"( stroke="#cbd2d9" rx="5")"));
    return y;
  }

  int draw_socket(const SocketBox& socket, int x, int top, std::size_t columns) {
    const std::size_t behind = body_.size();
    label(x + pad, top + 17, socket.title, 12, faint_ink);
    int y = top + heading;
    for (std::size_t i = 0; i < socket.nodes.size(); i += columns) {
      int bottom = y;
      for (std::size_t column = 0; column < columns && i + column < socket.nodes.size(); ++column) {
        bottom = std::max(
            bottom, draw_node(socket.nodes[i + column], x + pad + static_cast<int>(column) * (socket_width + pad), y));
      }
      y = bottom + pad;
    }
    body_.insert(behind, box(x, top, columns == 1 ? socket_width : 2 * socket_width + pad, y - top, "#f5f7fa",
                             R"( stroke="#9aa5b1" rx="7")"));
    return y;
  }

  const Layout& layout_;
  std::string body_;
  bool has_idle_ = false;
  bool has_shared_ = false;
  bool has_withheld_ = false;
  bool has_priority_ = false;
};

}  // namespace

std::string draw_svg(const Layout& layout) { return SvgPicture(layout).draw(); }

}  // namespace shunter
