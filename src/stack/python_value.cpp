#include "stack/python_value.hpp"

#include <algorithm>
#include <cstring>

#include "base/format.hpp"

namespace shunter {
namespace {

using Kind = PyValue::Kind;

/// Larger numbers are unknown, so that no sum or product can overflow.
constexpr std::int64_t largest_number = std::int64_t{1} << 31;

bool is_hashable(PyHeap& heap, const PyValue& value, int depth = 0) {
  heap.spend(1);
  if (value.kind != Kind::tuple || depth > most_python_nesting) return value.is_known() && value.items == nullptr;
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (!is_hashable(heap, value[i], depth + 1)) return false;
  }
  return true;
}

PyValue arithmetic(std::string_view word, std::int64_t a, std::int64_t b) {
  if (std::max(std::abs(a), std::abs(b)) > largest_number) return {};
  if (word == "+") return PyValue::number(a + b);
  if (word == "-") return PyValue::number(a - b);
  if (word == "*") return PyValue::number(a * b);
  if (a < 0 || b <= 0) return {};
  return word == "//" ? PyValue::number(a / b) : word == "%" ? PyValue::number(a % b) : PyValue{};
}

PyValue repeated(PyHeap& heap, const PyValue& what, std::int64_t times) {
  const std::size_t size = what.is_text() ? what.text.size() : what.size();
  const auto count = size == 0 ? 0 : static_cast<std::size_t>(std::clamp<std::int64_t>(times, 0, largest_number));
  heap.make_room(count * size);
  if (what.is_text()) {
    std::string text;
    for (std::size_t i = 0; i < count; ++i) text += what.text;
    return heap.keep(text);
  }
  const PyValue all = heap.container(what.kind, count * size);
  for (std::size_t i = 0; i < count * size; ++i) all.items->values.push_back(what[i % size]);
  return all;
}

std::optional<bool> holds(PyHeap& heap, const PyValue& container, const PyValue& item) {
  if (container.is_text()) {
    heap.spend(container.text.size() * (1 + item.text.size() / 64) / 16);
    return item.is_text() ? std::optional(contains(container.text, item.text)) : std::nullopt;
  }
  if (container.kind == Kind::dict || container.kind == Kind::set) {
    const auto position = py_find(heap, container, item);
    return position ? std::optional(*position < container.size()) : std::nullopt;
  }
  if (!container.is_sequence()) return {};
  for (std::size_t i = 0; i < container.size(); ++i) {
    const auto same = py_equal(heap, container[i], item);
    if (!same || *same) return same;
  }
  return false;
}

std::optional<std::int64_t> length_of(PyHeap& heap, const PyValue& value) {
  if (value.is_sequence()) return static_cast<std::int64_t>(value.size());
  heap.spend(value.text.size() / 16);
  return value.is_text() && is_ascii(value.text) ? std::optional(std::ssize(value.text)) : std::nullopt;
}

void spell(const PyValue& value, int depth, std::size_t most, std::string& text) {
  if (value.items == nullptr) {
    text += value.is_text() ? fmt::format("'{}'", value.text) : py_str(value).value_or(std::string(value.text));
    return;
  }
  text += '[';
  for (std::size_t i = 0; i < value.size() && depth < most_python_nesting && text.size() < most; ++i) {
    if (i > 0) text += ", ";
    spell(value[i], depth + 1, most, text);
  }
  text += ']';
}

}  // namespace

PyValue PyValue::current() const {
  return items != nullptr && !items->lost_to.empty() ? PyValue{Kind::unknown, 0, items->lost_to} : *this;
}

std::size_t PyValue::size() const { return items != nullptr ? items->values.size() : 0; }

PyValue PyValue::operator[](std::size_t index) const { return items->values[index].current(); }

std::optional<PyValue> PyValue::member(std::string_view key) const {
  for (std::size_t i = 0; kind == Kind::dict && i < size(); i += 2) {
    if (items->values[i].is_text() && items->values[i].text == key) return (*this)[i + 1];
  }
  return {};
}

