#pragma once

#include <cstdlib>
#include <memory>

namespace shunter {

struct FreeMemory {
  void operator()(void* memory) const { std::free(memory); }
};

/// An array from the C library, since the plugin has no operator new.
template <class T>
using CArray = std::unique_ptr<T[], FreeMemory>;

/// Zeroed, or null if there is no memory.
template <class T>
CArray<T> make_c_array(std::size_t count) {
  return CArray<T>(static_cast<T*>(std::calloc(count == 0 ? 1 : count, sizeof(T))));
}

}  // namespace shunter
