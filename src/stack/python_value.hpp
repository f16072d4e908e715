#pragma once

#include <span>

#include "stack/python_syntax.hpp"

// Python's values and the operations on them that are modelled exactly. Every other one gives an unknown value.
namespace shunter {

inline constexpr std::size_t most_python_bytes = std::size_t{32} << 20;  ///< of all the values of one file
inline constexpr std::size_t most_python_steps = 5'000'000;

struct PyItems;

struct PyValue {
  enum class Kind : std::uint8_t { unknown, none, boolean, integer, text, tuple, list, set, dict };

  Kind kind = Kind::unknown;
  std::int64_t integer = 0;
  std::string_view text{};  ///< for an unknown value, the source that could not be evaluated, once that is known
  PyItems* items = nullptr;

  static PyValue of(std::string_view text) { return {Kind::text, 0, text}; }
  static PyValue number(std::int64_t value) { return {Kind::integer, value}; }
  static PyValue truth(bool value) { return {Kind::boolean, value ? 1 : 0}; }

  [[nodiscard]] bool is_known() const { return kind != Kind::unknown; }
  [[nodiscard]] bool is_text() const { return kind == Kind::text; }
  [[nodiscard]] bool is_whole() const { return kind == Kind::integer || kind == Kind::boolean; }
  [[nodiscard]] bool is_sequence() const { return kind == Kind::list || kind == Kind::tuple; }

  /// Unknown if something that is not modelled may have changed the container.
  [[nodiscard]] PyValue current() const;

  /// Of a container. A dict's keys and values take turns.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] PyValue operator[](std::size_t index) const;

  /// A dict's value for a text key.
  [[nodiscard]] std::optional<PyValue> member(std::string_view key) const;
};

struct PyItems {
  std::pmr::vector<PyValue> values;
  std::string_view lost_to{};  ///< the source that may have changed it
  bool is_constant = false;
  int loops = 0;  ///< how many are going through it
};

/// The memory of one file's values, freed all at once, and its budget of work.
class PyHeap : public std::pmr::memory_resource {
 public:
  PyValue container(PyValue::Kind kind, std::size_t room = 0);
  PyValue keep(std::string_view text);
  void spend(std::size_t steps);

  /// Refuses a size past the limit before anything is built.
  void make_room(std::size_t bytes) const;

  /// For what the size of the file already limits.
  std::pmr::memory_resource& unlimited() { return memory_; }

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void*, std::size_t, std::size_t) override {}
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::pmr::monotonic_buffer_resource memory_{std::size_t{48} << 10};
  std::size_t bytes_ = 0;
  std::size_t steps_ = 0;
};

using PyArguments = std::span<const PyValue>;

bool is_ascii(std::string_view text);
std::optional<bool> py_truth(const PyValue& value);
std::optional<bool> py_equal(PyHeap& heap, const PyValue& a, const PyValue& b, int depth = 0);

/// As str() gives it, for text, whole numbers, booleans and None.
std::optional<std::string> py_str(const PyValue& value);

/// The position of a key in a dict or a set, or its size if the key is not there.
std::optional<std::size_t> py_find(PyHeap& heap, const PyValue& container, const PyValue& key);

/// Adds to a dict or a set. False if the key is unknown or cannot be one.
bool py_insert(PyHeap& heap, const PyValue& container, const PyValue& key, const PyValue& value = {});

PyValue py_binary(PyHeap& heap, std::string_view word, const PyValue& a, const PyValue& b);
PyValue py_compare(PyHeap& heap, std::string_view word, const PyValue& a, const PyValue& b);
PyValue py_index(PyHeap& heap, const PyValue& container, const PyValue& key);
PyValue py_slice(PyHeap& heap, const PyValue& container, const PyValue& from, const PyValue& to);

/// A new list of what a loop over the value would see.
PyValue py_elements(PyHeap& heap, const PyValue& value);

/// The text between a literal's quotes with its escapes replaced.
PyValue py_unescape(PyHeap& heap, std::string_view body);
PyValue py_percent(PyHeap& heap, std::string_view pattern, const PyValue& values);

/// `named` is a dict of the keyword arguments.
PyValue py_text_method(PyHeap& heap, std::string_view text, std::string_view method, PyArguments arguments,
                       const PyValue& named);

/// A spelling to compare values by, with an unknown one as its source. It stops soon after `most` bytes.
std::string py_spelling(const PyValue& value, std::size_t most = std::size_t{4} << 20);

}  // namespace shunter