void PyHeap::make_room(std::size_t bytes) const {
  if (bytes > most_python_bytes - bytes_)
    throw_past_limit(fmt::format("its values grow past the limit of {}", format_bytes(most_python_bytes)));
}

void* PyHeap::do_allocate(std::size_t bytes, std::size_t alignment) {
  make_room(bytes);
  bytes_ += bytes;
  return memory_.allocate(bytes, alignment);
}

void PyHeap::spend(std::size_t steps) {
  steps_ += steps;
  if (steps_ > most_python_steps)
    throw_past_limit(fmt::format("it takes more than the limit of {} steps", most_python_steps));
}

PyValue PyHeap::container(PyValue::Kind kind, std::size_t room) {
  auto* items = new (allocate(sizeof(PyItems), alignof(PyItems))) PyItems{std::pmr::vector<PyValue>(this)};
  items->values.reserve(room);
  return {kind, 0, {}, items};
}

PyValue PyHeap::keep(std::string_view text) {
  if (text.empty()) return PyValue::of("");
  return PyValue::of(
      {static_cast<char*>(std::memcpy(allocate(text.size(), 1), text.data(), text.size())), text.size()});
}

bool is_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

std::optional<bool> py_truth(const PyValue& value) {
  if (!value.is_known()) return {};
  return value.integer != 0 || !value.text.empty() || value.size() > 0;
}

std::optional<bool> py_equal(PyHeap& heap, const PyValue& a, const PyValue& b, int depth) {
  heap.spend(1 + std::min(a.text.size(), b.text.size()) / 256);
  if (!a.is_known() || !b.is_known() || depth > most_python_nesting) return {};
  if (a.is_whole() && b.is_whole()) return a.integer == b.integer;
  if (a.kind != b.kind || a.size() != b.size()) return false;
  if (a.items == nullptr) return a.text == b.text;
  const std::size_t stride = a.kind == Kind::dict ? 2 : 1;
  for (std::size_t i = 0; i < a.size(); i += stride) {
    const auto other = a.is_sequence() ? i : py_find(heap, b, a[i]);
    if (!other) return {};
    if (*other == b.size()) return false;
    const auto same = py_equal(heap, a[i + stride - 1], b[*other + stride - 1], depth + 1);
    if (!same || !*same) return same;
  }
  return true;
}

std::optional<std::string> py_str(const PyValue& value) {
  if (value.is_text()) return std::string(value.text);
  if (value.kind == Kind::integer) return std::to_string(value.integer);
  if (value.kind == Kind::boolean) return value.integer != 0 ? "True" : "False";
  return value.kind == Kind::none ? std::optional<std::string>("None") : std::nullopt;
}

std::optional<std::size_t> py_find(PyHeap& heap, const PyValue& container, const PyValue& key) {
  if (!is_hashable(heap, key)) return {};
  std::size_t i = 0;
  while (i < container.size() && py_equal(heap, container[i], key) != true) i += container.kind == Kind::dict ? 2 : 1;
  return i;
}

bool py_insert(PyHeap& heap, const PyValue& container, const PyValue& key, const PyValue& value) {
  const auto position = py_find(heap, container, key);
  if (!position) return false;
  auto& values = container.items->values;
  if (*position == values.size()) values.insert(values.end(), container.kind == Kind::dict ? 2 : 1, key);
  if (container.kind == Kind::dict) values[*position + 1] = value;
  return true;
}

