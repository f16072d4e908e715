#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  shunter::fuzz({data, size});
  return 0;
}
