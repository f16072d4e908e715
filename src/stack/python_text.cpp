#include <algorithm>

#include "stack/python_value.hpp"

namespace shunter {
namespace {

using Kind = PyValue::Kind;
constexpr auto npos = std::string_view::npos;
constexpr std::string_view blanks = " \t\n\r\v\f\x1c\x1d\x1e\x1f";

/// False if the value has no text that is modelled.
bool append(PyHeap& heap, std::string& text, const PyValue& value) {
  const auto piece = py_str(value);
  if (!piece) return false;
  heap.spend(1 + piece->size() / 256);
  heap.make_room(text.size() + piece->size());
  text += *piece;
  return true;
}

PyValue format(PyHeap& heap, std::string_view pattern, PyArguments arguments, const PyValue& named) {
  std::string text;
  std::size_t next = 0;
  bool numbered = false;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if ((c != '{' && c != '}') || (i + 1 < pattern.size() && pattern[i + 1] == c && ++i > 0)) {
      text += c;
      continue;
    }
    const std::size_t end = pattern.find('}', i);
    if (c == '}' || end == npos) return {};
    const std::string_view field = pattern.substr(i + 1, end - i - 1);
    heap.spend(named.size() / 8);
    PyValue value = named.member(field).value_or(PyValue{});
    if (field.empty() || all_digits(field)) {
      numbered = numbered || !field.empty();
      const std::size_t index = field.empty() ? next++ : parse_uint64(field).value_or(npos);
      if (index >= arguments.size() || (numbered && next > 0)) return {};
      value = arguments[index];
    }
    if (!append(heap, text, value)) return {};
    i = end;
  }
  return heap.keep(text);
}

PyValue split_text(PyHeap& heap, std::string_view text, PyArguments arguments) {
  const PyValue pieces = heap.container(Kind::list);
  auto& values = pieces.items->values;
  if (arguments.empty()) {
    if (!is_ascii(text)) return {};
    for (auto from = text.find_first_not_of(blanks); from != npos; from = text.find_first_not_of(blanks, from)) {
      values.push_back(PyValue::of(text.substr(from, text.find_first_of(blanks, from) - from)));
      from += values.back().text.size();
    }
    return pieces;
  }
  const std::string_view separator = arguments[0].text;
  if (!arguments[0].is_text() || separator.empty() || arguments.size() > 2) return {};
  if (arguments.size() == 2 && !arguments[1].is_whole()) return {};
  std::int64_t cuts = arguments.size() == 2 ? arguments[1].integer : -1;
  for (auto cut = text.find(separator); cut != npos && cuts-- != 0; cut = text.find(separator)) {
    values.push_back(PyValue::of(text.substr(0, cut)));
    text.remove_prefix(cut + separator.size());
  }
  values.push_back(PyValue::of(text));
  return pieces;
}

PyValue joined(PyHeap& heap, std::string_view separator, const PyValue& pieces) {
  if (!pieces.is_sequence()) return {};
  std::string text;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].is_text()) return {};
    if (i > 0) text += separator;
    append(heap, text, pieces[i]);
  }
  return heap.keep(text);
}

PyValue stripped(std::string_view text, std::string_view method, std::string_view characters) {
  if (!is_ascii(text)) return {};
  if (method != "rstrip") text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  if (method != "lstrip") text = text.substr(0, text.find_last_not_of(characters) + 1);
  return PyValue::of(text);
}

}  // namespace

PyValue py_unescape(PyHeap& heap, std::string_view body) {
  if (body.find('\\') == npos) return PyValue::of(body);
  constexpr std::string_view letters = "\\'\"abfnrtv";
  constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
  std::string text;
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (body[i] != '\\' || i + 1 == body.size()) {
      text += body[i];
      continue;
    }
    const char c = body[++i];
    if (contains("01234567xuUN", {&c, 1})) return {};
    if (const auto known = letters.find(c); known != npos) {
      text += meanings[known];
    } else if (c != '\n') {
      text.append({'\\', c});
    }
  }
  return heap.keep(text);
}

PyValue py_percent(PyHeap& heap, std::string_view pattern, const PyValue& values) {
  if (!values.is_known()) return {};
  heap.spend(pattern.size() / 16);
  const std::size_t count = values.kind == Kind::tuple ? values.size() : values.kind == Kind::dict ? 0 : 1;
  std::size_t used = 0;
  std::string text;
  for (auto mark = pattern.find('%'); mark != npos; mark = pattern.find('%')) {
    text += pattern.substr(0, mark);
    pattern.remove_prefix(mark + 1);
    PyValue value;
    if (pattern.starts_with('%')) {
      text += '%';
      pattern.remove_prefix(1);
      continue;
    }
    if (const auto end = pattern.starts_with('(') ? pattern.find(')') : npos; end != npos) {
      heap.spend(values.size() / 8);
      value = values.member(pattern.substr(1, end - 1)).value_or(PyValue{});
      pattern.remove_prefix(end + 1);
    } else if (used < count) {
      value = values.kind == Kind::tuple ? values[used] : values;
      ++used;
    }
    const bool fits = pattern.starts_with('s') || (pattern.starts_with('d') && value.kind == Kind::integer);
    if (!fits || !append(heap, text, value)) return {};
    pattern.remove_prefix(1);
  }
  return used == count ? heap.keep(text.append(pattern)) : PyValue{};
}

PyValue py_text_method(PyHeap& heap, std::string_view text, std::string_view method, PyArguments arguments,
                       const PyValue& named) {
  heap.spend(text.size() / 16 * (1 + (arguments.empty() ? 0 : arguments[0].text.size() / 64)));
  if (method == "format") return format(heap, text, arguments, named);
  if (named.size() > 0) return {};
  if (method == "split") return split_text(heap, text, arguments);
  if (method == "join" && arguments.size() == 1) return joined(heap, text, arguments[0]);
  if (!std::all_of(arguments.begin(), arguments.end(), [](const PyValue& each) { return each.is_text(); })) return {};
  if ((method == "strip" || method == "lstrip" || method == "rstrip") && arguments.size() < 2)
    return stripped(text, method, arguments.empty() ? blanks : arguments[0].text);
  if (method == "startswith" && arguments.size() == 1) return PyValue::truth(text.starts_with(arguments[0].text));
  if (method == "endswith" && arguments.size() == 1) return PyValue::truth(text.ends_with(arguments[0].text));
  if (method == "replace" && arguments.size() == 2)
    return joined(heap, arguments[1].text, split_text(heap, text, arguments.first(1)));
  if ((method != "lower" && method != "upper") || !arguments.empty() || !is_ascii(text)) return {};
  std::string changed = lower(text);
  for (char& c : changed) c = method == "upper" && c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return heap.keep(changed);
}

}  // namespace shunter
