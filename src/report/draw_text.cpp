#include <array>

#include "base/table.hpp"
#include "report/layout.hpp"

namespace shunter {
namespace {

constexpr std::string_view rank_marks = "0123456789abcdefghijklmnopqrstuvwxyz";

class TextPicture {
 public:
  TextPicture(const Layout& layout, bool colour) : layout_(layout), colour_(colour) {}

  std::string draw() {
    text_ = wrapped(layout_.title, "", "  ");
    for (const auto& socket : layout_.sockets) {
      text_ += socket.title + "\n";
      for (const auto& node : socket.nodes) draw_node(node);
    }
    for (const auto& note : layout_.footnotes) text_ += wrapped(note, "", "  ");
    Strings legend{layout_.ranks > 0 ? "A mark is a core, named by its rank" : "A mark is a core"};
    if (layout_.ranks > static_cast<int>(rank_marks.size())) legend.front() += " modulo 36";
    for (const auto& [mark, meaning] :
         {std::pair('.', "idle"), {'*', "shared"}, {'^', "priority"}, {'-', "not permitted"}}) {
      if (marks_used_.find(mark) != std::string::npos) legend.push_back(fmt::format("{} {}", mark, meaning));
    }
    if (has_groups_) legend.emplace_back("gaps separate L3 caches");
    return text_ + wrapped(join(legend, "; ") + ".");
  }

 private:
  [[nodiscard]] std::string painted(const std::string& text, const IdSet& ranks) const {
    constexpr std::array colours{34, 33, 32, 31, 35, 36};
    if (!colour_ || ranks.count() != 1) return text;
    return fmt::format("\x1b[{}m{}\x1b[0m", colours.at(static_cast<std::size_t>(ranks.first()) % colours.size()), text);
  }

  [[nodiscard]] char mark_of(const Part& core) const {
    if (!core.available) return '-';
    if (layout_.ranks == 0) return core.priority ? '^' : 'o';
    if (core.ranks.count() != 1) return core.ranks.empty() ? '.' : '*';
    return rank_marks[static_cast<std::size_t>(core.ranks.first()) % rank_marks.size()];
  }

  void draw_cores(const NodeBox& node) {
    constexpr std::size_t width = 72;
    std::size_t column = 0;
    has_groups_ = has_groups_ || node.l3_groups.size() > 1;
    for (const auto& group : node.l3_groups) {
      if (column > 0) {
        const bool fits = column + 1 + group.size() <= width;
        text_ += fits ? " " : "\n";
        column = fits ? column + 1 : 0;
      }
      for (const auto& core : group) {
        if (column == width) text_ += "\n";
        column %= width;
        if (column++ == 0) text_ += "    ";
        const char mark = mark_of(core);
        if (marks_used_.find(mark) == std::string::npos) marks_used_ += mark;
        text_ += painted(std::string(1, mark), core.ranks);
      }
    }
    if (column > 0) text_ += "\n";
  }

  void draw_node(const NodeBox& node) {
    text_ += wrapped(node.detail.empty() ? node.title : fmt::format("{}: {}", node.title, node.detail), "  ", "      ");
    draw_cores(node);
    std::vector<Strings> rows;
    for (const auto* parts : {&node.gpus, &node.nics}) {
      for (const auto& part : *parts) {
        const std::string users =
            part.ranks.empty() ? "" : fmt::format("rank{} {}", part.ranks.count() > 1 ? "s" : "", part.ranks.list());
        rows.push_back({part.label, part.detail, painted(users, part.ranks)});
      }
    }
    text_ += format_table(rows, "    ");
  }

  const Layout& layout_;
  bool colour_;
  std::string text_;
  std::string marks_used_;
  bool has_groups_ = false;
};

}  // namespace

std::string draw_text(const Layout& layout, bool colour) { return TextPicture(layout, colour).draw(); }

}  // namespace shunter
