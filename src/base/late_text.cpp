#include "base/late_text.hpp"

#include <algorithm>

namespace shunter {

LateText LateText::decode(std::string_view encoded) {
  LateText text;
  while (!encoded.empty()) {
    const auto close = encoded.starts_with("${") ? encoded.find('}') : std::string_view::npos;
    if (close != std::string_view::npos) {
      text.add_hole(encoded.substr(2, close - 2));
      encoded.remove_prefix(close + 1);
    } else {
      text.add_literal(encoded.substr(0, 1));
      encoded.remove_prefix(encoded.starts_with("$$") ? 2 : 1);
    }
  }
  return text;
}

void LateText::add_literal(std::string_view text) {
  if (text.empty()) return;
  if (pieces_.empty() || pieces_.back().is_hole) pieces_.emplace_back();
  pieces_.back().text += text;
}

void LateText::add_hole(std::string_view name) { pieces_.push_back({std::string(name), true}); }

void LateText::add(const LateText& other) {
  for (const auto& piece : other.pieces_) {
    if (piece.is_hole) {
      add_hole(piece.text);
    } else {
      add_literal(piece.text);
    }
  }
}

LateText LateText::filled(const Values& values) const {
  LateText result;
  for (const auto& piece : pieces_) {
    if (!piece.is_hole) {
      result.add_literal(piece.text);
    } else if (const auto value = values.find(piece.text); value != values.end()) {
      result.add_literal(value->second);
    } else {
      result.add_hole(piece.text);
    }
  }
  return result;
}

Strings LateText::holes() const {
  Strings names;
  for (const auto& piece : pieces_) {
    if (piece.is_hole) names.push_back(piece.text);
  }
  return names;
}

bool LateText::is_literal() const {
  return std::none_of(pieces_.begin(), pieces_.end(), [](const Piece& piece) { return piece.is_hole; });
}

std::string LateText::render(std::string_view special, std::string_view escaped) const {
  std::string text;
  for (const auto& piece : pieces_) {
    if (piece.is_hole) {
      text.append("${").append(piece.text).append("}");
    } else {
      text += replace_all(piece.text, special, escaped);
    }
  }
  return text;
}

std::string LateText::str() const { return render("$", "$"); }

std::string LateText::encoded() const { return render("$", "$$"); }

std::string LateText::source() const { return render("${", "$${"); }

}  // namespace shunter