PyValue py_binary(PyHeap& heap, std::string_view word, const PyValue& a, const PyValue& b) {
  if (a.is_whole() && b.is_whole()) return arithmetic(word, a.integer, b.integer);
  if (word == "%" && a.is_text()) return py_percent(heap, a.text, b);
  if (word == "*" && b.is_whole() && (a.is_text() || a.is_sequence())) return repeated(heap, a, b.integer);
  if (word == "*" && a.is_whole() && (b.is_text() || b.is_sequence())) return repeated(heap, b, a.integer);
  if (word != "+" || a.kind != b.kind) return {};
  if (a.is_text()) return heap.keep(std::string(a.text).append(b.text));
  if (!a.is_sequence()) return {};
  const PyValue both = heap.container(a.kind, a.size() + b.size());
  for (const PyItems* part : {a.items, b.items})
    both.items->values.insert(both.items->values.end(), part->values.begin(), part->values.end());
  return both;
}

PyValue py_compare(PyHeap& heap, std::string_view word, const PyValue& a, const PyValue& b) {
  const auto answer = [](std::optional<bool> found, bool wanted) {
    return found ? PyValue::truth(*found == wanted) : PyValue{};
  };
  if (!a.is_known() || !b.is_known()) return {};
  if (word == "==" || word == "!=") return answer(py_equal(heap, a, b), word == "==");
  if (word == "in" || word == "not in") return answer(holds(heap, b, a), word == "in");
  if (word == "is" || word == "is not") {
    if (b.kind != Kind::none && b.kind != Kind::boolean) return {};
    return answer(a.kind == b.kind && a.integer == b.integer, word == "is");
  }
  if (!(a.is_whole() && b.is_whole()) && !(a.is_text() && b.is_text())) return {};
  heap.spend(a.text.size() / 256);
  const auto order = a.is_text() ? a.text <=> b.text : a.integer <=> b.integer;
  return PyValue::truth(std::is_eq(order) ? word.ends_with('=') : std::is_lt(order) == word.starts_with('<'));
}

PyValue py_index(PyHeap& heap, const PyValue& container, const PyValue& key) {
  if (container.kind == Kind::dict) {
    const auto position = py_find(heap, container, key);
    return position && *position < container.size() ? container[*position + 1] : PyValue{};
  }
  const auto length = length_of(heap, container);
  if (!length || !key.is_whole() || key.integer >= *length || key.integer < -*length) return {};
  const auto index = static_cast<std::size_t>(key.integer < 0 ? key.integer + *length : key.integer);
  return container.is_text() ? PyValue::of(container.text.substr(index, 1)) : container[index];
}

PyValue py_slice(PyHeap& heap, const PyValue& container, const PyValue& from, const PyValue& to) {
  const auto length = length_of(heap, container);
  if (!length || (!from.is_whole() && from.kind != Kind::none) || (!to.is_whole() && to.kind != Kind::none)) return {};
  const auto bound = [&](const PyValue& given, std::int64_t otherwise) {
    const std::int64_t index = !given.is_whole() ? otherwise : given.integer + (given.integer < 0 ? *length : 0);
    return static_cast<std::size_t>(std::clamp<std::int64_t>(index, 0, *length));
  };
  const std::size_t first = bound(from, 0);
  const std::size_t last = std::max(first, bound(to, *length));
  if (container.is_text()) return PyValue::of(container.text.substr(first, last - first));
  const PyValue part = heap.container(container.kind, last - first);
  for (std::size_t i = first; i < last; ++i) part.items->values.push_back(container[i]);
  return part;
}

PyValue py_elements(PyHeap& heap, const PyValue& value) {
  const bool of_text = value.is_text() && is_ascii(value.text);
  if (!of_text && !value.is_sequence() && value.kind != Kind::dict) return {};  // a set has no fixed order
  const std::size_t size = of_text ? value.text.size() : value.size();
  const PyValue all = heap.container(Kind::list, size);
  for (std::size_t i = 0; i < size; i += value.kind == Kind::dict ? 2 : 1)
    all.items->values.push_back(of_text ? PyValue::of(value.text.substr(i, 1)) : value[i]);
  return all;
}

std::string py_spelling(const PyValue& value, std::size_t most) {
  std::string text;
  spell(value, 0, most, text);
  return text;
}

}  // namespace shunter
